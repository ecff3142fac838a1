import csv
import json
import math
import random
from collections import Counter
from itertools import count

import numpy as np
import pytest
import torch

from wholedoc import Document, InputError, load, pretrain
from wholedoc.core.layouts import resolve_layout
from wholedoc.core.pretraining import Pretraining
from wholedoc.data.reading import read_corpus, stream_documents
from wholedoc.models.neural.checkpoints import load_checkpoint
from wholedoc.models.neural.starting_points import blank_segment, masked_lm_head, starting_encoder
from wholedoc.nn import Batch, Packing
from wholedoc.training.pretexts import MaskedLm, MaskedSegment
from wholedoc.workflows import pretrain as workflow
from wholedoc.workflows.unlabelled import Stream

import toys

CPU = {"device": "cpu", "dtype": "fp32"}


@pytest.fixture(scope="module")
def masking(tmp_path_factory):
    toys.save_encoder(folder := tmp_path_factory.mktemp("masking"), loudness=3, mask=True)
    return folder


def texts(size=200):
    return toys.single_label(size)[0]


@pytest.mark.parametrize("model", ["hat", "longformer"])
@pytest.mark.parametrize("scratch", [False, True])
def test_the_loss_falls_and_the_result_is_an_encoder(make, masking, model, scratch, tmp_path):
    start = {"from_scratch": True, "width": 64, "depth": 2} if scratch else {"encoder": masking}
    outcome = pretrain(
        iter(texts()), tmp_path / "encoder", model=model, window=128, epochs=3, learning_rate=3e-3, **start, **CPU
    )
    assert outcome["loss"] < outcome["loss_before"]
    assert outcome["documents"] == 200
    assert [path.name for path in tmp_path.iterdir()] == ["encoder"]
    clf = make(model, encoder=tmp_path / "encoder", epochs=0).fit(*toys.single_label())
    assert clf.score(*toys.single_label(seed=1)) >= 0.9
    # Nothing is lost on the way to disk, not even the head.
    again = pretrain(
        texts(), tmp_path / "again", model=model, encoder=tmp_path / "encoder", window=128, epochs=0, **CPU
    )
    assert again["loss"] == pytest.approx(outcome["loss"], abs=1e-5)


@pytest.mark.parametrize("layout", ["I2", "AH", "flat"])
def test_the_layout_is_written_as_the_authors_write_it(masking, layout, tmp_path):
    pretrain(texts(30), tmp_path / "encoder", encoder=masking, layout=layout, **CPU)
    written = json.loads((tmp_path / "encoder/config.json").read_text())["encoder_layout"]
    assert written["0"] == {"sentence_encoder": True, "document_encoder": False}
    assert resolve_layout(json.dumps(written), 2) == resolve_layout(layout, 2)
    assert load_checkpoint(str(tmp_path / "encoder")).config.layout == resolve_layout(layout, 2)


def test_a_released_hat_can_be_trained_further(tmp_path):
    released = toys.shared("hat-checkpoint")
    pretrain(texts(30), tmp_path / "encoder", encoder=released, **CPU)
    assert load_checkpoint(str(tmp_path / "encoder")).config.pretrained_as_hat


def test_segment_order_is_learned(masking, tmp_path):
    rng = random.Random(0)
    ordered = [[f"{cue} {cue}. {toys.filler(rng, 1)}" for cue in toys.CUES.values()] for _ in range(200)]
    outcome = pretrain(ordered, tmp_path / "e", encoder=masking, objective="segment-order", epochs=10, **CPU)
    assert outcome["accuracy_before"] == 0.5
    assert outcome["accuracy"] >= 0.95


def test_a_missing_segment_is_found_by_its_subject_and_not_by_its_form(masking, tmp_path):
    rng, options = random.Random(0), {"encoder": masking, "objective": "masked-segment", "epochs": 3, **CPU}
    on_one_subject = [[f"{word} " * rng.randint(2, 6) for _ in range(3)] for word in rng.choices(toys.FILLER, k=600)]
    unrelated = [[f"{word} " * rng.randint(2, 6) for word in rng.choices(toys.FILLER, k=3)] for _ in range(600)]
    assert pretrain(on_one_subject, tmp_path / "a", **options)["accuracy"] >= 0.65
    assert pretrain(unrelated, tmp_path / "b", **options)["accuracy"] <= 0.4


def pretext_of(kind, folder):
    _, segmenter, encoder = starting_encoder(Pretraining(encoder=folder), ())
    return kind(encoder, None, None, [], [], blank_segment(segmenter), 0, None), segmenter


def test_tokens_are_hidden_in_berts_proportions_and_special_ones_never(masking):
    pretext, segmenter = pretext_of(MaskedLm, masking)
    (document,) = segmenter([Document(toys.filler(random.Random(0), 8000))])
    hidden, chosen = pretext.hide(document.ids, np.cumsum(document.lengths), np.random.default_rng(0))
    assert len(chosen) / (len(document.ids) - 2 * len(document)) == pytest.approx(0.15, abs=1e-3)
    assert not np.isin(document.ids[chosen], [0, 2]).any()
    assert np.array_equal(np.delete(hidden, chosen), np.delete(document.ids, chosen))
    assert (hidden[chosen] == len(toys.VOCABULARY)).mean() == pytest.approx(0.8, abs=0.02)
    assert (hidden[chosen] == document.ids[chosen]).mean() == pytest.approx(0.1, abs=0.02)


