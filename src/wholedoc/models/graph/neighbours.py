"""Edges from a document to the documents that are most like it, in words and in meaning."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.nn.graph import unit

NEIGHBOURS = 20
MOST_FOR_EXACT_SEARCH = 30_000  # documents: its time grows with their square

_TOPICS = 256
_DOCUMENTS_PER_TOPIC = 8  # with as many topics as documents, the keys would give back each one's words
_FADE = 0.03  # of similarity
_QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class Neighbours:
    """A document's key is its encoder vector, beside its TF-IDF reduced by latent semantic analysis."""

    topics: Tensor  # [words, topics]
    centre: Tensor  # [topics]: what all documents share
    keys: Tensor  # [documents, topics + width]

    @classmethod
    def fit(cls, word_edges: sparse.csr_array, vectors: Tensor, seed: int) -> tuple[Self, sparse.csr_array]:
        """With the edges among these documents, which go both ways."""
        topics = _topics(word_edges, seed)
        centre = unit(projected := _projected(word_edges, topics)).mean(0)
        found = cls(topics, centre, keys := _keys(projected, centre, vectors))
        count = min(found._count + 2, len(keys))
        similarities, others = (
            approximate(keys, count) if len(keys) > MOST_FOR_EXACT_SEARCH else exact(keys, keys, count)
        )
        # A document that has copies need not be the first to be found for itself.
        similarities, order = similarities.masked_fill(others == torch.arange(len(keys))[:, None], -2).sort(1, True)
        edges = found._edges(*found._weighted(similarities, others.gather(1, order)))
        return found, edges.maximum(edges.T).tocsr()

    def find(self, word_edges: sparse.csr_array, vectors: Tensor) -> tuple[Tensor, sparse.csr_array]:
        """The keys of new documents, and their edges to these."""
        keys = self.keys_of(_projected(word_edges, self.topics), vectors)
        return keys, self._edges(*self._weighted(*exact(keys, self.keys, self._count + 1)))

    def keys_of(self, projected: Tensor, vectors: Tensor) -> Tensor:
        return _keys(projected, self.centre, vectors)

    def nearest(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The same edges as weights and rows, each [keys, neighbours], and all at once."""
        return self._weighted(*(keys @ self.keys.T).topk(self._count + 1))

    @property
    def _count(self) -> int:
        return min(NEIGHBOURS, len(self.keys) // 4)

    def _weighted(self, similarities: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """Weights fade to zero at the nearest document that is left out, so that no rounding can flip an edge."""
        count = self._count
        return ((similarities[:, :count] - similarities[:, count, None]) / _FADE).tanh(), others[:, :count]

    def _edges(self, weights: Tensor, others: Tensor) -> sparse.csr_array:
        arrays = weights.flatten().numpy(), others.flatten().numpy(), np.arange(len(others) + 1) * self._count
        return sparse.csr_array(arrays, shape=(len(others), len(self.keys)))


def exact(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest dot products of each query, and the rows that give them: both [queries, count], highest first."""
    found = [(some @ keys.T).topk(count) for some in queries.split(_QUERIES_AT_ONCE)]
    return torch.cat([best.values for best in found]), torch.cat([best.indices for best in found])


def approximate(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Nearly `exact(keys, keys, count)`, from a navigable small-world index."""
    from usearch.index import BatchMatches, Index

    index = Index(ndim=keys.shape[1], metric="ip", dtype="f16")
    index.add(np.arange(len(keys)), keys.numpy(), threads=1)  # with more, the index would differ from run to run
    matches = index.search(keys.numpy(), count)
    assert isinstance(matches, BatchMatches)
    found = np.arange(count) < matches.counts[:, None]
    similarities, others = np.where(found, 1 - matches.distances, -1), np.where(found, matches.keys, 0)
    return torch.from_numpy(similarities), torch.from_numpy(others.astype(np.int64))


def _topics(word_edges: sparse.csr_array, seed: int) -> Tensor:
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    documents, words = word_edges.shape
    if (rank := min(_TOPICS, documents // _DOCUMENTS_PER_TOPIC, words)) < 1:
        return torch.zeros(words, 0)
    axes = randomized_svd(normalize(word_edges), rank, n_iter=2, random_state=seed)[2]
    return torch.from_numpy(np.ascontiguousarray(axes.T))


def _projected(word_edges: sparse.csr_array, topics: Tensor) -> Tensor:
    return torch.from_numpy(word_edges @ topics.numpy())


def _keys(projected: Tensor, centre: Tensor, vectors: Tensor) -> Tensor:
    return torch.cat([unit(unit(projected) - centre), vectors], dim=1) / 2**0.5
