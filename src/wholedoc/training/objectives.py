"""Classification, for the training loop: from cached segment vectors, or from tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import Floats, Ints, filled, runs
from wholedoc.core.spec import Metric
from wholedoc.core.team import current_team
from wholedoc.metrics.decisions import Validation
from wholedoc.nn.batch import shaped
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import Head
from wholedoc.text.segments import Segments
from wholedoc.training.losses import LossFunction
from wholedoc.training.reading import read, read_at_once, read_end_to_end
from wholedoc.training.runtime import Runtime

_SEGMENTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Examples[Input]:
    inputs: Sequence[Input]
    targets: sparse.csr_array  # [answers, labels]
    answers: Ints | None = None  # the rows of `targets` for each input, if not one

    def __len__(self) -> int:
        return len(self.inputs)

    def first(self, count: int) -> Examples[Input]:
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
class Classification[Input](ABC):
    task: Task
    train: Examples[Input]
    valid: Examples[Input]

    def __len__(self) -> int:
        return len(self.train)

    def losses(self, rows: Ints) -> Iterator[Tensor]:
        self.task.network.train()
        own = rows[current_team().own([self._size(self.train.inputs[row]) for row in rows])]
        targets = self.task.runtime.packing.put(self.train.targets_of(own).toarray()).float()
        done, answers = 0, len(rows) if self.train.answers is None else int(self.train.answers[rows].sum())
        for scores in self._scored([self.train.inputs[row] for row in own]):
            yield self.task.loss(scores, targets[done : (done := done + len(scores))]) / answers

    @torch.no_grad()
    def validate(self) -> Validation:
        head, inputs = self.task.network.eval().fixed_head(), self.valid.inputs

        def scores_of(share: slice) -> Floats:
            return torch.cat(self.task.runtime.retrying(lambda: [*self._scored(inputs[share], head)])).cpu().numpy()

        scores = np.concatenate(current_team().shared(scores_of, [*map(self._size, inputs)]))
        return Validation.of(scores, self.valid.targets.toarray(), self.task.multi_label, self.task.metric)

    def _scored(self, inputs: Sequence[Input], head: Head | None = None) -> Iterator[Tensor]:
        labels = self.train.targets.shape[1]  # a choice has columns to spare
        for part in filled([*map(self._size, inputs)], self._at_once):
            yield self.task.network(self._vectors(inputs[part]), self.task.runtime.packing, head)[:, :labels]

    @abstractmethod
    def _size(self, given: Input) -> int:
        """A measure of its work and its memory."""

    @property
    @abstractmethod
    def _at_once(self) -> int:
        """How much of that fits."""

    @abstractmethod
    def _vectors(self, inputs: Sequence[Input]) -> Sequence[Tensor]:
        """Each input's segment vectors, as `encoder.read` gives them."""


class FromVectors(Classification[Tensor]):
    def _size(self, given: Tensor) -> int:
        return given.shape[:-1].numel()

    @property
    def _at_once(self) -> int:
        return self.task.runtime.fitting(_SEGMENTS_AT_ONCE)

    def _vectors(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs


@dataclass(frozen=True)
class FromTokens(Classification[Segments]):
    gradient_tokens: int  # the most that one backward pass has memory for
    rng: np.random.Generator
    recomputed_tokens: int = 0  # the same, if each block's activations are made again when they are needed

    def _size(self, given: Segments) -> int:
        return len(given.ids)

    @property
    def _at_once(self) -> int:
        runtime = self.task.runtime
        return runtime.fitting(self.gradient_tokens) if self.task.network.training else runtime.batch_tokens

    def _vectors(self, inputs: Sequence[Segments]) -> Sequence[Tensor]:
        encoder, runtime = self.task.network.encoder, self.task.runtime
        if not self.task.network.training:
            return read(encoder, inputs, runtime)
        if (tokens := len(inputs[0].ids)) <= max(self._at_once, runtime.fitting(self.recomputed_tokens)):
            return shaped(read_at_once(encoder, inputs, runtime, recomputing=tokens > self._at_once), inputs)
        # It came alone. The whole of it is read, and gradients reach the encoder through a sample.
        vectors, rows = read_end_to_end(encoder, inputs, runtime), inputs[0].sample(self._at_once, self.rng)
        sample = read_at_once(encoder, [inputs[0].select(rows)], runtime)
        return shaped(vectors.index_add(0, runtime.packing.put(rows), sample - sample.detach()), inputs)
