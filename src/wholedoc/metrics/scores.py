"""Accuracy, F1 and calibration error, from [documents, labels] matrices."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.spec import Metric

CALIBRATION_BINS = 15


def ratio(part: Floats | Ints | int, whole: Floats | Ints | int) -> Floats:
    """Zero where the whole is zero, as scikit-learn has it."""
    return part / np.maximum(whole, 1)


@dataclass(frozen=True)
class Tally:
    hits: Ints  # [labels]
    predicted: Ints  # [labels]
    support: Ints  # [labels]
    accuracy: float  # the share of documents with exactly the right labels
    multi_label: bool

    @classmethod
    def of(cls, truth: Bools, chosen: Bools, multi_label: bool) -> Self:
        accuracy = float((truth == chosen).all(axis=1).mean())
        return cls((truth & chosen).sum(axis=0), chosen.sum(axis=0), truth.sum(axis=0), accuracy, multi_label)

    @property
    def precision(self) -> Floats:
        return ratio(self.hits, self.predicted)

    @property
    def recall(self) -> Floats:
        return ratio(self.hits, self.support)

    @property
    def f1(self) -> Floats:
        return ratio(2 * self.hits, self.predicted + self.support)

    @property
    def micro_f1(self) -> float:
        return float(ratio(2 * int(self.hits.sum()), int((self.predicted + self.support).sum())))

    @property
    def macro_f1(self) -> float:
        return self.macro(self.f1)

    def macro(self, per_label: Floats) -> float:
        # scikit-learn averages over every column of a label matrix, but only over the classes that occur.
        return float(per_label[(self.predicted + self.support > 0) | self.multi_label].mean())

    def score(self, metric: Metric) -> float:
        return getattr(self, metric)


def calibration_error(truth: Bools, probabilities: Floats, multi_label: bool) -> float:
    """The mean gap between confidence and being right."""
    counts, expected, right = calibration_bins(truth, probabilities, multi_label)
    return float(np.abs(expected - right).sum() / counts.sum())


def calibration_bins(truth: Bools, probabilities: Floats, multi_label: bool) -> tuple[Ints, Floats, Floats]:
    """Of the top class, or of every label: the probabilities in each bin, their sum, and how many came true."""
    if not multi_label:
        top = np.arange(len(truth)), probabilities.argmax(axis=1)
        truth, probabilities = truth[top], probabilities[top]
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int).ravel()
    expected, right = (np.bincount(bins, each.ravel()).astype(float) for each in (probabilities, truth))
    return np.bincount(bins), expected, right
