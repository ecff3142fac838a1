"""The first pass over the data: it gathers segment vectors, measures the speed, and keeps to a time budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor

from wholedoc.core.arrays import Ints, filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.progress import Deadline, duration, log, progress
from wholedoc.models.neural.cached import VectorCache, fingerprint
from wholedoc.models.neural.model import NeuralModel
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.objectives import Examples
from wholedoc.training.plan import fair_share
from wholedoc.training.reading import read

# Shares of the time that is left when each starts.
_FOR_VALIDATION = 0.22
_FOR_TRAINING = 0.84

_TRIAL_CHARACTERS = 6000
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
            self.speed = len(text) / clock.elapsed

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
        """In random order, sharing out the time that is left afresh before each batch."""
        clock, reading = Deadline(seconds), Reading(corpus)
        order = self.rng.permutation(len(corpus)) if whole else every_label_first(corpus, self.rng)
        waiting = self._recall(reading, order)
        recalled = reading.characters
        with progress(task) as advance:
            while len(waiting) and (clock.left or not reading.rows):
                affordable, lengths = self.speed * clock.left, reading.lengths[waiting]
                if whole and lengths[0] > max(affordable, 0 if reading.rows else lengths.min()):
                    waiting = waiting[1:]
                    continue
                share = math.inf if whole else max(fair_share(lengths, affordable), _FEWEST_CHARACTERS)
                costs = np.minimum(lengths, share)
                size = next(filled(costs, min(self.runtime.batch_characters, affordable))).stop
                self._add(reading, waiting[:size].tolist(), share)
                done = reading.characters - recalled
                waiting, self.speed = waiting[size:], done / clock.elapsed
                advance(max(done / (done + costs[size:].sum()), clock.used))
        # In the same order whatever was cached, so that the cache does not change the model.
        places = np.argsort(np.argsort(order)[reading.rows])
        reading.rows, reading.vectors = [reading.rows[n] for n in places], [reading.vectors[n] for n in places]
        return reading

    def _recall(self, reading: Reading, rows: Ints) -> Ints:
        """Takes what the cache has, and gives the other rows."""
        found = self.cache.get(reading.corpus.documents) if self.cache else {}
        for row, vectors in found.items():
            options = len(reading.corpus.documents[row].options)
            reading.add(row, vectors.unflatten(0, (options, -1)) if options else vectors, len(vectors), share=1)
        if found:
            log.info(f"The vectors of {len(found):,} of {len(rows):,} documents are in the cache.")
        return rows[~np.isin(rows, [*found])]

    def _add(self, reading: Reading, rows: list[int], share: float) -> None:
        documents = [reading.corpus.documents[row] for row in rows]
        segments = self.segmenter(documents)
        counts = (
            max(round(len(whole) * min(share / n, 1)), 2)
            for whole, n in zip(segments, reading.lengths[rows], strict=True)
        )
        samples = [whole.evenly_spaced(count) for whole, count in zip(segments, counts, strict=True)]
        vectors = [matrix.half().cpu() for matrix in read(self.encoder, samples, self.runtime)]
        for row, matrix, whole, sample in zip(rows, vectors, segments, samples, strict=True):
            reading.add(row, matrix, len(whole), len(sample.ids) / len(whole.ids))
        if self.cache:
            complete = [n for n in range(len(rows)) if len(samples[n]) == len(segments[n])]
            self.cache.put([documents[n] for n in complete], [vectors[n] for n in complete])


def every_label_first(corpus: Corpus, rng: np.random.Generator) -> Ints:
    """A shuffle that starts with an example of each label, so that the clock cannot cut off a rare one."""
    order = rng.permutation(len(corpus))
    places, labels = corpus.document_targets[order].nonzero()
    early = np.isin(np.arange(len(order)), places[np.unique(labels, return_index=True)[1]])
    return np.concatenate([order[early], order[~early]])
