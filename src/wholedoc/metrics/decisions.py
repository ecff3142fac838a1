"""From any model's scores to probabilities and chosen labels, and how good those are on held-out documents."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from wholedoc.core.arrays import ABSENT, Bools, Floats
from wholedoc.core.errors import InputError
from wholedoc.core.spec import Metric
from wholedoc.metrics.calibration import fit_calibration, log_loss, log_probabilities
from wholedoc.metrics.scores import Tally
from wholedoc.metrics.thresholds import fit_thresholds

_FAVOURING = 0, 0.25, 0.5, 0.75, 1  # powers of a label's rarity


@dataclass(frozen=True)
class DecisionRule:
    slope: float
    offsets: Floats  # [labels]
    thresholds: Floats | None  # [labels], or None where a document has exactly one label
    favours: Floats | None = None  # [labels]: what probabilities are multiplied by before that one is chosen

    @classmethod
    def fit(cls, scores: Floats, truth: Bools, multi_label: bool, metric: Metric) -> Self:
        """`scores` must be of documents that the model did not learn from. There may be none."""
        slope, offsets = fit_calibration(_finite(scores), truth, multi_label)
        if not multi_label and (metric != "macro_f1" or not len(truth)):
            return cls(slope, offsets, None)
        probabilities = np.exp(log_probabilities(slope * scores + offsets, multi_label))
        if multi_label:
            return cls(slope, offsets, fit_thresholds(probabilities, truth, metric))
        # Macro-F1 counts a rare label as much as a common one, so it pays to choose one that is not the likeliest.
        frequencies = probabilities.mean(axis=0) + 1 / len(truth)
        rules = (cls(slope, offsets, None, frequencies**-power) for power in _FAVOURING)
        return max(rules, key=lambda rule: Tally.of(truth, rule.choose(probabilities), False).macro_f1)

    @property
    def multi_label(self) -> bool:
        return self.thresholds is not None

    def logits(self, scores: Floats) -> Floats:
        return np.where(scores > ABSENT, self.slope * _finite(scores) + self.offsets, ABSENT)

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(log_probabilities(self.logits(scores), self.multi_label))

    def choose(self, probabilities: Floats) -> Bools:
        if self.thresholds is not None:
            return probabilities >= self.thresholds
        favoured = probabilities if self.favours is None else probabilities * self.favours
        return np.arange(favoured.shape[1]) == favoured.argmax(axis=1)[:, None]

    def margins(self, scores: Floats) -> Floats:
        """[documents]: how far, in logits, each is from another decision."""
        logits = self.logits(scores)
        if self.thresholds is not None:
            thresholds = self.thresholds.clip(1e-9, 1 - 1e-9)
            return np.abs(logits - np.log(thresholds / (1 - thresholds))).min(axis=1)
        second, best = np.sort(logits if self.favours is None else logits + np.log(self.favours), axis=1)[:, -2:].T
        return best - second

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, slope: float, offsets: list[float], **optional: list[float] | None) -> Self:
        arrays = {name: None if values is None else np.array(values) for name, values in optional.items()}
        return cls(slope, np.array(offsets), **arrays)


@dataclass(frozen=True)
class Validation:
    """How a model did on held-out documents, under the decision rule fitted to them."""

    scores: Floats = field(repr=False)  # [documents, labels]
    score: float
    loss: float  # per document, after calibration
    constant: bool  # it gave every document the same answer, though their labels differ

    @classmethod
    def of(cls, scores: Floats, truth: Bools, multi_label: bool, metric: Metric) -> Self:
        if not np.isfinite(scores).all():
            return cls(scores, score=0, loss=np.inf, constant=True)
        rule = DecisionRule.fit(scores, truth, multi_label, metric)
        chosen = rule.choose(rule.probabilities(scores))
        return cls(
            scores,
            score=Tally.of(truth, chosen, multi_label).score(metric),
            loss=log_loss(rule.logits(scores), truth, multi_label) / len(truth),
            constant=bool((chosen == chosen[0]).all() and (truth != truth[0]).any()),
        )

    def improves_on(self, other: Validation) -> bool:
        """Between epochs the loss decides, since the metric of a few documents jumps about by luck."""
        return (self.constant, self.loss) < (other.constant, other.loss)


def _finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise InputError("The model's scores are not finite. If it runs in half precision, try --dtype fp32.")
    return scores.astype(np.float64)


def majority_answer(frequencies: Floats) -> Bools:
    """The commonest training label, and any other that most documents have."""
    return (np.arange(len(frequencies)) == frequencies.argmax()) | (frequencies > 0.5)


def majority_score(frequencies: Floats, truth: Bools, multi_label: bool, metric: Metric) -> float:
    return Tally.of(truth, np.broadcast_to(majority_answer(frequencies), truth.shape), multi_label).score(metric)