def test_wrong_candidates_come_from_other_examples(masking):
    pretext, segmenter = pretext_of(MaskedSegment, masking)
    pool = segmenter([Document.from_segments([word] * 3) for word in toys.FILLER[:5]])
    passes = pretext.puzzle(pool[0], pool, np.random.default_rng(0)).ids.reshape(5, 4, 3)[..., 1]
    assert Counter(passes[0, :3].tolist()) == {pool[0].ids[1]: 2, len(toys.VOCABULARY): 1}
    assert passes[0, 3] == pool[0].ids[1]
    assert len({*passes[:, 3]}) == 5


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert", "mpnet"])
def test_the_checkpoints_own_head_gives_transformers_logits(kind, tmp_path):
    theirs = toys.save_encoder(tmp_path, kind, "AutoModelForMaskedLM", spread=0.3, mask=True)
    spec, segmenter, encoder = starting_encoder(Pretraining(encoder=tmp_path), ())
    head, inherited = masked_lm_head(spec, encoder, None)
    batch = Batch.of(segmenter([Document("The party shall agree.")]), Packing(torch.device("cpu")))
    assert inherited
    torch.testing.assert_close(
        head(encoder.tokens(batch), encoder.words), theirs(batch.ids[None]).logits[0], atol=1e-3, rtol=0
    )


def test_held_out_documents_are_a_fair_sample_and_are_never_learned_from():
    stream = Stream((Document(f"{number % 10_000:1000}") for number in range(20_000)), math.inf, seed=0)
    peeked = [*stream.peek(1000)]
    taught = [document.text for batch in stream.batches() for document in batch]
    held_out = [document.text for document in stream.held_out]
    assert taught[: len(peeked)] == peeked
    assert {*map(int, taught + held_out)} == {*range(10_000)}
    assert not {*taught} & {*held_out}
    assert np.mean([*map(int, held_out)]) == pytest.approx(5000, abs=600)


def test_a_long_document_becomes_several_examples_and_loses_nothing(masking, tmp_path):
    outcome = pretrain(
        ["rent " * 3000, "levy " * 3000], tmp_path / "encoder", encoder=masking, window=64, epochs=0, **CPU
    )
    assert outcome["tokens"] == outcome["held_out_tokens"] == 3000 + 2 * 100


def test_one_book_is_enough(masking, tmp_path):
    book = toys.filler(random.Random(0), 5000)
    assert pretrain([book], tmp_path / "encoder", encoder=masking, epochs=0, **CPU)["documents"] == 1


def test_a_classifier_keeps_the_layout_and_the_length_that_were_trained(make, tmp_path):
    shape = {"width": 64, "depth": 2, "layout": "plain", "segment_length": 16}
    pretrain(texts(30), tmp_path / "encoder", from_scratch=True, **shape, **CPU)
    spec = make(encoder=tmp_path / "encoder", epochs=0).fit(*toys.single_label(9)).model_.spec
    assert (spec.layout, spec.segment_length) == ("S|S", 16)


def test_a_time_budget_ends_an_endless_stream(masking, tmp_path, caplog):
    assert pretrain((f"The party {n}." for n in count()), tmp_path / "e", encoder=masking, time=2, **CPU)["tokens"]
    assert "The rest are not used" in caplog.text


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.jsonl", "utf-8"), ("a.csv", "utf-8"), ("a.csv", "cp1252"), ("a.csv", "utf-16")]
)
def test_a_streamed_file_reads_as_a_whole_one_does(name, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", 1000)
    rows = [f'{text}\n"Quoted", too.' for text in texts(60)] + ["Le préavis déjà signé a été reçu à Genève."] * 30
    with (tmp_path / name).open("w", encoding=encoding, newline="") as file:
        if name.endswith(".csv"):
            csv.writer(file).writerows([["A title"], ["id", "Text"], *enumerate(rows), *[[]] * 5])
        else:
            file.writelines(json.dumps({"text": row}) + "\n\n" for row in rows)
    streamed = [*stream_documents(tmp_path / name)]
    assert [document.text for document in streamed] == rows
    assert streamed == read_corpus(tmp_path / name, labelled=False).documents


def test_a_file_is_not_read_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", 1000)
    (tmp_path / "a.jsonl").write_text('{"text": "The rent."}\n' * 500 + "broken")
    stream = stream_documents(tmp_path / "a.jsonl")
    assert next(stream).text == "The rent."
    with pytest.raises(InputError, match="line 501"):
        list(stream)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (["One."], {}, "too little text"),
        ([], {}, "too little text"),
        ([f"Segment {n}." for n in range(30)], {"objective": "segment-order"}, "too little text"),
        ("a string", {}, "list of them"),
        ({"a.txt": "The rent."}, {}, "list of them"),
        (texts(20), {"width": 64}, "--from-scratch"),
        (texts(20), {"from_scratch": True}, "Leave out --encoder"),
        (texts(20), {"window": 8}, "must hold"),
        (texts(20), {"objective": "other"}, "must be one of"),
        (texts(20), {"pooler": "max"}, "no option"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing_behind(masking, given, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        pretrain(given, tmp_path / "encoder", encoder=masking, **options)
    assert not [*tmp_path.iterdir()]


def test_the_command(cli, masking, tmp_path):
    data = toys.write_jsonl(tmp_path / "data.jsonl", *toys.single_label())
    arguments = "pretrain", data, "-o", tmp_path / "encoder", "--encoder", masking
    assert json.loads(cli(*arguments, "--json")[1]).keys() == {*workflow.Outcome.__annotations__}
    assert "--overwrite" in cli(*arguments)[2]
    assert "Held-out masked-lm loss" in cli(*arguments, "--overwrite")[1]
    with pytest.raises(InputError, match="is an encoder"):
        load(tmp_path / "encoder")
