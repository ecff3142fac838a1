"""Passing vectors along the edges of a graph of documents and words.

Each module is `settled` on the graph, which gives the states that its nodes send. A new document then reads those
states along its own edges, and writes nothing, so its vector does not depend on any other new document.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.core.arrays import Ints

HIDDEN = 300
DROPOUT = 0.2


class States(NamedTuple):
    documents: Tensor  # [documents, width]
    words: Tensor  # [words, width]


@dataclass(frozen=True)
class Links:
    """The weighted edges from some nodes, or from new documents. A kind that the graph lacks has no columns."""

    to_documents: sparse.csr_array
    to_words: sparse.csr_array

    def __getitem__(self, rows: Ints) -> Links:
        return Links(self.to_documents[rows], self.to_words[rows])

    @cached_property
    def totals(self) -> list[Tensor]:
        """For each kind of edge, [nodes, 1]."""
        return [torch.from_numpy(edges.sum(axis=1)).float()[:, None] for edges in (self.to_documents, self.to_words)]

    def sums(self, states: States) -> list[Tensor]:
        """For each kind of edge, [nodes, width]."""
        return [_product(self.to_documents, states.documents), _product(self.to_words, states.words)]

    def means(self, states: States) -> list[Tensor]:
        """They fade to zero as the edges do."""
        return [summed / (1 + total) for summed, total in zip(self.sums(states), self.totals, strict=True)]


class Graph(NamedTuple):
    documents: Links
    words: Links


def unit(vectors: Tensor) -> Tensor:
    """Rows of length one, except that one which is nearly zero stays so, and its rounding is not blown up."""
    return vectors * (vectors.square().sum(1, keepdim=True) + 1e-3).rsqrt()


def _product(edges: sparse.csr_array, states: Tensor) -> Tensor:
    if not edges.nnz:
        return states.new_zeros(edges.shape[0], states.shape[1])
    columns, starts, weights = map(torch.from_numpy, (edges.indices, edges.indptr[:-1], edges.data))
    return F.embedding_bag(columns, states, starts, mode="sum", per_sample_weights=weights)


class Diffusion(nn.Module):
    """Personalised PageRank of the vectors (Gasteiger, Bojchevski and Günnemann 2019).

    It has no weights to learn, so it is as good with ten labels as with ten thousand.
    """

    def __init__(self, width: int, steps: int = 6, restart: float = 0.15) -> None:
        super().__init__()
        self.width, self.steps, self.restart = width, steps, restart

    def settled(self, graph: Graph, start: States) -> list[States]:
        states = start
        for _ in range(self.steps - 1):
            states = States(*(self(own, links, [states]) for own, links in zip(start, graph, strict=True)))
        return [states]

    def forward(self, vectors: Tensor, links: Links, settled: Sequence[States]) -> Tensor:
        kinds = torch.add(*(total / (1 + total) for total in links.totals)).clamp(min=1)  # each counts alike
        return self.restart * vectors + (1 - self.restart) * torch.add(*links.means(settled[0])) / kinds


class Gcn(nn.Module):
    """Two layers of ReLU(D^-1/2 (A + I) D^-1/2 H W) (Kipf and Welling 2017).

    A `typed` one has weights for each kind of node and of edge, on that kind's mean (Schlichtkrull et al. 2018).
    """

    def __init__(self, width: int, typed: bool = False, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.width, self.typed = hidden, typed
        parts = 3 if typed else 1
        self.first = nn.ModuleList(nn.Linear(parts * width, hidden) for _ in range(2 if typed else 1))  # by node
        self.second = nn.Linear(parts * hidden, hidden)
        self.dropout = nn.Dropout(DROPOUT)

    def settled(self, graph: Graph, start: States) -> list[States]:
        return [self.sent(graph, start), self.sent(graph, self.hidden(self.received(graph, start)))]

    def forward(self, vectors: Tensor, links: Links, settled: Sequence[States]) -> Tensor:
        return self.output(self._first_layer(0, self._gathered(vectors, links, settled[0])), links, settled[1])

    def sent(self, graph: Graph, states: States) -> States:
        return States(*map(self._scaled, states, graph, strict=True))

    def received(self, graph: Graph, start: States) -> States:
        """The first layer's input at every node. No weight has a part in it, so training computes it once."""
        sent = self.sent(graph, start)
        return States(*(self._gathered(own, links, sent) for own, links in zip(start, graph, strict=True)))

    def hidden(self, received: States) -> States:
        return States(self._first_layer(0, received.documents), self._first_layer(-1, received.words))

    def output(self, hidden: Tensor, links: Links, sent: States) -> Tensor:
        return self.second(self._gathered(hidden, links, sent)).relu()

    def _first_layer(self, kind: int, received: Tensor) -> Tensor:
        return self.dropout(self.first[kind](received).relu())

    def _gathered(self, own: Tensor, links: Links, sent: States) -> Tensor:
        if self.typed:
            return torch.cat([own, *links.means(sent)], dim=1)
        return self._scaled(self._scaled(own, links) + torch.add(*links.sums(sent)), links)

    def _scaled(self, states: Tensor, links: Links) -> Tensor:
        return states if self.typed else states * (1 + torch.add(*links.totals)).rsqrt()
