"""Building the graph, and linking new documents to it in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from torch import Tensor

from wholedoc.core.spec import Spec
from wholedoc.models.graph.neighbours import Neighbours
from wholedoc.nn.graph import Graph, Links
from wholedoc.text.word_graph import WordNodes, pmi_edges, pruned


@dataclass(frozen=True)
class Linker:
    kinds: Sequence[str]  # of edge
    words: WordNodes
    neighbours: Neighbours | None

    @classmethod
    def fit(cls, spec: Spec, texts: Sequence[str], vectors: Tensor) -> tuple[Self, Graph]:
        words, sequences = WordNodes.fit(texts)
        tfidf, kinds = words.edges(sequences), spec.edge_kinds
        neighbours, near = Neighbours.fit(tfidf, vectors, spec.seed) if "neighbours" in kinds else (None, None)
        linker = cls(kinds, words, neighbours)
        of_documents = linker._links(tfidf, near)
        word_nodes = of_documents.to_words.shape[1]
        among_words = pmi_edges(sequences, word_nodes) if "pmi" in kinds else _none(word_nodes)
        return linker, Graph(of_documents, Links(of_documents.to_words.T.tocsr(), among_words))

    def __call__(self, texts: Sequence[str], vectors: Tensor) -> tuple[Tensor, Links]:
        """What each document starts from in the graph, which is its key if there are neighbours, and its edges."""
        tfidf = self.words.edges(self.words.sequences(texts))
        start, near = self.neighbours.find(tfidf, vectors) if self.neighbours else (vectors, None)
        return start, self._links(tfidf, near)

    def _links(self, tfidf: sparse.csr_array, near: sparse.csr_array | None) -> Links:
        none = _none(tfidf.shape[0])
        to_words = tfidf if "words" in self.kinds else pruned(tfidf) if "pruned" in self.kinds else none
        return Links(none if near is None else near, to_words)


def _none(nodes: int) -> sparse.csr_array:
    return sparse.csr_array((nodes, 0), dtype=np.float32)
