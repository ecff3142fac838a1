"""How sure a decision must be to go unreviewed, so that those which do are right often enough.

The bound is an exact binomial test, made in a fixed sequence as in Learn then Test (Angelopoulos et al. 2021).
"""

import math

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints

RISK = 0.05  # that the precision on such documents is under the target after all
NEVER = 2.0  # a threshold that no probability reaches

_STARTS = 4  # of sequences: from all the decisions, the surer half, and so on. One alone would end at an early error


def confidence(probabilities: Floats, chosen: Bools) -> Floats:
    """[rows]: of the least likely label that was given, or of giving none."""
    least = np.where(chosen, probabilities, 1).min(axis=1)
    return np.where(chosen.any(axis=1), least, 1 - probabilities.max(axis=1))


def is_right(truth: Bools, chosen: Bools) -> Bools:
    """[rows]: every label that was given is true. Giving none is right where none is."""
    return np.where(chosen.any(axis=1), (truth | ~chosen).all(axis=1), ~truth.any(axis=1))


def fewest_to_show(target: float, risk: float = RISK) -> int:
    """Decisions, even if all of them are right."""
    return math.ceil(math.log(risk) / math.log(target))


def shared_threshold(sureness: Floats, right: Bools, target: float) -> float:
    """The lowest at which these held-out decisions show that precision."""
    from scipy.special import bdtr

    starts = [len(right) >> n for n in range(_STARTS) if len(right) >> n >= fewest_to_show(target, RISK / (n + 1))]
    if not starts:
        return NEVER
    thresholds, counts, errors = _by_threshold(sureness, right)
    shown = np.append(bdtr(errors, counts, 1 - target) <= RISK / len(starts), False)
    ends = [start - 1 + shown[start - 1 :].argmin() for start in starts if shown[start - 1]]
    return float(thresholds[max(ends) - 1]) if ends else NEVER


def own_threshold(sureness: Floats, right: Bools, target: float, shared: float) -> float:
    """A label's: the shared one, raised until its own held-out decisions reach the target, if they ever do."""
    thresholds, counts, errors = _by_threshold(sureness[sureness >= shared], right[sureness >= shared])
    reached = counts - errors >= target * counts
    if reached[-1:].any():
        return shared
    enough = reached & (counts * (1 - target) >= 1)  # to expect an error among. Any label's surest few may be right
    return float(thresholds[enough][-1]) if enough.any() else NEVER


def precision_by_coverage(sureness: Floats, right: Bools) -> tuple[Floats, Floats]:
    """As ever less sure decisions are let through: their share of all, and how many of them are right."""
    _, counts, errors = _by_threshold(sureness, right)
    return counts / len(right), 1 - errors / counts


def _by_threshold(sureness: Floats, right: Bools) -> tuple[Floats, Ints, Ints]:
    """Each value, falling, with how many decisions are at least so sure and how many of those are wrong."""
    order = np.argsort(-sureness, kind="stable")
    counts = np.searchsorted(-sureness[order], -sureness[order], side="right")
    return sureness[order], counts, np.cumsum(~right[order], dtype=int)[counts - 1]
