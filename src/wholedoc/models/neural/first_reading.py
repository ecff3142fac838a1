"""The first pass over the data: it gathers segment vectors, measures the speed, and keeps to a time budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Floats, Ints, filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, duration, log, progress
from wholedoc.core.team import current_team
from wholedoc.data.splits import every_label_first
from wholedoc.models.neural.cached import VectorCache, fingerprint
from wholedoc.models.neural.model import NeuralModel
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segmenter, Segments, evenly_spaced
from wholedoc.training.budget import fair_share
from wholedoc.training.objectives import Examples
from wholedoc.training.reading import read, segmented

# Shares of the time that is left when each starts.
_FOR_VALIDATION = 0.25
_FOR_TRAINING = 0.97

_BATCHES_ON_A_GPU = 8  # between looks at the clock, so that each is prepared while the last is read
_TRIAL_CHARACTERS = 6000
_FASTEST = 1e15  # which stands for a speed that was never measured
_FEWEST_CHARACTERS = 1000  # of a document: with less time than that, fewer documents are read


@dataclass
class Reading:
    """The documents of a corpus that there was time for, and what the encoder made of them."""

    corpus: Corpus
    rows: list[int] = field(default_factory=list)
    vectors: list[Tensor] = field(default_factory=list)  # of the segments that were read, in fp16 on the CPU
    most_segments: int = 0  # in one document, read or not
    characters: float = 0  # that were read

    @cached_property
    def lengths(self) -> Ints:
        return np.array([max(document.size, 1) for document in self.corpus.documents], dtype=int)

    @property
    def share_read(self) -> float:
        return float(self.characters / self.lengths.sum()) if len(self.corpus) else 1

    @property
    def as_vectors(self) -> Examples[Tensor]:
        return Examples(self.vectors, self._covered.targets, self._covered.answers)

    def as_tokens(self, segmenter: Segmenter) -> Examples[Segments]:
        return Examples(segmenter(self._covered.documents), self._covered.targets, self._covered.answers)

    @property
    def _covered(self) -> Corpus:
        return self.corpus.select(np.array(self.rows, dtype=int))

    def add(self, row: int, vectors: Tensor, segments: int, share: float) -> None:
        self.rows.append(row)
        self.vectors.append(vectors)
        self.most_segments = max(self.most_segments, segments)
        self.characters += self.lengths[row] * share


class _Sample(NamedTuple):
    vectors: Floats  # as an array, which passes between processes many times faster than a tensor does
    read: int  # segments
    total: int


class Reader:
    def __init__(
        self, model: NeuralModel, encoder: Encoder, rng: np.random.Generator, cache: VectorCache | None = None
    ) -> None:
        self.segmenter, self.runtime = model.reader, model.runtime
        self.encoder, self.rng, self.cache = encoder, rng, cache
        self.speed = math.inf  # characters a second

    @classmethod
    def caching(cls, model: NeuralModel, rng: np.random.Generator) -> Self:
        """For the model's encoder as it is now. Only a transformer's vectors are cached."""
        encoder, cache = model.network.encoder, None
        if isinstance(encoder, TransformerEncoder):
            cache = VectorCache(fingerprint(encoder, model.runtime, model.reader), encoder.width)
        return cls(model, model.frozen(), rng, cache)

    def measure_speed(self, documents: Sequence[Document]) -> None:
        text = " ".join(document.text[:_TRIAL_CHARACTERS] for document in documents[:100])[:_TRIAL_CHARACTERS]
        for _ in range(2):  # the first call also builds kernels
            clock = Deadline()
            read(self.encoder, self.segmenter([Document(text)]), self.runtime)[0].cpu()
            self.speed = current_team().size * len(text) / clock.elapsed

    def read_within(self, deadline: Deadline, train: Corpus, valid: Corpus) -> tuple[Reading, Reading]:
        """Short of time, it samples the segments of long training documents, which costs a model far less than
        losing documents does. Not so in the other tasks, where one segment may be the answer."""
        clock = Deadline()
        if deadline.left < math.inf and not len(valid):
            self.measure_speed(train.documents)
        held_out = self.read_held_out(valid, deadline.left * _FOR_VALIDATION)
        taught = self._read("Reading", train, deadline.left * _FOR_TRAINING, whole=train.task != "document")
        log.info(f"Reading took {duration(clock.elapsed)}.")
        if taught.share_read < 1:
            log.warning(
                f"There was time to learn from {taught.share_read:.0%} of the training text, spread over "
                f"{len(taught.rows):,} of {len(train):,} documents; reading all of it takes "
                f"{duration(taught.lengths.sum() / self.speed)}. Prediction always reads everything."
            )
        return taught, held_out

    def read_held_out(self, valid: Corpus, seconds: float) -> Reading:
        """Validation documents are read whole, as new ones will be, or not at all."""
        if seconds < math.inf and len(valid):
            self.measure_speed(valid.documents)
        held_out = self._read("Reading for validation", valid, seconds, whole=True)
        if held_out.share_read < 1:
            log.warning(f"There was time to validate on {len(held_out.rows):,} of {len(valid):,} held-out documents.")
        return held_out

    def read_unlabelled(self, corpus: Corpus, seconds: float) -> Reading:
        reading = self._read("Reading unlabelled documents", corpus, seconds, whole=False)
        if reading.share_read < 1:
            log.warning(
                f"There was time for {reading.share_read:.0%} of the unlabelled text, spread over "
                f"{len(reading.rows):,} of {len(corpus):,} documents."
            )
        return reading

    def _read(self, task: str, corpus: Corpus, seconds: float, whole: bool) -> Reading:
        """What is cached, then the rest in random order, sharing out the time that is left afresh before each batch."""
        deadline, reading = Deadline(seconds), Reading(corpus)
        order = self.rng.permutation(len(corpus)) if whole else every_label_first(corpus, self.rng)
        cached = self.cache.get(corpus.documents) if self.cache else {}
        if cached:
            log.info(f"The vectors of {len(cached):,} of {len(corpus):,} documents are in the cache.")
        self._add(reading, free := _as_planned(f"{task}: cached", [*cached], len(corpus)), math.inf, cached)
        clock, waiting, recalled = Deadline(), order[~np.isin(order, free)], reading.characters
        with progress(task) as advance:
            while len(waiting):
                size, share = self._portion(reading.lengths[waiting], deadline.left, whole, first=not reading.rows)
                if not (size := by_clock(f"{task}: documents", size)):
                    break
                share = by_clock(f"{task}: characters of each", share)
                rows, waiting = waiting[:size], waiting[size:]
                self._add(reading, (rows[reading.lengths[rows] <= share] if whole else rows).tolist(), share, cached)
                if done := reading.characters - recalled:
                    self.speed = done / clock.elapsed
                    advance(max(done / (done + np.minimum(reading.lengths[waiting], share).sum()), deadline.used))
        self.speed = by_clock(f"{task}: speed", min(max(self.speed, 1), _FASTEST))  # not that of repeating it
        # In the same order whatever was cached, so that the cache does not change the model.
        places = np.argsort(np.argsort(order)[reading.rows])
        reading.rows, reading.vectors = [reading.rows[n] for n in places], [reading.vectors[n] for n in places]
        return reading

    def _portion(self, lengths: Ints, seconds: float, whole: bool, first: bool) -> tuple[int, float]:
        """How many documents to take now, and the most characters of each. With `whole`, a longer one is skipped."""
        if not seconds and not first:
            return 0, 0
        affordable = self.speed * seconds if seconds else 0
        fewest = lengths.min() * first if whole else _FEWEST_CHARACTERS
        share = min(max(affordable if whole else fair_share(lengths, affordable), fewest), lengths.max().item())
        costs = np.where(lengths > share, 0 if whole else share, lengths)
        batches = current_team().size * (1 if self.runtime.device.type == "cpu" else _BATCHES_ON_A_GPU)
        return next(filled(costs, min(batches * self.runtime.batch_characters, affordable))).stop, share

    def _add(self, reading: Reading, rows: list[int], share: float, cached: dict[int, Tensor]) -> None:
        """The processes of a team each take some, and all end with every document's vectors."""

        def sampled(own: slice) -> list[_Sample]:
            return self._sampled(reading, rows[own], share, cached)

        samples = chain.from_iterable(current_team().shared(sampled, np.minimum(reading.lengths[rows], share).tolist()))
        for row, (vectors, count, total) in zip(rows, samples, strict=True):
            reading.add(row, torch.from_numpy(vectors), total, count / total)

    def _sampled(self, reading: Reading, rows: list[int], share: float, cached: dict[int, Tensor]) -> list[_Sample]:
        """A cached document is sampled like any other: a plan may be repeated with more in the cache."""

        def affordable(row: int, total: int) -> int:
            return min(max(round(total * min(share / reading.lengths[row], 1)), 2), total)

        documents, unread = reading.corpus.documents, [row for row in rows if row not in cached]
        totals = {row: len(cached[row]) for row in rows if row in cached}
        matrices: list[Tensor] = []
        for part, segments in segmented(self.segmenter, [documents[row] for row in unread], self.runtime):
            totals |= zip(unread[part], map(len, segments), strict=True)
            samples = map(
                Segments.evenly_spaced, segments, (affordable(row, totals[row]) for row in unread[part]), strict=True
            )
            matrices += _in_memory(read(self.encoder, [*samples], self.runtime))
        fresh, counts = dict(zip(unread, matrices, strict=True)), {row: affordable(row, totals[row]) for row in rows}
        if self.cache:
            complete = [row for row in unread if counts[row] == totals[row]]
            self.cache.put([documents[row] for row in complete], [fresh[row] for row in complete])
        vectors = (fresh[row] if row in fresh else _recalled(cached[row], counts[row], documents[row]) for row in rows)
        return [_Sample(each.numpy(), counts[row], totals[row]) for row, each in zip(rows, vectors, strict=True)]


def _in_memory(matrices: Sequence[Tensor]) -> list[Tensor]:
    """In fp16 on the CPU, by one copy."""
    flat = torch.cat([matrix.flatten() for matrix in matrices]).half().cpu().split([m.numel() for m in matrices])
    return [part.view(matrix.shape) for part, matrix in zip(flat, matrices, strict=True)]


def _recalled(vectors: Tensor, count: int, document: Document) -> Tensor:
    if document.options:
        return vectors.unflatten(0, (len(document.options), -1))
    return vectors if count == len(vectors) else vectors[evenly_spaced(count, len(vectors))]


def _as_planned(name: str, rows: list[int], among: int) -> list[int]:
    """Those rows, or the ones that a plan has in their place. All of them are noted as just their count."""
    if (count := by_clock(name, len(rows))) == among:
        return [*range(among)]
    return [by_clock(name, row) for row in (rows + [0] * count)[:count]]  # a plan overrides any such zeros
