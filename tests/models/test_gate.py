import random

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.special import expit, logit

from wholedoc import load
from wholedoc.models.gate import Gate, with_gate
from wholedoc.models.hybrid.evidence import Evidence
from wholedoc.models.linear.model import GATE
from wholedoc.models.ridge import Inputs, Mix, Ridge
from wholedoc.nn.graph import unit

import toys


def rulings(size=600, seed=0):
    """A case has its topic as a label only if it was upheld. Too many words say so for each label to learn them."""
    rng = random.Random(seed)
    cases = [(f"topic{rng.randrange(8)}", rng.random() < 0.5) for _ in range(size)]
    texts = [f"{topic} {toys.filler(rng, 1)} {upheld}{rng.randrange(40)}" for topic, upheld in cases]
    return texts, [[topic] * upheld for topic, upheld in cases]


@pytest.mark.parametrize("slope", [1, 4])
def test_a_label_is_as_likely_as_both_answers_together(slope):
    columns = np.random.default_rng(0).normal(size=(50, 4))
    expected = logit(expit(slope * columns[:, :3]) * expit(slope * columns[:, 3:])) / slope
    assert Gate(slope).scores(columns) == pytest.approx(expected)
    assert Gate(slope).scores(torch.from_numpy(columns), torch).numpy() == pytest.approx(expected)
    assert np.isfinite(Gate(slope).scores(np.float32([[-1e4, 1e4, -1e4], [1e4, -1e4, 1e4]]))).all()


def test_behind_a_gate_the_ridge_is_that_of_the_documents_with_a_label(monkeypatch):
    monkeypatch.setattr("wholedoc.models.ridge._TOLERANCE", 1e-5)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    words = sparse.random_array((60, 20), density=0.3, format="csr", dtype=np.float32, random_state=rng)
    inputs, truth = Inputs(words, unit(torch.randn(60, 6))), rng.random((60, 3)) < 0.25
    (targets, taught), some = with_gate(sparse.csr_array(truth)), np.flatnonzero(truth.any(1))

    def ridge(rows, truth, importance):
        return Ridge.fit(None, inputs.select(rows), truth, importance, Mix(0, 0.5)).scores_of(inputs).numpy()

    which = ridge(some, truth[some], np.ones((len(some), 1)))
    gate = ridge(np.arange(60), truth.any(1, keepdims=True), np.ones((60, 1)))
    both = ridge(np.arange(60), targets.toarray(), taught.astype(float))
    assert both == pytest.approx(np.hstack([which, gate]), abs=0.05)


def test_behind_a_gate_the_evidence_is_that_of_the_documents_with_a_label():
    torch.manual_seed(0)
    documents, labels = [*torch.randn(40, 1, 6)], np.eye(3, dtype=bool)[np.arange(40) % 3]
    which = Evidence.fit(documents, sparse.csr_array(labels), np.ones((40, 1), bool), True, 1)
    both = Evidence.fit(documents * 2, *with_gate(sparse.csr_array(np.vstack([labels, labels & False]))), True, 1)
    assert both(documents)[:, :3] == pytest.approx(which(documents), abs=0.02)


def test_there_is_none_where_no_label_only_means_another_topic(make, monkeypatch):
    assert make("linear").fit(*toys.multi_label(800)).model_.model.head is None
    monkeypatch.setattr("wholedoc.models.linear.fitting._GATED_LOSS", np.inf)
    assert make("linear").fit(*toys.multi_label(800)).model_.model.head is GATE  # so it was tried


@pytest.mark.parametrize("options", [{"model": "binary-relevance"}, {"solver": "logistic"}, {"time": 1e-6}])
def test_there_is_none_in_a_named_baseline_or_without_time(make, options):
    assert make(**{"model": "linear"} | options).fit(*rulings()).model_.model.head is None


@pytest.mark.parametrize("model", ["linear", "hybrid"])
def test_a_gated_model_learns_and_is_the_same_when_saved_or_exported(make, tmp_path, model):
    clf, (texts, labels) = make(model).fit(*rulings()), rulings(100, seed=1)
    assert getattr(clf.model_.model, "svms", clf.model_.model).head is GATE
    assert clf.score(texts, labels) > 0.95
    clf.save(tmp_path / "model")
    clf.export(tmp_path / "export")
    for folder in "model", "export":
        assert load(tmp_path / folder).predict_proba(texts) == pytest.approx(clf.predict_proba(texts), abs=1e-3)
