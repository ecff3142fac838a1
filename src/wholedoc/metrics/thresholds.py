"""Multi-label thresholds: one shared by all labels, from which a label departs as far as it has evidence."""

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.spec import Metric
from wholedoc.metrics.scores import ratio

_CANDIDATES = np.linspace(0.02, 0.98, 49)
_BLUR = 0.06  # the curve of score against threshold is jagged, and its exact peak is luck
# Held-out examples at which a threshold counts as much as what it falls back on: the shared one, or a half.
_LABEL_HALFWAY = 50
_SHARED_HALFWAY = 5


def fit_thresholds(probabilities: Floats, truth: Bools, metric: Metric) -> Floats:
    support = truth.sum(axis=0)
    hits, predicted, exact = _counts(probabilities, truth)
    f1 = ratio(2 * hits, predicted + support)
    micro_f1 = ratio(2 * hits.sum(axis=1), predicted.sum(axis=1) + support.sum())
    curve = {"micro_f1": micro_f1, "macro_f1": f1.mean(axis=1), "accuracy": exact}[metric]
    # What one label's threshold adds to the metric. For micro-F1, a prediction pays if it is right more than F1/2.
    gains = {
        "micro_f1": 2 * hits - micro_f1.max() * predicted,
        "macro_f1": f1,
        "accuracy": 2 * hits - predicted,
    }
    shared = _shrunk(_best(curve[:, None]), 0.5, int(support.sum()), _SHARED_HALFWAY)
    return _shrunk(_best(gains[metric]), shared, support, _LABEL_HALFWAY)


def _shrunk(estimate: Floats, prior: Floats | float, examples: Ints | int, halfway: int) -> Floats:
    return prior + (estimate - prior) * examples / (examples + halfway)


def _counts(probabilities: Floats, truth: Bools) -> tuple[Ints, Ints, Ints]:
    """At each candidate: every label's hits and predictions, and the documents that are exactly right."""
    rows = [
        ((chosen & truth).sum(axis=0), chosen.sum(axis=0), (chosen == truth).all(axis=1).sum())
        for chosen in (probabilities >= threshold for threshold in _CANDIDATES)
    ]
    hits, predicted, exact = map(np.array, zip(*rows, strict=True))
    return hits, predicted, exact


def _best(curves: Floats | Ints) -> Floats:
    """The peak of each column of [candidates, curves]. Of equal ones, the nearest to a half."""
    kernel = np.exp(-0.5 * ((_CANDIDATES[:, None] - _CANDIDATES) / _BLUR) ** 2)
    smooth = kernel @ curves / kernel.sum(axis=1, keepdims=True)
    return _CANDIDATES[(smooth - 1e-6 * np.abs(_CANDIDATES - 0.5)[:, None]).argmax(axis=0)]
