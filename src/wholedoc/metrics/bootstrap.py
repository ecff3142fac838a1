"""How far a score might move on other documents of the same kind."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools
from wholedoc.core.spec import Metric
from wholedoc.metrics.scores import Tally

RESAMPLES = 1000


def interval(truth: Bools, chosen: Bools, multi_label: bool, metric: Metric, seed: int = 0) -> tuple[float, float]:
    return intervals(truth, chosen, multi_label, [metric], seed)[0]


def intervals(
    truth: Bools, chosen: Bools, multi_label: bool, metrics: Sequence[Metric], seed: int = 0
) -> list[tuple[float, float]]:
    """For each metric, the middle 95% of its scores on documents drawn with replacement."""
    rng, size = np.random.default_rng(seed), len(truth)
    counted = [sparse.csr_array(matrix).T for matrix in (truth & chosen, chosen, truth)]  # each [labels, documents]
    exact, scores = (truth == chosen).all(axis=1), []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(size, size=size), minlength=size)
        hits, predicted, support = (matrix @ times for matrix in counted)
        scores.append([*map(Tally(hits, predicted, support, times @ exact / size, multi_label).score, metrics)])
    return [(low, high) for low, high in np.quantile(scores, [0.025, 0.975], axis=0).T.tolist()]
