"""A lower precision is used only where it decides as fp32 does."""

import json
import pickle

import numpy as np
import pytest
import torch

from wholedoc import load
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.nn.packed import Int8Block
from wholedoc.training.runtime import native_formats
from wholedoc.workflows.precision import tried

import toys

FASTEST = native_formats("cpu")[0]
RULES = [
    DecisionRule(2, np.array([0, 1, -1]), None),
    DecisionRule(2, np.zeros(3), None, favours=np.array([1, 2, 4])),
    DecisionRule(0.5, np.zeros(3), np.array([0.2, 0.5, 0.7])),
]

rounds = pytest.mark.skipif(FASTEST == "fp32", reason="this CPU has only fp32")


def decisions(rule, scores):
    return rule.choose(rule.probabilities(scores))


@pytest.mark.parametrize("rule", RULES)
def test_a_margin_is_the_least_change_of_one_logit_that_turns_a_decision(rule):
    scores = np.random.default_rng(0).normal(size=(200, 3))
    for share, turned in (0.99, False), (1.01, True):
        steps = (share * rule.margins(scores)[:, None] / rule.slope * unit for unit in [*np.eye(3), *-np.eye(3)])
        changed = np.any([decisions(rule, scores + step) != decisions(rule, scores) for step in steps], axis=(0, 2))
        assert (changed == turned).all()


@pytest.mark.parametrize("rule", RULES)
def test_a_trial_on_few_documents_foretells_what_happens_to_many(rule):
    rng = np.random.default_rng(0)
    exact = rng.normal(size=(100_000, 3))
    rounded = exact + rng.normal(0, 0.03, exact.shape)
    trial = tried(rule, exact[:64], rounded[:64], exact[64:2000])
    again = rule.margins(rounded) < trial.close
    kept = (decisions(rule, rounded) == decisions(rule, exact)).all(axis=1)
    assert kept.mean() < 0.99 < 0.997 < (again | kept).mean()
    assert trial.unchanged == pytest.approx((again | kept).mean(), abs=0.002)
    assert trial.read_again == pytest.approx(again.mean(), rel=0.25)


@rounds
@pytest.mark.parametrize("model", ["hat", "bertg", "magnet"])
def test_the_fastest_format_is_kept_through_saving_and_pickling(make, model, tmp_path):
    settings = {"epochs": 12, "word_units": 32} if model == "magnet" else {}
    clf, texts = make(model, dtype="auto", **settings).fit(*toys.single_label()), toys.single_label(30, seed=1)[0]
    clf.save(tmp_path / "model")
    found, exact = clf.predict_proba(texts), load(tmp_path / "model", device="cpu", dtype="fp32").predict_proba(texts)
    assert FASTEST in clf.model_.summary.close_calls
    assert not np.array_equal(found, exact)
    assert np.array_equal(found.argmax(axis=1), exact.argmax(axis=1))
    assert np.array_equal(load(tmp_path / "model", device="cpu").predict_proba(texts), found)
    assert np.array_equal(pickle.loads(pickle.dumps(clf)).predict_proba(texts), found)


@rounds
@pytest.mark.parametrize(("task", "data"), [("document", toys.single_label), ("segments", toys.clauses)])
def test_close_calls_and_only_they_get_the_scores_of_fp32(make, task, data, tmp_path):
    make(task=task, epochs=0).fit(*data()).save(folder := tmp_path / "model")
    texts = data(30, seed=1)[0]
    quick, exact = (load(folder, device="cpu", dtype=dtype).predictions(texts) for dtype in (FASTEST, "fp32"))
    second, best = np.sort(np.log(quick.probabilities), axis=1)[:, -2:].T
    margins = np.array([(best - second)[rows.start : rows.stop].min() for rows in quick.documents])
    manifest = json.loads((folder / "model.json").read_text())
    manifest["summary"]["close_calls"] = {FASTEST: np.sort(margins)[9:11].mean()}
    (folder / "model.json").write_text(json.dumps(manifest))
    close = (margins.argsort().argsort() < 10).repeat([*map(len, quick.documents)])
    expected = np.where(close[:, None], exact.probabilities, quick.probabilities)
    assert load(folder, device="cpu").predictions(texts).probabilities == pytest.approx(expected, rel=1e-4)
    assert quick.probabilities != pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif(FASTEST != "int8", reason="this CPU has no AVX2")
def test_a_format_that_turns_decisions_is_not_used(make, monkeypatch):
    clf = make(dtype="auto", epochs=0)
    monkeypatch.setattr(Int8Block, "plus_fed_forward", lambda self, x: x + 3 * torch.randn_like(x))
    trained = clf.fit(*toys.single_label()).model_
    assert "int8" not in trained.summary.close_calls
    assert trained.model.runtime.dtype != "int8"
    assert clf.score(*toys.single_label(seed=1)) >= 0.95  # so it did not learn from int8's vectors either


@rounds
def test_too_few_held_out_documents_show_nothing(make):
    assert make(dtype="auto", epochs=0).fit(*toys.single_label(12)).model_.model.runtime.dtype == "fp32"


@rounds
def test_a_model_from_other_hardware_runs_in_fp32(make, monkeypatch, tmp_path):
    (fast := make(dtype="auto", epochs=0).fit(*toys.single_label())).save(tmp_path / "from a fast CPU")
    with monkeypatch.context() as patch:
        patch.setattr(torch.cpu, "get_capabilities", dict)
        make(dtype="auto", epochs=0).fit(*toys.single_label()).save(tmp_path / "from a plain CPU")
        here = load(tmp_path / "from a fast CPU", device="cpu")
        for clf in here, pickle.loads(pickle.dumps(fast)):
            assert clf.score(*toys.single_label(seed=1)) >= 0.95
    for clf in here, load(tmp_path / "from a plain CPU", device="cpu"):
        assert clf.model_.model.runtime.dtype == "fp32"
