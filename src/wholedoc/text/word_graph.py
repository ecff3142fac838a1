"""The word nodes of a corpus graph, and their edges: to documents by TF-IDF, and to each other by PMI."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints
from wholedoc.text.ngrams import terms

MOST_WORDS = 30_000
WINDOW = 20  # words, as in TextGCN (Yao, Mao and Luo 2019)
PRUNED_TO = 16  # edges from each document

_WINDOWS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Sequences:
    """Some texts as word numbers, end to end."""

    numbers: Ints
    lengths: Ints  # [texts]

    @classmethod
    def of(cls, texts: Iterable[Iterable[int]]) -> Self:
        rows = [np.fromiter(text, np.int32) for text in texts]
        return cls(np.concatenate(rows), np.array([len(row) for row in rows]))

    @property
    def rows(self) -> Ints:
        """The text that each word is in."""
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    def renumbered(self, numbers: Ints) -> Sequences:
        """Without the words whose new number is negative."""
        kept = numbers[self.numbers] >= 0
        return Sequences(numbers[self.numbers[kept]], np.bincount(self.rows[kept], minlength=len(self.lengths)))

    def counts(self, words: int) -> sparse.csr_array:
        """[texts, words]"""
        ones = np.ones(len(self.numbers), np.float32)
        return sparse.csr_array((ones, (self.rows, self.numbers)), shape=(len(self.lengths), words))


@dataclass(frozen=True)
class WordNodes:
    words: list[str]  # in alphabetical order: in order of first appearance they would spell out the texts
    idf: Floats

    @classmethod
    def fit(cls, texts: Sequence[str]) -> tuple[Self, Sequences]:
        """A word that only one text has would join nothing, and one that all have would tell nothing apart."""
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        sequences = Sequences.of(map(numbers.__getitem__, terms(text)) for text in texts)
        found, frequency = list(numbers), np.bincount(sequences.counts(len(numbers)).indices, minlength=len(numbers))
        useful = np.flatnonzero((frequency > 1) & (frequency < len(texts)))
        kept = sorted(useful[np.argsort(-frequency[useful], kind="stable")[:MOST_WORDS]], key=found.__getitem__)
        places = np.full(len(found), -1, np.int32)
        places[kept] = np.arange(len(kept))
        idf = np.log(len(texts) / frequency[kept], dtype=np.float32)
        return cls([found[number] for number in kept], idf), sequences.renumbered(places)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def sequences(self, texts: Sequence[str]) -> Sequences:
        return Sequences.of([n for n in map(self._numbers.get, terms(text)) if n is not None] for text in texts)

    def edges(self, sequences: Sequences) -> sparse.csr_array:
        """[texts, words]"""
        edges = sequences.counts(len(self.words))
        edges.data = (1 + np.log(edges.data)) * self.idf[edges.indices]
        return edges


def pruned(edges: sparse.csr_array) -> sparse.csr_array:
    """Each row's strongest edges, without their weights."""
    rows = np.arange(edges.shape[0]).repeat(np.diff(edges.indptr))
    strongest = np.lexsort((-edges.data, rows))[np.arange(edges.nnz) - edges.indptr[rows] < PRUNED_TO]
    ones = np.ones(len(strongest), np.float32)
    return sparse.csr_array((ones, (rows[strongest], edges.indices[strongest])), shape=edges.shape)


def pmi_edges(sequences: Sequences, words: int) -> sparse.csr_array:
    """[words, words]: log(P(both) / (P(one) P(other))) over sliding windows, where that is positive."""
    together, windows = _windows_with_both(sequences, words)
    alone = together.diagonal()
    rows = np.arange(words, dtype=np.int32).repeat(np.diff(together.indptr))
    together.data = np.log(together.data * np.float32(windows) / (alone[rows] * alone[together.indices])).clip(min=0)
    together.data[rows == together.indices] = 0
    together.eliminate_zeros()
    return together


def _windows_with_both(sequences: Sequences, words: int) -> tuple[sparse.csr_array, int]:
    """How many windows have each pair of words, and how many there are. A short text is one window."""
    ends = np.cumsum(sequences.lengths).repeat(sequences.lengths)  # of each word's text
    places = np.arange(len(ends))
    starts = places[(places + WINDOW <= ends) | (np.diff(ends, prepend=0) > 0)]
    together = sparse.csr_array((words, words), dtype=np.float32)
    for first in range(0, len(starts), _WINDOWS_AT_ONCE):
        some = starts[first : first + _WINDOWS_AT_ONCE, None]
        members = sequences.numbers[np.minimum(some + np.arange(WINDOW), ends[some] - 1)]  # [windows, WINDOW]
        present = Sequences(members.ravel(), np.full(len(some), WINDOW)).counts(words).sign()
        together += present.T.tocsr() @ present
    return together, len(starts)
