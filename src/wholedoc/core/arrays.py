"""Names for the kinds of array in signatures, and conventions that several layers share."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

ABSENT = -1e4  # the score of an option that a choice does not have: finite, and of no probability


def runs(counts: Ints, chosen: Ints) -> Ints:
    """The rows of the chosen items, where each item has a count of consecutive rows."""
    shifts = np.cumsum(counts)[chosen] - np.cumsum(counts[chosen])
    return np.arange(counts[chosen].sum()) + shifts.repeat(counts[chosen])


def filled(sizes: Sequence[int] | Ints, budget: float) -> Iterator[slice]:
    """Runs of items whose sizes add up to the budget at most. A larger item goes alone."""
    first = total = 0
    for index, size in enumerate(sizes):
        if total and total + size > budget:
            yield slice(first, index)
            first, total = index, 0
        total += int(size)
    if first < len(sizes):
        yield slice(first, len(sizes))


def even_runs(sizes: Sequence[int] | Ints, count: int) -> list[slice]:
    """That many runs of items, whose sizes add up as equally as they can. Some may be empty."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    cuts = [int(np.abs(ends - ends[-1] * run / count).argmin()) for run in range(count)]
    return [*starmap(slice, pairwise([*cuts, len(sizes)]))]
