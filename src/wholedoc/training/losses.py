"""Losses of [documents, labels] scores against 0/1 targets, summed over the documents."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from wholedoc.core.spec import Loss

LossFunction = Callable[[Tensor, Tensor], Tensor]

_OVERLAP = 0.9  # the class-balanced loss's beta, as Huang et al. (2021) have it for Reuters
_FOCUS = 2
_NEGATIVE_FOCUS = 4
_MARGIN = 0.05


def loss_named(name: Loss | None, multi_label: bool, counts: Tensor) -> LossFunction:
    """`counts` are the training examples of each label."""
    if name == "asymmetric":
        return asymmetric
    if name == "class-balanced":
        weights = 1 / (1 - _OVERLAP ** counts.clamp(min=1))
        return partial(class_balanced, weights=weights / weights.mean(), multi_label=multi_label)
    return partial(F.binary_cross_entropy_with_logits if multi_label else F.cross_entropy, reduction="sum")


def prior_logits(targets: sparse.csr_array, multi_label: bool) -> Tensor:
    """The best scores that ignore the text, for a head's bias to start from."""
    shares = (targets.sum(axis=0) + 0.5) / (targets.shape[0] + 1)
    return torch.tensor(np.log(shares / (1 - shares) if multi_label else shares))


def class_balanced(scores: Tensor, targets: Tensor, weights: Tensor, multi_label: bool) -> Tensor:
    """The focal loss, with each label weighted against its effective number of examples (Cui et al. 2019)."""
    # The log probability of the right answer. With one label per document, the other columns add nothing.
    right = F.logsigmoid(scores * (2 * targets - 1)) if multi_label else scores.log_softmax(-1) * targets
    return -(weights * (1 - right.exp()) ** _FOCUS * right).sum()


def asymmetric(scores: Tensor, targets: Tensor) -> Tensor:
    """Easy negatives count for little, and very easy ones for nothing (Ridnik et al. 2021)."""
    shifted = (scores.sigmoid() - _MARGIN).clamp(min=0)
    negatives = shifted.detach() ** _NEGATIVE_FOCUS * torch.log1p(-shifted)
    return -(targets * F.logsigmoid(scores) + (1 - targets) * negatives).sum()
