import numpy as np
import pytest
import torch
from scipy import sparse

from wholedoc import InputError
from wholedoc.metrics.calibration import fit_weights
from wholedoc.models.hybrid.evidence import Evidence
from wholedoc.models.ridge import as_logits
from wholedoc.text.ngrams import NgramCounts

import toys


def test_evidence_finds_one_deciding_segment_and_more_boilerplate_does_not_wash_it_out():
    torch.manual_seed(0)
    cues = 2 * torch.randn(2, 48)

    def documents(count, segments):
        return [torch.cat([torch.randn(segments, 48), cues[n % 2, None] + torch.randn(48)]) for n in range(count)]

    targets = sparse.csr_array(np.eye(2, dtype=bool)[[0, 1] * 80])
    evidence = Evidence.fit(documents(160, 30), targets, np.ones((160, 1), bool), False, 31)
    assert evidence(documents(40, 30)).argmax(1).tolist() == [0, 1] * 20
    assert evidence(documents(40, 300)).argmax(1).tolist() == [0, 1] * 20


def test_a_ridges_estimates_become_logits_and_stay_finite_and_in_order_far_outside():
    probabilities = torch.tensor([0.3, 0.5, 0.7])
    assert as_logits(6 * probabilities - 3, True) == pytest.approx(probabilities.logit(), abs=1e-3)
    assert as_logits(6 * probabilities - 3, False) == pytest.approx(probabilities.log(), abs=1e-3)
    wild = as_logits(torch.linspace(-1e4, 1e4, 101), True)
    assert wild.isfinite().all() and (wild.diff() > 0).all()


def test_weights_recover_how_much_each_model_knows():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3, 5000, 4))
    truth = rng.logistic(size=(5000, 4)) < 2 * scores[0] + 0.5 * scores[1]
    assert fit_weights(scores, truth, True) == pytest.approx([2, 0.5, 0], abs=0.07)


@pytest.mark.parametrize("valid", [None, toys.single_label(30, seed=5)])
def test_the_svms_and_the_ridge_have_one_vocabulary(make, valid):
    texts, labels = toys.single_label()
    model = make("hybrid").fit([f"{text} word{n}" for n, text in enumerate(texts)], labels, valid).model_.model
    assert np.array_equal(model.svms.tfidf.keys, model.of_vectors.ridge.tfidf.keys)
    assert np.array_equal(model.svms.tfidf.idf, model.of_vectors.ridge.tfidf.idf)


def test_autos_candidates_count_the_ngrams_once(make, monkeypatch):
    calls, count = [], NgramCounts.of
    monkeypatch.setattr(NgramCounts, "of", lambda texts: calls.append(texts) or count(texts))
    texts, labels = toys.single_label()
    wrong = sorted(labels)  # or auto would stop at the linear model
    assert len(make("auto").fit(texts, wrong).model_.plan.steps) == 2
    assert len(calls) == 1


def test_with_no_time_to_read_it_is_the_linear_model(make, empty_cache, caplog):
    clf = make("hybrid", time=0.001).fit(*toys.single_label())
    assert clf.model_.spec.model == "linear" and "too little time" in caplog.text
    assert clf.score(*toys.single_label(seed=1)) == 1


def test_short_of_time_to_learn_it_takes_the_vectors_of_fewer_documents(make, monkeypatch, caplog):
    monkeypatch.setattr("wholedoc.models.hybrid.fitting._SECONDS_A_DOCUMENT", 0.3)
    monkeypatch.setattr("wholedoc.models.hybrid.fitting._FEWEST_DOCUMENTS", 30)
    clf = make("hybrid", time=100).fit(*toys.single_label())
    assert "the vectors of 30 of 72 training documents" in caplog.text
    assert clf.score(*toys.single_label(seed=1)) >= 0.95


@pytest.mark.parametrize("options", [{"pooler": "max"}, {"head": "magnet"}, {"training": "end-to-end"}])
def test_parts_that_it_has_no_place_for_are_refused(make, options):
    with pytest.raises(InputError, match="does not fit this hybrid model"):
        make("hybrid", **options).fit(*toys.single_label())
