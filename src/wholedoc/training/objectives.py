"""Classification, for the training loop: from cached segment vectors, or from tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import Ints
from wholedoc.core.spec import Metric
from wholedoc.metrics.decisions import Validation
from wholedoc.nn.batch import Batch, filled
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import Head
from wholedoc.text.segments import Segments
from wholedoc.training.losses import LossFunction
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime

Input = TypeVar("Input")

_SEGMENTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Examples(Generic[Input]):
    inputs: Sequence[Input]
    targets: sparse.csr_array  # [inputs, labels]

    def __len__(self) -> int:
        return len(self.inputs)

    def first(self, count: int) -> "Examples[Input]":
        return Examples(self.inputs[:count], self.targets[:count])


@dataclass(frozen=True)
class Task:
    network: Network
    runtime: Runtime
    multi_label: bool
    metric: Metric
    loss: LossFunction


@dataclass(frozen=True)
class Classification(ABC, Generic[Input]):
    task: Task
    train: Examples[Input]
    valid: Examples[Input]

    def __len__(self) -> int:
        return len(self.train)

    def losses(self, rows: Ints) -> Iterator[Tensor]:
        self.task.network.train()
        targets = torch.from_numpy(self.train.targets[rows].toarray()).to(self.task.runtime.device, torch.float32)
        for part, scores in self._scored([self.train.inputs[row] for row in rows]):
            yield self.task.loss(scores, targets[part]) / len(rows)

    @torch.no_grad()
    def validate(self) -> Validation:
        head = self.task.network.eval().fixed_head()
        scores = torch.cat([scores for _, scores in self._scored(self.valid.inputs, head)]).cpu().numpy()
        return Validation.of(scores, self.valid.targets.toarray(), self.task.multi_label, self.task.metric)

    def _scored(self, inputs: Sequence[Input], head: Head | None = None) -> Iterator[tuple[slice, Tensor]]:
        for part in self._parts(inputs):
            yield part, self.task.network(self._vectors(inputs[part]), self.task.runtime.packing, head)

    @abstractmethod
    def _parts(self, inputs: Sequence[Input]) -> Iterator[slice]:
        """Runs of inputs that each fit in memory."""

    @abstractmethod
    def _vectors(self, inputs: Sequence[Input]) -> Sequence[Tensor]:
        """Each input's segment vectors, as `encoder.read` gives them."""


class FromVectors(Classification[Tensor]):
    def _parts(self, inputs: Sequence[Tensor]) -> Iterator[slice]:
        return filled([len(vectors) for vectors in inputs], _SEGMENTS_AT_ONCE)

    def _vectors(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs


@dataclass(frozen=True)
class FromTokens(Classification[Segments]):
    gradient_tokens: int  # the most that one backward pass has memory for
    rng: np.random.Generator

    def _parts(self, inputs: Sequence[Segments]) -> Iterator[slice]:
        budget = self.gradient_tokens if self.task.network.training else self.task.runtime.batch_tokens
        return filled([len(document.ids) for document in inputs], budget)

    def _vectors(self, inputs: Sequence[Segments]) -> Sequence[Tensor]:
        if not self.task.network.training:
            return read(self.task.network.encoder, inputs, self.task.runtime)
        if len(inputs[0].ids) > self.gradient_tokens:  # and so it came alone
            return [self._with_sampled_gradients(inputs[0])]
        return self._with_gradients(inputs).split([len(document) for document in inputs])

    def _with_gradients(self, documents: Sequence[Segments]) -> Tensor:
        with self.task.runtime.autocast():
            return self.task.network.encoder.read(Batch.of(documents, self.task.runtime.packing))

    def _with_sampled_gradients(self, document: Segments) -> Tensor:
        """The vectors of the whole document, through a sample of which gradients reach the encoder."""
        (vectors,) = read(self.task.network.encoder, [document], self.task.runtime)
        size = max(self.gradient_tokens // int(document.lengths.max()), 1)
        rows = np.sort(self.rng.choice(len(document), size, replace=False))
        sample = self._with_gradients([document.select(rows)])
        return vectors.index_add(0, torch.from_numpy(rows).to(vectors.device), sample - sample.detach())
