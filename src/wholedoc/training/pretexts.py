"""What an encoder learns from text alone, for the training loop (Chalkidis et al. 2022, arXiv:2210.05529)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.core.arrays import Ints, filled
from wholedoc.core.team import current_team
from wholedoc.metrics.decisions import Validation
from wholedoc.nn.batch import Batch, shaped
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.text.segments import Segments
from wholedoc.training.reading import read_at_once
from wholedoc.training.runtime import Runtime

CANDIDATES = 5

_CHOSEN, _MASKED, _RANDOM = 0.15, 0.8, 0.1  # of the tokens; of those; of those. The rest of them are kept


class Pool(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> Segments: ...


class Attempt(NamedTuple):
    losses: Tensor  # one for each thing that was predicted
    right: Tensor  # whether each was; a tie counts as a guess among the tied would


@dataclass(frozen=True)
class Pretext(ABC):
    encoder: TransformerEncoder
    head: nn.Module
    runtime: Runtime
    train: Pool
    valid: Sequence[Segments]
    blank: Segments  # a segment of the mask token alone, between its special ones
    gradient_tokens: int
    rng: np.random.Generator
    seen: list[int] = field(default_factory=list)  # tokens in each step

    accuracy_of: ClassVar[str]
    fewest_segments: ClassVar[int] = 2  # in an example
    passes: ClassVar[int] = 1

    def __len__(self) -> int:
        return len(self.train)

    def losses(self, rows: Ints) -> Iterator[Tensor]:
        self.head.train()
        examples = [self.train[row] for row in rows]
        tokens = sum(sizes := [len(example.ids) for example in examples])
        for part in self._parts([examples[place] for place in current_team().own(sizes)]):
            share = sum(len(example.ids) for example in part) / tokens
            yield share * self._attempt(part, self.train, self.rng).losses.mean()
        self.seen.append(tokens)

    @torch.no_grad()
    def validate(self) -> Validation:
        self.head.eval()
        attempts = self.runtime.retrying(self._held_out_attempts)
        loss, accuracy = (torch.cat(parts).float().mean().item() for parts in zip(*attempts, strict=True))
        return Validation(np.zeros((0, 0)), accuracy, loss, constant=False)

    def _held_out_attempts(self) -> list[Attempt]:
        rng = np.random.default_rng(0)  # the same puzzles every time
        return [self._attempt(part, self.valid, rng) for part in self._parts(self.valid)]

    def _parts(self, examples: Sequence[Segments]) -> Iterator[Sequence[Segments]]:
        sizes = [self.passes * len(example.ids) for example in examples]
        return (examples[part] for part in filled(sizes, self.runtime.fitting(self.gradient_tokens)))

    def _scores(self, puzzles: Sequence[Segments]) -> Tensor:
        """Where the head is a network on this encoder."""
        return self.head(shaped(read_at_once(self.encoder, puzzles, self.runtime), puzzles), self.runtime.packing)

    @abstractmethod
    def _attempt(self, examples: Sequence[Segments], others: Pool, rng: np.random.Generator) -> Attempt: ...


class MaskedLm(Pretext):
    accuracy_of = "hidden tokens restored"
    fewest_segments = 1

    def _attempt(self, examples: Sequence[Segments], others: Pool, rng: np.random.Generator) -> Attempt:
        batch = Batch.of(examples, self.runtime.packing)
        ids = np.concatenate([example.ids for example in examples], dtype=np.int64)
        arrays = self.hide(ids, np.cumsum(batch.segments.lengths), rng)
        hidden, chosen = map(batch.packing.put, arrays)
        with self.runtime.autocast():
            logits = self.head(self.encoder.tokens(replace(batch, ids=hidden))[chosen], self.encoder.words).float()
        return Attempt(
            F.cross_entropy(logits, batch.ids[chosen], reduction="none"), logits.argmax(1) == batch.ids[chosen]
        )

    def hide(self, ids: Ints, ends: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The tokens as the encoder sees them, and the places to restore. `ends` are those of the segments."""
        special = np.concatenate([[0], ends[:-1], ends - 1 if len(self.blank.ids) > 2 else ends[:0]])
        ordinary = np.setdiff1d(np.arange(len(ids)), special)
        chosen = rng.permutation(ordinary)[: max(round(_CHOSEN * len(ordinary)), 1)]
        luck, hidden = rng.random(len(chosen)), ids.copy()
        random = rng.integers(self.encoder.config.vocabulary, size=len(chosen))
        hidden[chosen] = np.select([luck < _MASKED, luck < _MASKED + _RANDOM], [self.blank.ids[1], random], ids[chosen])
        return hidden, chosen


class SegmentOrder(Pretext):
    """Each shuffled segment's place is regressed on a scale of -1 to 1, whatever the length of the example."""

    accuracy_of = "pairs of segments put in order, where chance is 50%"

    def _attempt(self, examples: Sequence[Segments], others: Pool, rng: np.random.Generator) -> Attempt:
        orders = [rng.permutation(len(example)) for example in examples]
        apart = (example.apart() for example in examples)
        shuffled = [Segments.joined([each[n] for n in order]) for each, order in zip(apart, orders, strict=True)]
        guesses, losses, right = self._scores(shuffled)[:, 0].split([*map(len, orders)]), [], []
        for guess, order in zip(guesses, orders, strict=True):
            places = guess.new_tensor(np.linspace(-1, 1, len(order))[order])
            losses.append((guess - places).square())
            right.append((1 + (guess - guess[:, None]).sign()[places[:, None] < places]) / 2)
        return Attempt(torch.cat(losses), torch.cat(right))


class MaskedSegment(Pretext):
    """The blank is the same whatever it hides, and the wrong candidates are segments too, so form tells nothing."""

    accuracy_of = f"missing segments found, where chance is {1 / CANDIDATES:.0%}"
    passes = CANDIDATES

    def _attempt(self, examples: Sequence[Segments], others: Pool, rng: np.random.Generator) -> Attempt:
        logits = self._scores([self.puzzle(example, others, rng) for example in examples])[:, :CANDIDATES]
        best = logits == logits.amax(1, keepdim=True)
        return Attempt(-logits.log_softmax(1)[:, 0], best[:, 0] / best.sum(1))

    def puzzle(self, example: Segments, others: Pool, rng: np.random.Generator) -> Segments:
        """The right candidate is the first, which no pass can know."""
        segments, place = example.apart(), int(rng.integers(len(example)))
        rows = rng.choice(len(others), CANDIDATES, replace=len(others) < CANDIDATES)
        elsewhere = (others[row] for row in rows.tolist())
        sources = sorted(elsewhere, key=lambda other: np.array_equal(other.ids, example.ids))[: CANDIDATES - 1]
        candidates = [segments[place], *(source.select(rng.integers(len(source), size=1)) for source in sources)]
        segments[place] = self.blank
        return Segments.joined(segments).asked(None, candidates)
