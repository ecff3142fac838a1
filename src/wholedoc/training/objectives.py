"""Classification, for the training loop: from cached segment vectors, or from tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import Ints, filled, runs
from wholedoc.core.spec import Metric
from wholedoc.metrics.decisions import Validation
from wholedoc.nn.batch import shaped
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import Head
from wholedoc.text.segments import Segments
from wholedoc.training.losses import LossFunction
from wholedoc.training.reading import read, read_at_once, read_end_to_end
from wholedoc.training.runtime import Runtime

Input = TypeVar("Input")

_SEGMENTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Examples(Generic[Input]):
    inputs: Sequence[Input]
    targets: sparse.csr_array  # [answers, labels]
    answers: Ints | None = None  # the rows of `targets` for each input, if not one

    def __len__(self) -> int:
        return len(self.inputs)

    def first(self, count: int) -> "Examples[Input]":
        return Examples(self.inputs[:count], self.targets[:count])

    def targets_of(self, rows: Ints) -> sparse.csr_array:
        return self.targets[rows if self.answers is None else runs(self.answers, rows)]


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
        targets = torch.from_numpy(self.train.targets_of(rows).toarray()).to(self.task.runtime.device, torch.float32)
        done = 0
        for scores in self._scored([self.train.inputs[row] for row in rows]):
            yield self.task.loss(scores, targets[done : (done := done + len(scores))]) / len(targets)

    @torch.no_grad()
    def validate(self) -> Validation:
        head = self.task.network.eval().fixed_head()
        scores = torch.cat(self.task.runtime.retrying(lambda: [*self._scored(self.valid.inputs, head)])).cpu().numpy()
        return Validation.of(scores, self.valid.targets.toarray(), self.task.multi_label, self.task.metric)

    def _scored(self, inputs: Sequence[Input], head: Head | None = None) -> Iterator[Tensor]:
        labels = self.train.targets.shape[1]  # a choice has columns to spare
        for part in self._parts(inputs):
            yield self.task.network(self._vectors(inputs[part]), self.task.runtime.packing, head)[:, :labels]

    @abstractmethod
    def _parts(self, inputs: Sequence[Input]) -> Iterator[slice]:
        """Runs of inputs that each fit in memory."""

    @abstractmethod
    def _vectors(self, inputs: Sequence[Input]) -> Sequence[Tensor]:
        """Each input's segment vectors, as `encoder.read` gives them."""


class FromVectors(Classification[Tensor]):
    def _parts(self, inputs: Sequence[Tensor]) -> Iterator[slice]:
        return filled([vectors.shape[:-1].numel() for vectors in inputs], self.task.runtime.fitting(_SEGMENTS_AT_ONCE))

    def _vectors(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs


@dataclass(frozen=True)
class FromTokens(Classification[Segments]):
    gradient_tokens: int  # the most that one backward pass has memory for
    rng: np.random.Generator

    @property
    def _at_once(self) -> int:
        return self.task.runtime.fitting(self.gradient_tokens)

    def _parts(self, inputs: Sequence[Segments]) -> Iterator[slice]:
        budget = self._at_once if self.task.network.training else self.task.runtime.batch_tokens
        return filled([len(document.ids) for document in inputs], budget)

    def _vectors(self, inputs: Sequence[Segments]) -> Sequence[Tensor]:
        encoder, runtime = self.task.network.encoder, self.task.runtime
        if not self.task.network.training:
            return read(encoder, inputs, runtime)
        if len(inputs[0].ids) <= self._at_once:
            return shaped(read_at_once(encoder, inputs, runtime), inputs)
        # It came alone. The whole of it is read, and gradients reach the encoder through a sample.
        vectors, rows = read_end_to_end(encoder, inputs, runtime), inputs[0].sample(self._at_once, self.rng)
        sample = read_at_once(encoder, [inputs[0].select(rows)], runtime)
        return shaped(vectors.index_add(0, torch.from_numpy(rows).to(runtime.device), sample - sample.detach()), inputs)
