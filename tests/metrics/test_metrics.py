import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from wholedoc import InputError
from wholedoc.metrics.decisions import DecisionRule, Validation, majority_score
from wholedoc.metrics.scores import Tally, calibration_error


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("multi_label", [False, True])
def test_figures_equal_scikit_learns(seed, multi_label):
    rng = np.random.default_rng(seed)
    theirs = rng.random((2, 20, 12)) < 0.06 if multi_label else rng.integers(12, size=(2, 20))
    tally = Tally.of(*(theirs if multi_label else np.eye(12, dtype=bool)[theirs]), multi_label)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*theirs, average="macro", zero_division=0)
    assert [tally.macro(tally.precision), tally.macro(tally.recall), tally.macro_f1] == pytest.approx(
        [precision, recall, f1]
    )
    assert tally.micro_f1 == pytest.approx(metrics.f1_score(*theirs, average="micro"))
    assert tally.accuracy == pytest.approx(metrics.accuracy_score(*theirs))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    truth = np.array([[True, False]] * 6 + [[False, True]] * 4)
    assert calibration_error(truth, np.tile([0.9, 0.1], (10, 1)), multi_label=False) == pytest.approx(0.3)
    assert calibration_error(truth, np.tile([0.6, 0.4], (10, 1)), multi_label=True) == pytest.approx(0)


def test_overconfident_classes_are_calibrated():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    truth = np.eye(5, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    rule = DecisionRule.fit(5 * logits, truth, False, "accuracy")
    assert np.abs(rule.probabilities(5 * logits) - softmax(logits, axis=1)).mean() < 0.01


def test_a_few_right_answers_do_not_make_certainty():
    truth = np.eye(2, dtype=bool)[[0, 1] * 4]
    assert DecisionRule.fit(10.0 * truth, truth, False, "accuracy").probabilities(10.0 * truth).max() < 0.95


@pytest.mark.parametrize("metric", ["micro_f1", "macro_f1"])
def test_rare_labels_are_shrunk_to_a_shared_threshold_that_holds_on_new_data(metric):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5300, 100)) - 6.4  # each label on about 1% of documents
    truth, scores = rng.random(logits.shape) < expit(logits), logits / 4 + 1
    rule = DecisionRule.fit(scores[:300], truth[:300], True, metric)
    assert rule.thresholds.std() < 0.02

    def on_new_data(chosen):
        return Tally.of(truth[300:], chosen[300:], True).score(metric)

    best_possible = max(on_new_data(expit(logits) > threshold) for threshold in np.arange(0.05, 0.6, 0.05))
    assert on_new_data(rule.choose(rule.probabilities(scores))) > best_possible - 0.03
    assert on_new_data(expit(logits) > 0.5) < best_possible - 0.1


def test_a_constant_or_broken_model_ranks_below_a_less_accurate_one():
    truth = np.eye(2, dtype=bool)[[0] * 95 + [1] * 5]
    constant = Validation.of(np.zeros((100, 2)), truth, False, "accuracy")
    broken = Validation.of(np.full((100, 2), np.nan), truth, False, "accuracy")
    varied = Validation(np.zeros((100, 2)), score=0.9, loss=1, constant=False)
    assert constant.score == majority_score(np.array([0.95, 0.05]), truth, False, "accuracy") == 0.95
    assert varied.improves_on(constant) and not broken.improves_on(constant)


def test_scores_that_overflowed_never_become_an_answer():
    with pytest.raises(InputError, match="fp32"):
        DecisionRule(1, np.zeros(2), None).probabilities(np.array([[np.nan, 0]]))


def test_macro_f1_favours_a_rare_class_and_leaves_the_probabilities_alone():
    rng = np.random.default_rng(0)
    truth = np.eye(2, dtype=bool)[(rng.random(4000) < 0.05).astype(int)]
    scores = truth + rng.normal(size=truth.shape) + np.log([0.95, 0.05])
    plain, macro = (DecisionRule.fit(scores[:2000], truth[:2000], False, m) for m in ("accuracy", "macro_f1"))
    macro, probabilities = DecisionRule.from_json(**macro.to_json()), plain.probabilities(scores[2000:])
    assert np.array_equal(macro.probabilities(scores[2000:]), probabilities)
    before, after = (Tally.of(truth[2000:], rule.choose(probabilities), False).macro_f1 for rule in (plain, macro))
    assert after > before + 0.03
