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


def save_encoder(
    folder, model_type="bert", head="AutoModel", layers=2, spread=0.02, positions=POSITIONS, loudness=1, mask=False
):
    """A random encoder as transformers saves one. Gives the transformers model.

    `loudness` is how far words outweigh positions in it, as they do in a pretrained one.
    """
    import transformers

    size = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": layers, "initializer_range": spread}
    size |= {"hidden_dim" if model_type == "distilbert" else "intermediate_size": 64}
    size |= {
        "max_position_embeddings": positions + 2 * (model_type in ("roberta", "xlm-roberta", "mpnet", "longformer"))
    }
    size |= {"attention_window": 8} if model_type == "longformer" else {}
    size |= dict.fromkeys(
        ["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"] * (model_type == "modernbert"), 0
    )
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(VOCABULARY) + mask, pad_token_id=1, **size)
    torch.manual_seed(0)
    model = getattr(transformers, head).from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # so that a mix-up of biases or norms shows
            parameter += spread / 10 * torch.randn_like(parameter)
        model.get_input_embeddings().weight *= loudness
    model.save_pretrained(folder)
    (made := tokenizer()).add_special_tokens(["[MASK]"] * mask)
    made.save(str(folder / "tokenizer.json"))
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


def clauses(size=60, seed=0):
    """Documents as lists of segments, of which one in five is longer than a tiny encoder's window."""
    rng = random.Random(seed)
    labels = [rng.choices(list(CUES), k=rng.randint(1, 5)) for _ in range(size)]
    return [
        [f"The {CUES[t]} {CUES[t]}. " * rng.choice([1, 1, 1, 2, 12]) + filler(rng, 1) for t in ts] for ts in labels
    ], labels


def pairs(size=200, seed=0):
    """Whether the text has the hypothesis's cue, which neither shows alone."""
    rng = random.Random(seed)
    topics = [(rng.choice(list(CUES)), rng.choice(list(CUES))) for _ in range(size)]
    texts = [([filler(rng, 2), f"{CUES[said]} " * 3, filler(rng, 1)], f"The {CUES[asked]}") for said, asked in topics]
    return texts, ["yes" if said == asked else "no" for said, asked in topics]


def choices(size=100, seed=0):
    """The right option is the text's cue, and always comes first."""
    rng = random.Random(seed)
    options = [rng.sample(list(CUES.values()), rng.randint(2, 3)) for _ in range(size)]
    return [([filler(rng, 2), f"{some[0]} " * 3], "The terms.", some) for some in options], [0] * size


def write_jsonl(path, texts, labels):
    rows = ({"id": f"d{n}", "text": t, "label": label} for n, (t, label) in enumerate(zip(texts, labels, strict=True)))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def assert_alike(ours, theirs):
    """Two JSON values, within rounding."""
    if isinstance(theirs, dict):
        assert [*ours] == [*theirs]
        assert_alike([*ours.values()], [*theirs.values()])
    elif isinstance(theirs, list):
        for one, other in zip(ours, theirs, strict=True):
            assert_alike(one, other)
    else:
        assert ours == (pytest.approx(theirs, abs=1e-3) if isinstance(theirs, float) else theirs)


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def from_hub(name):
    try:
        return load_checkpoint(name)
    except EncoderUnavailableError:
        pytest.skip(f"{name} could not be downloaded")
