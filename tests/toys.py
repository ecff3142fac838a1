"""Tiny encoders and tasks, so that tests run in moments and offline."""

import json
import random
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from wholedoc.core.errors import EncoderUnavailableError
from wholedoc.models.neural.checkpoints import load_checkpoint

FOLDER = Path(__file__).parent
SHARED = FOLDER.parents[1] / "shared"
CUES = {"tax": "levy", "lease": "rent", "nda": "secret"}
FILLER = ["the", "party", "shall", "agree", "to", "terms", "of", "this", "deed", "and"]
VOCABULARY = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", ".", *CUES.values(), *FILLER]
POSITIONS = 32


def tokenizer():
    made = Tokenizer(models.WordLevel({word: n for n, word in enumerate(VOCABULARY)}, unk_token="[UNK]"))
    made.normalizer = normalizers.Lowercase()
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    made.add_special_tokens(VOCABULARY[:4])
    made.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    # As MiniLM's comes.
    made.enable_truncation(8)
    made.enable_padding(length=8, pad_id=1)
    return made


def save_encoder(folder, model_type="bert", head="AutoModel", layers=2, spread=0.02, positions=POSITIONS, loudness=1):
    """A random encoder as transformers saves one. Gives the transformers model.

    `loudness` is how far words outweigh positions in it, as they do in a pretrained one.
    """
    import transformers

    size = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": layers, "initializer_range": spread}
    size |= {"hidden_dim" if model_type == "distilbert" else "intermediate_size": 64}
    size |= {"max_position_embeddings": positions + 2 * ("roberta" in model_type)}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(VOCABULARY), pad_token_id=1, **size)
    torch.manual_seed(0)
    model = getattr(transformers, head).from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # so that a mix-up of biases or norms shows
            parameter += spread / 10 * torch.randn_like(parameter)
        model.get_input_embeddings().weight *= loudness
    model.save_pretrained(folder)
    tokenizer().save(str(folder / "tokenizer.json"))
    return model


def filler(rng, sentences):
    return " ".join(" ".join(rng.choices(FILLER, k=rng.randint(3, 7))).capitalize() + "." for _ in range(sentences))


def text_about(topics, rng):
    return " ".join([filler(rng, rng.randint(1, 6)), *(f"The {CUES[t]} {CUES[t]}." for t in topics), filler(rng, 1)])


def single_label(size=90, values=tuple(CUES), seed=0):
    rng = random.Random(seed)
    classes = [n % len(values) for n in range(size)]
    return [text_about([list(CUES)[c]], rng) for c in classes], [values[c] for c in classes]


def multi_label(size=160, seed=0):
    rng = random.Random(seed)
    labels = [[topic for topic in sorted(CUES) if rng.random() < 0.35] for _ in range(size)]
    return [text_about(topics, rng) for topics in labels], labels


def write_jsonl(path, texts, labels):
    rows = ({"id": f"d{n}", "text": t, "label": label} for n, (t, label) in enumerate(zip(texts, labels, strict=True)))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def from_hub(name):
    try:
        return load_checkpoint(name)
    except EncoderUnavailableError:
        pytest.skip(f"{name} could not be downloaded")
