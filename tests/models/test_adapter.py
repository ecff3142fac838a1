"""Encoders that transformers runs, against transformers itself."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from wholedoc import Document, InputError, load
from wholedoc.core.spec import Spec
from wholedoc.models.neural.checkpoints import load_checkpoint
from wholedoc.models.neural.warm_start import encoder_for
from wholedoc.nn import Batch, Packing
from wholedoc.text.segments import Segmenter

import toys

PACKING = Packing(torch.device("cpu"))
KINDS = ["modernbert", "mpnet", "deberta-v2", "longformer", "albert"]


def opened(folder, **settings):
    checkpoint = load_checkpoint(str(folder))
    return encoder_for(Spec(**settings), checkpoint)[1].requires_grad_(False), checkpoint.tokenizer


def their_states(theirs, ids, starts=(0,)):
    ids, extra = torch.from_numpy(ids).long()[None], {}
    if theirs.config.model_type == "longformer":
        extra["global_attention_mask"] = torch.zeros_like(ids).index_fill(1, torch.tensor(starts), 1)
    with torch.no_grad():
        return theirs.base_model(input_ids=ids, **extra).last_hidden_state[0]


def assert_reads_segments_as_transformers_does(name, theirs, length):
    encoder, tokenizer = opened(name)
    cut = Segmenter(tokenizer, "fixed", length)([Document("The party shall agree. " * 9), Document("The levy.")])
    expected = [their_states(theirs, each.ids).mean(0) for document in cut for each in document.apart()]
    torch.testing.assert_close(encoder.train()(Batch.of(cut, PACKING)), torch.stack(expected), atol=1e-4, rtol=1e-4)
    return encoder


@pytest.mark.parametrize("kind", KINDS)
def test_as_a_segment_encoder_it_equals_transformers(kind, tmp_path):
    theirs = toys.save_encoder(tmp_path, kind, "AutoModelForMaskedLM", spread=0.3)
    encoder = assert_reads_segments_as_transformers_does(tmp_path, theirs, toys.POSITIONS)
    assert (encoder.config.token_positions, encoder.config.layout) == (toys.POSITIONS, "S|S|D")


@pytest.mark.hub
@pytest.mark.parametrize("name", ["answerdotai/ModernBERT-base", "sentence-transformers/all-mpnet-base-v2"])
def test_released_checkpoints_equal_transformers(name):
    from transformers import AutoModel

    toys.from_hub(name)
    assert_reads_segments_as_transformers_does(name, AutoModel.from_pretrained(name, dtype=torch.float32).eval(), 32)


@pytest.mark.parametrize("kind", ["modernbert", "longformer"])
def test_windows_are_filled_from_the_end_and_leave_no_text_out(kind, tmp_path):
    theirs = toys.save_encoder(tmp_path, kind, spread=0.3)
    encoder, tokenizer = opened(tmp_path, window=4096)
    cut = Segmenter(tokenizer, "fixed", 10)([Document(toys.filler(random.Random(0), 20)[:150]), Document("Rent.")])
    assert (encoder.config.window, len(cut[0])) == (32, 5)
    windows = [cut[0].select(np.arange(2)), cut[0].select(np.arange(2, 5)), cut[1]]
    expected = [their_states(theirs, w.ids, (np.cumsum(w.lengths) - w.lengths).tolist()) for w in windows]
    torch.testing.assert_close(encoder.tokens(Batch.of(cut, PACKING)), torch.cat(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_a_fresh_longformer_equals_its_source_within_the_attention_window(kind, tmp_path):
    theirs = toys.save_encoder(tmp_path, kind, spread=0.3)
    encoder, tokenizer = opened(tmp_path, window=100)
    (cut,) = Segmenter(tokenizer, "fixed", toys.POSITIONS)([Document("The party shall agree. " * 6)])
    torch.testing.assert_close(
        encoder.tokens(Batch.of([cut], PACKING)), their_states(theirs, cut.ids), atol=1e-4, rtol=0
    )
    positions = encoder.theirs.embeddings.position_embeddings.weight[1:]
    assert len(positions) == 100
    assert positions[toys.POSITIONS :].equal(positions[: -toys.POSITIONS])


def test_a_longformer_reads_short_texts_in_a_narrow_window_as_in_its_whole_one(tmp_path, monkeypatch):
    toys.save_encoder(tmp_path, spread=0.3)
    encoder, tokenizer = opened(tmp_path, window=1024)
    for words in 0, 1, 6, 14, 15, 30, 100:
        (cut,) = Segmenter(tokenizer, "fixed", 32)([Document(" ".join(random.Random(0).choices(toys.FILLER, k=words)))])
        with monkeypatch.context() as patch:
            patch.setattr(encoder, "_for_length", lambda length: encoder.theirs)
            expected = encoder.tokens(Batch.of([cut], PACKING))
        torch.testing.assert_close(encoder.tokens(Batch.of([cut], PACKING)), expected, atol=1e-4, rtol=0)
    assert [*encoder._narrowed] == [2, 4, 8, 16, 32]


def test_a_longformers_segments_hear_each_other_from_beyond_the_attention_window(tmp_path):
    toys.save_encoder(tmp_path, spread=0.3)
    encoder, tokenizer = opened(tmp_path, window=1024)
    cut = Segmenter(tokenizer, "fixed", 32)([Document(f"{cue} " + "the deed " * 300) for cue in ("rent", "levy")])
    rent, levy = (encoder(Batch.of([document], PACKING))[-1] for document in cut)
    assert (rent - levy).abs().max() > 1e-4


@pytest.mark.parametrize("model", ["hat", "longformer", "robert", "magnet", "bertg"])
def test_it_serves_every_model_and_is_saved_whole(make, model, tmp_path):
    toys.save_encoder(tmp_path / "encoder", "modernbert", loudness=3)
    options = {"epochs": 12, "word_units": 32} if model == "magnet" else {}
    clf = make(model, encoder=tmp_path / "encoder", **options).fit(*toys.single_label())
    texts, labels = toys.single_label(30, seed=1)
    assert clf.score(texts, labels) >= 0.9
    clf.save(tmp_path / "model")
    (tmp_path / "encoder/model.safetensors").unlink()
    assert np.array_equal(
        load(tmp_path / "model", device="cpu", dtype="fp32").predict_proba(texts), clf.predict_proba(texts)
    )


def test_only_the_upper_layers_are_tuned_when_time_is_short(tmp_path):
    toys.save_encoder(tmp_path, "mpnet", layers=3)
    encoder = opened(tmp_path)[0]
    upper = {parameter for module in encoder.upper(1) for parameter in module.parameters()}
    names = {".".join(name.split(".")[:4]) for name, p in encoder.theirs.named_parameters() if p in upper}
    assert {name.split(".")[2] for name in names} == {"2"}


def test_what_cannot_be_done_is_refused(tmp_path):
    toys.save_encoder(tmp_path, "mpnet")
    for settings, message in ({"layout": "SD|S"}, "plain or adhoc"), ({"warm_start": "none"}, "grouped or random"):
        with pytest.raises(InputError, match=message):
            opened(tmp_path, **settings)
    checkpoint = load_checkpoint(str(toys.shared("hat-checkpoint")))
    with pytest.raises(InputError, match="cannot become a Longformer"):
        encoder_for(replace(Spec(), window=64), checkpoint)


@pytest.mark.parametrize("kind", ["convbert", "nystromformer"])
def test_an_encoder_that_reads_its_padding_is_refused(kind, tmp_path):
    toys.save_encoder(tmp_path, kind, spread=0.3)
    with pytest.raises(InputError, match="reads its padding"):
        load_checkpoint(str(tmp_path))


@pytest.mark.parametrize(("kind", "model"), [("deberta", "hat"), ("bert", "longformer"), ("bert", "magnet")])
def test_half_precision(make, kind, model, tmp_path):
    toys.save_encoder(tmp_path, kind, loudness=3)
    clf = make(model, encoder=tmp_path, dtype="bf16").fit(*toys.single_label(12))
    assert clf.predict_proba(["The rent."]).sum() == pytest.approx(1)


def test_missing_weights_are_not_made_up(tmp_path):
    toys.save_encoder(tmp_path, "mpnet")
    weights = load_file(tmp_path / "model.safetensors")
    save_file({k: v.clone() for k, v in weights.items() if "layer.1.output" not in k}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks weights.*layer\.1\.output"):
        load_checkpoint(str(tmp_path))


@pytest.mark.parametrize("kind", ["t5", "bart", "custom-with-code", None])
def test_other_kinds_of_model_are_refused_and_their_code_is_not_run(kind, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, "auto_map": {"AutoModel": "code.Model"}}))
    with pytest.raises(InputError, match="no encoder that transformers knows"):
        load_checkpoint(str(tmp_path))
