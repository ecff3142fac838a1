"""Where many documents have no label, whether one has any may turn on other words than which it has.

A gated learner has a last column for the first question. Its other columns learn only from documents that have a label.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools

_FURTHEST = 40  # logits. Two such odds multiply within fp32


@dataclass(frozen=True)
class Gate:
    slope: float = 1  # logits to a unit of the learner's scores

    def scores(self, columns: Any, maths: Any = np) -> Any:
        """[..., labels + 1] to [..., labels]: a label needs both answers to be yes. `maths` is numpy or torch."""
        odds_against = maths.exp(-(self.slope * columns).clip(-_FURTHEST, _FURTHEST))
        which, gate = odds_against[..., :-1], odds_against[..., -1:]
        return -maths.log(which + gate + which * gate) / self.slope


def has_any(targets: sparse.sparray) -> Bools:
    return targets.sum(axis=1) > 0


def with_gate(targets: sparse.csr_array) -> tuple[sparse.csr_array, Bools]:
    """The [documents, labels + 1] targets, and which of them are to be learned from."""
    gate = has_any(targets)[:, None]
    return sparse.hstack([targets, gate], "csr"), gate | (np.arange(targets.shape[1] + 1) == targets.shape[1])
