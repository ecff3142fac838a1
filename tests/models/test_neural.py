import logging
import random

import numpy as np
import pytest
import torch

from wholedoc import Document, InputError
from wholedoc.core.corpus import Corpus
from wholedoc.core.labels import Labels
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.models.neural import first_reading
from wholedoc.models.neural.assembly import untrained
from wholedoc.nn import Batch
from wholedoc.training.losses import loss_named
from wholedoc.training.objectives import Examples, FromTokens, Task
from wholedoc.training.reading import read

import toys


def with_open_gates(encoder, **options):
    """A model whose D blocks do something."""
    torch.manual_seed(0)
    _, model = untrained(
        Spec(**{"encoder": encoder, "layout": "SD|SD", "device": "cpu", "dtype": "fp32"} | options), Labels((0, 1))
    )
    for name, parameter in model.network.named_parameters():
        if name.endswith(("gate", "head.weight")):
            parameter.data.normal_(std=0.3)
    return model


def long_document(sentences):
    return Document(toys.filler(random.Random(sentences), sentences))


@pytest.mark.parametrize(
    "options",
    [
        {"pooler": "max", "layout": "I2"},
        {"pooler": "attentive", "segmenter": "windows", "layout": "adhoc"},
        {"pooler": "mean", "segmenter": "fixed", "warm_start": "none", "layout": "S|S"},
    ],
)
def test_other_parts_learn(make, options):
    assert make(**options).fit(*toys.single_label(300)).score(*toys.single_label(seed=1)) >= 0.9


def test_a_checkpoint_in_the_hat_format_keeps_its_layout_and_takes_any_length(make):
    texts = [" ".join([f"w{n % 2}"] * 10 * (n + 1)) for n in range(20)]
    clf = make(encoder=toys.shared("hat-checkpoint")).fit(texts, [0, 1] * 10)
    assert (clf.model_.spec.layout, clf.model_.spec.segment_length) == ("S|SD|D|S|SD", 16)
    assert clf.predict(["w0 " * 400, "w1 " * 400]).tolist() == [0, 1]


def test_too_large_a_window_is_refused_before_training(make):
    with pytest.raises(InputError, match=f"more than the {toys.POSITIONS} positions"):
        make(segment_length=toys.POSITIONS + 1).fit(*toys.single_label())


def test_segments_hear_of_their_own_document_alone(encoder):
    model = with_open_gates(encoder)
    rent, levy, long = model.reader(
        [*(Document.from_segments(["the deed", w]) for w in ("rent", "levy")), long_document(300)]
    )
    together = read(model.network.encoder, [rent, levy, long], model.runtime)
    assert (together[0][0] - together[1][0]).abs().max() > 1e-5
    torch.testing.assert_close(read(model.network.encoder, [rent], model.runtime)[0], together[0], atol=1e-6, rtol=0)


def test_reading_by_sections_equals_one_batch(encoder):
    model = with_open_gates(encoder)
    documents = model.reader([long_document(6000), long_document(3)])
    assert len(documents[0]) > 1024
    whole = model.network.encoder.read(Batch.of(documents, model.runtime.packing))
    torch.testing.assert_close(torch.cat(read(model.network.encoder, documents, model.runtime)), whole)


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
def test_half_precision_agrees_with_fp32_on_a_short_and_a_long_document(encoder, dtype):
    documents = [Document("Rent."), long_document(190)]
    half, full = (with_open_gates(encoder, dtype=d).scores(documents) for d in (dtype, "fp32"))
    assert 0 < np.abs(half - full).max() < 0.02


def test_trains_in_half_precision(make, caplog):
    texts, labels = toys.single_label(30)
    clf = make(dtype="bf16").fit([*texts, long_document(190), "Rent."], [*labels, "tax", "lease"])
    assert clf.score(texts, labels) > 0.9
    assert "not finite" not in caplog.text


def gradients(model, documents, budget):
    examples = Examples(model.reader(documents), Corpus.of(documents, [0, 1]).targets)
    task = Task(model.network, model.runtime, False, "accuracy", loss_named("cross-entropy", False, torch.ones(2)))
    model.network.pooler.dropout.p = 0
    model.network.zero_grad()
    loss = sum(FromTokens(task, examples, examples, budget, np.random.default_rng(0)).losses(np.arange(2)))
    loss.backward()
    return loss.item(), model.network.encoder.blocks[0].up.weight.grad.clone()


def test_gradients_in_parts_equal_those_of_one_batch(encoder):
    model, documents = with_open_gates(encoder), [long_document(50), long_document(51)]
    torch.testing.assert_close(
        gradients(model, documents, 500), gradients(model, documents, 10_000), atol=1e-6, rtol=1e-4
    )


def test_a_document_too_long_for_its_gradients_is_still_read_whole(encoder):
    model, documents = with_open_gates(encoder), [long_document(500), long_document(2)]
    (loss, sampled), (exact_loss, exact) = gradients(model, documents, 500), gradients(model, documents, 10_000)
    assert loss == pytest.approx(exact_loss, abs=1e-6)
    assert sampled.any()
    assert not sampled.allclose(exact)


def test_fine_tuning_learns_what_the_frozen_encoder_cannot_see(make, tmp_path):
    toys.save_encoder(tmp_path)
    rng = random.Random(0)
    # The same two words in either order: their mean is all but the same until attention learns positions.
    texts = [
        ("rent levy ", "levy rent ")[n % 2] + " ".join(rng.choices(toys.FILLER, k=rng.randint(2, 12)))
        for n in range(400)
    ]
    data = texts, [n % 2 for n in range(400)]
    frozen, tuned = (
        make(encoder=tmp_path, epochs=n, learning_rate=3e-3).fit(*data).model_.summary.score for n in (0, 8)
    )
    assert frozen < 0.8 < 0.95 < tuned


@pytest.fixture
def slow_encoder(monkeypatch):
    """A clock that only reading moves, by a second for a thousand tokens."""
    now = [0.0]

    def slowly(encoder, documents, runtime):
        now[0] += sum(len(document.ids) for document in documents) / 1000
        return read(encoder, documents, runtime)

    monkeypatch.setattr(first_reading, "read", slowly)
    monkeypatch.setattr("wholedoc.core.progress.perf_counter", lambda: now[0])


@pytest.mark.parametrize(("seconds", "documents"), [(1000, 100), (120, 100), (20, 40)])
def test_reading_keeps_to_its_budget_and_gives_up_segments_before_documents(
    encoder, slow_encoder, caplog, seconds, documents
):
    corpus = Corpus.of([long_document(10 + 7 * n) for n in range(100)], [0, 1] * 50)
    model, deadline = with_open_gates(encoder), Deadline(seconds)
    reader = first_reading.Reader(model, model.network.encoder, np.random.default_rng(0))
    train, valid = reader.read_within(deadline, corpus, corpus.select(np.arange(0, 100, 9)))
    assert deadline.elapsed < seconds
    assert len(train.rows) >= documents
    assert [len(vectors) for vectors in valid.vectors] == [*map(len, valid.as_tokens(model.reader).inputs)] != []
    assert ("There was time to learn from" in caplog.text) == (train.share_read < 1) == (seconds < 1000)


def test_a_budget_that_is_already_spent_still_gives_a_model(make, caplog):
    caplog.set_level(logging.INFO, "wholedoc")
    clf = make(time=0.001).fit(*toys.single_label())
    assert np.isfinite(clf.predict_proba(["rent"])).all()
    assert "stays frozen" in caplog.text
