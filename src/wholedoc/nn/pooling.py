"""From a document's segment vectors to its scores. Absent segments never take part.

Every pooler takes `vectors` [documents, segments, width], their `mask` [documents, segments] and a `head` that
scores `features` numbers, and gives [documents, labels].
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.nn.groups import Masked

Head = Callable[[Tensor], Tensor]

DROPOUT = 0.2

_SHARPNESS = 10  # of a cosine, so that the two of them can count beside hundreds of other features


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    return (vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def masked_max(vectors: Tensor, mask: Tensor) -> Tensor:
    return vectors.masked_fill(~mask[..., None], -torch.inf).amax(1)


def is_traced() -> bool:
    return torch.jit.is_tracing()  # type: ignore[attr-defined]


def at_most(size: Any, most: int) -> Any:
    """While a network is traced for ONNX its sizes are tensors, and `min` would settle on one side for good."""
    return size.clamp(max=most) if isinstance(size, Tensor) else min(size, most)


def soft_maximum(scores: Tensor, mask: Tensor, most: int) -> Tensor:
    """log(mean(exp(scores))) over the `most` highest, past which more low scores make no difference."""
    scores = scores.masked_fill(~mask[..., None], -torch.inf)
    if is_traced() or scores.shape[1] > most:
        scores = scores.topk(at_most(scores.shape[1], most), dim=1, sorted=False).values
    return scores.logsumexp(1) - mask.sum(1, keepdim=True).clamp(max=most).float().log()


def first(vectors: Tensor, mask: Tensor) -> Tensor:
    return vectors[:, 0]


def last(vectors: Tensor, mask: Tensor) -> Tensor:
    return vectors[torch.arange(mask.shape[0], device=mask.device), mask.sum(1) - 1]


POOLS: dict[str, Masked] = {"max": masked_max, "mean": masked_mean, "first": first, "last": last}


class Attentive(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)
        self.query = nn.Linear(width, 1, bias=False)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        weights = self.query(self.project(vectors)).tanh().masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return (weights * vectors).sum(1)


class VectorPooler(nn.Module):
    """The HAT paper's: one vector for the document, tanh(dense(pool(segments))), which the head scores."""

    def __init__(self, width: int, pool: Masked) -> None:
        super().__init__()
        self.features = width
        self.pool = pool
        self.dense = nn.Linear(width, width)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, vectors: Tensor, mask: Tensor, head: Head) -> Tensor:
        return head(self.dropout(self.dense(self.pool(vectors, mask)).tanh()))


class MatchPooler(nn.Module):
    """For a hypothesis or an option, which comes last: it is compared with the segments that are most like it.

    The paper's last pooling leaves that to the D blocks, which would first have to be pre-trained for it.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = width + 2
        self.dense = nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, vectors: Tensor, mask: Tensor, head: Head) -> Tensor:
        query, others = last(vectors, mask), F.pad(mask[:, 1:], (0, 1))
        likeness = _SHARPNESS * F.cosine_similarity(vectors, query[:, None], dim=-1)[..., None]
        found = (likeness.masked_fill(~others[..., None], -torch.inf).softmax(1) * vectors).sum(1)
        compared = self.dense(self.dropout(torch.cat([query, found, query * found, (query - found).abs()], dim=-1)))
        closest = [_SHARPNESS * pool(likeness, others) / 2 for pool in (masked_max, masked_mean)]
        return head(torch.cat([self.dropout(F.gelu(compared)), *closest], dim=-1))


class EvidencePooler(nn.Module, ABC):
    """The head scores every segment, and each label takes a soft maximum of its own scores.

    So one label can rest on the first page and another on the fortieth. `most_segments` is the length of the
    longest training document, so that boilerplate beyond anything seen in training cannot wash a cue out.
    """

    most_segments: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("most_segments", torch.tensor(2**31))
        self.features = features
        self.dropout = nn.Dropout(DROPOUT)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """That number stays on the CPU when the rest moves, or each use of it would wait for the GPU."""
        most_segments = self.most_segments
        super()._apply(fn, recurse)
        self.most_segments = most_segments
        return self

    def forward(self, vectors: Tensor, mask: Tensor, head: Head) -> Tensor:
        return soft_maximum(head(torch.cat(self.seen(vectors, mask), dim=-1)), mask, int(self.most_segments))

    @abstractmethod
    def seen(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        """What the head sees of each segment, in parts that are each [documents, segments, some features]."""


class PerLabelPooler(EvidencePooler):
    """Beside each segment, the head sees a summary: a `pool` of all of them, and the opening, where titles stand."""

    def __init__(self, width: int, pool: Masked = masked_mean) -> None:
        super().__init__(features=3 * width)
        self.pool = pool
        self.segment = nn.Linear(width, width)
        self.summary = nn.Linear(2 * width, width)

    def seen(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        # The mean of many segments varies less than one does, so the opening is halved to match it.
        whole = torch.cat([self.pool(vectors, mask), first(vectors, mask) / 2], dim=-1)
        summary = self._hidden(self.summary, self.dropout(whole))[:, None].expand_as(vectors)
        vectors = self.dropout(vectors)
        return [vectors, self._hidden(self.segment, vectors), summary]

    def _hidden(self, layer: nn.Linear, inputs: Tensor) -> Tensor:
        return self.dropout(F.gelu(layer(inputs)))


class PosteriorPooler(nn.Module):
    """RoBERT's baselines: the mean of the segments' probabilities, or their majority vote, as logits.

    A vote's ties go to the higher mean. With one segment, the mean leaves the head's scores as they are.
    """

    def __init__(self, width: int, multi_label: bool, vote: bool = False) -> None:
        super().__init__()
        self.features, self.multi_label, self.vote = width, multi_label, vote
        self.dropout = nn.Dropout(DROPOUT / 2)

    def forward(self, vectors: Tensor, mask: Tensor, head: Head) -> Tensor:
        scores = head(self.dropout(vectors))
        if not self.multi_label:
            return self._log_share(scores.log_softmax(-1), scores == scores.amax(-1, keepdim=True), mask)
        chosen, passed_over = (self._log_share(-F.softplus(-side), side > 0, mask) for side in (scores, -scores))
        return chosen - passed_over

    def _log_share(self, log_probabilities: Tensor, votes: Tensor, mask: Tensor) -> Tensor:
        mean = soft_maximum(log_probabilities, mask, most=mask.shape[1])
        if not self.vote or self.training:  # no gradient passes through a vote
            return mean
        counted = torch.stack([(votes & mask[..., None]).sum(1).to(mean.dtype).log(), mean]).logsumexp(0)
        return counted - mask.sum(1, keepdim=True).to(mean.dtype).log1p()
