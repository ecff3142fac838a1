"""Logistic regression on single segments. Each label takes a soft maximum of them, so one sentence can decide it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import ABSENT, Bools, filled
from wholedoc.nn.graph import unit
from wholedoc.nn.groups import Groups, Packing
from wholedoc.nn.pooling import soft_maximum
from wholedoc.training.losses import loss_named, prior_logits

_PENALTY = 0.1
_ITERATIONS = 30
_SEGMENTS_AT_ONCE = 16_384
_PACKING = Packing(torch.device("cpu"), bucket_rows=_SEGMENTS_AT_ONCE)


@dataclass(frozen=True)
class Evidence:
    centre: Tensor  # [width]: what all segments share
    weights: Tensor  # [width, labels]
    bias: Tensor
    most_segments: Tensor  # in a training document. More boilerplate than that cannot wash a cue out

    @classmethod
    def fit(
        cls,
        documents: Sequence[Tensor],
        targets: sparse.csr_array,
        taught: Bools,
        multi_label: bool,
        most_segments: int,
    ) -> Self:
        """Each document is its [segments, width]. A target that is not `taught` must be false, and is left out."""
        counts = [len(vectors) for vectors in documents]
        runs = [*filled(counts, _SEGMENTS_AT_ONCE)]
        centre = torch.stack([unit(torch.cat([*documents[run]]).float()).sum(0) for run in runs]).sum(0) / sum(counts)
        weights, bias = torch.zeros(len(centre), targets.shape[1]), prior_logits(targets, multi_label).float()
        fitted = cls(centre, weights.requires_grad_(), bias.requires_grad_(), torch.tensor(most_segments))
        batches = [fitted._batch(documents[run]) for run in runs]
        truth, left_out = torch.from_numpy(targets.toarray()).float(), torch.from_numpy(~taught)
        loss = loss_named("cross-entropy", multi_label, torch.ones(targets.shape[1]))
        optimiser = torch.optim.LBFGS([weights, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

        def objective() -> float:
            optimiser.zero_grad()
            (total := _PENALTY / 2 * weights.square().sum()).backward()
            for batch, run in zip(batches, runs, strict=True):
                (part := loss(fitted._scores(*batch).masked_fill(left_out[run], ABSENT), truth[run])).backward()
                total = total + part
            return total.item()

        optimiser.step(objective)
        return cls(centre, weights.detach(), bias.detach(), fitted.most_segments)

    def __call__(self, documents: Sequence[Tensor]) -> Tensor:
        """[documents, labels]"""
        runs = filled([len(vectors) for vectors in documents], _SEGMENTS_AT_ONCE)
        return torch.cat([self._scores(*self._batch(documents[run])) for run in runs])

    def of_segments(self, vectors: Tensor, groups: Groups) -> Tensor:
        return self._scores(self._centred(vectors), groups)

    def _centred(self, vectors: Tensor) -> Tensor:
        return unit(unit(vectors) - self.centre)

    def _batch(self, documents: Sequence[Tensor]) -> tuple[Tensor, Groups]:
        segments = self._centred(torch.cat([*documents]).float().cpu())
        return segments, Groups.of(np.array([len(vectors) for vectors in documents]), _PACKING)

    def _scores(self, segments: Tensor, groups: Groups) -> Tensor:
        return groups.reduce(partial(soft_maximum, most=int(self.most_segments)), segments @ self.weights) + self.bias
