"""Our encoder against the implementations that its weights come from."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from wholedoc import Document, InputError
from wholedoc.core.layouts import FAMILIES, NAMED, resolve_layout
from wholedoc.models.neural.checkpoints import load_checkpoint
from wholedoc.models.neural.warm_start import warm_started
from wholedoc.nn import Batch, Packing, pooling
from wholedoc.text.segments import Segmenter, Segments

import toys

PACKING = Packing(torch.device("cpu"))
HUB = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def assert_equal_to_transformers(checkpoint, theirs, layout="interleaved"):
    """Every token of a full window, and the vectors of unequal segments in one batch."""
    config = checkpoint.config
    encoder = warm_started(checkpoint, resolve_layout(layout, len(config.kinds)))
    text = "The party shall agree to the rent and " * config.token_positions
    documents = [Document(text[: len(text) // 6]), Document("The levy.")]
    cut = Segmenter(checkpoint.tokenizer, "fixed", config.token_positions)(documents)
    each = [ids[None] for d in cut for ids in torch.from_numpy(d.ids).long().split(d.lengths.tolist())]
    expected = [theirs.base_model(ids).last_hidden_state[0] for ids in each]
    assert len(expected[0]) == config.token_positions

    first = Batch.of(cut[0].apart()[:1], PACKING)
    tokens = next(encoder.embeddings(first.ids, first.segments))
    for block in encoder.blocks:
        tokens = block(tokens, torch.ones_like(each[0], dtype=torch.bool))
    torch.testing.assert_close(tokens[0], expected[0], atol=1e-4, rtol=0)
    vectors = encoder(Batch.of(cut, PACKING))
    torch.testing.assert_close(vectors, torch.stack([states.mean(0) for states in expected]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "distilbert"])
@pytest.mark.parametrize("head", ["AutoModel", "AutoModelForMaskedLM"])
def test_equals_transformers_on_tiny_checkpoints(model_type, head, tmp_path):
    theirs = toys.save_encoder(tmp_path, model_type, head, spread=0.3)
    assert_equal_to_transformers(load_checkpoint(str(tmp_path)), theirs)


@pytest.mark.hub
@pytest.mark.parametrize("name", HUB)
def test_equals_transformers_on_released_checkpoints(name):
    from transformers import AutoModel

    assert_equal_to_transformers(toys.from_hub(name), AutoModel.from_pretrained(name, dtype=torch.float32).eval())


@pytest.mark.parametrize("layout", [*NAMED, *FAMILIES, "D|S|SD|S"])
def test_a_fresh_hat_of_any_layout_equals_its_encoder(layout, tmp_path):
    theirs = toys.save_encoder(tmp_path, layers=3, spread=0.3)
    assert_equal_to_transformers(load_checkpoint(str(tmp_path)), theirs, layout)


@pytest.mark.parametrize("positions", ["with_segment_positions", "without_segment_positions"])
def test_equals_the_original_hat(positions):
    folder = toys.shared("hat-checkpoint")
    checkpoint, weights = load_checkpoint(str(folder)), load_file(folder / "model.safetensors")
    encoder = warm_started(checkpoint, checkpoint.config.layout)
    if positions == "without_segment_positions":
        encoder.segment_positions.weight.zero_()
    pooler, head = pooling.VectorPooler(32, pooling.masked_max).eval(), torch.nn.Linear(32, 3)
    for module, prefix in (pooler.dense, "pooler.dense"), (head, "classifier"):
        module.load_state_dict({kind: weights[f"{prefix}.{kind}"] for kind in ("weight", "bias")})

    cases = json.loads((folder / "expected.json").read_text())
    documents = [Segments(np.concatenate(c["segments"]), np.array([*map(len, c["segments"])]), None) for c in cases]
    batch = Batch.of(documents, PACKING)
    states = encoder(batch)
    logits = batch.sections.reduce(lambda vectors, mask: pooler(vectors, mask, head), states)
    assert states.numpy() == pytest.approx(np.vstack([c[positions]["segment_states"] for c in cases]), abs=1e-4)
    assert logits.numpy() == pytest.approx(np.vstack([c[positions]["logits"] for c in cases]), abs=1e-4)


@pytest.mark.parametrize(
    ("how", "donors", "gated"),
    [
        ("grouped", [0, 1, 1, 2, 2, None], (2, 4, 5)),
        ("linear", [0, 1, 2, None, None, None], (2, 3, 4, 5)),
        ("random", [0, 1, None, 2, None, None], (2, 4, 5)),
        ("embeds-only", [None] * 6, ()),
        ("none", [None] * 6, ()),
    ],
)
def test_warm_starts(how, donors, gated, tmp_path):
    toys.save_encoder(tmp_path, layers=3)
    checkpoint = load_checkpoint(str(tmp_path))
    encoder = warm_started(checkpoint, "S|SD|SD|S", how)

    def donor(block):
        return next((n for n, b in enumerate(checkpoint.blocks) if block.up.weight.equal(b["up.weight"])), None)

    assert [donor(block) for block in encoder.blocks] == donors
    assert encoder.config.gated == gated
    assert encoder.embeddings.words.weight.equal(checkpoint.embeddings["words.weight"]) == (how != "none")


@pytest.fixture
def copy(encoder, tmp_path):
    return shutil.copytree(encoder, tmp_path / "encoder")


def test_an_old_checkpoint_loads(copy, encoder):
    old = {
        key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.clone()
        for key, tensor in load_file(copy / "model.safetensors").items()
    }
    torch.save(old, copy / "pytorch_model.bin")
    (copy / "vocab.txt").write_text("\n".join([*toys.VOCABULARY[:-1], "[MASK]"]))
    for name in "model.safetensors", "tokenizer.json":
        (copy / name).unlink()
    checkpoint = load_checkpoint(str(copy))
    torch.testing.assert_close(checkpoint.blocks, load_checkpoint(encoder).blocks)
    assert checkpoint.tokenizer.encode("rent").tokens == ["[CLS]", "rent", "[SEP]"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"model_type": "gpt2"}, "'gpt2'"),
        ({"position_embedding_type": "relative_key"}, "'relative_key'"),
        ({"num_hidden_layers": 1}, "does not explain"),
        ({"num_hidden_layers": 3}, "encoder.layer.2"),
    ],
)
def test_a_checkpoint_that_would_run_wrongly_is_refused(copy, setting, message):
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | setting))
    with pytest.raises(InputError, match=message):
        load_checkpoint(str(copy))


def test_a_checkpoint_without_a_tokenizer_is_refused(copy):
    (copy / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="no tokenizer"):
        load_checkpoint(str(copy))
