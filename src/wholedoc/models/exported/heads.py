"""All that each family does after its encoder has read, as a function of dense tensors, which can be traced."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Floats
from wholedoc.models.graph.model import GraphModel
from wholedoc.models.hybrid.model import HybridModel
from wholedoc.models.linear.model import GATE
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.ridge import Inputs, Ridge
from wholedoc.nn.graph import Links, States, unit
from wholedoc.nn.groups import Groups
from wholedoc.text.ngrams import Tfidf
from wholedoc.text.word_graph import WordNodes


@dataclass(frozen=True)
class Head:
    # It takes the segments' vectors as read and as related, their groups, and the product with each table by its name.
    scores: Callable[..., Tensor]
    tables: dict[str, Floats] = field(default_factory=dict)
    tfidf: Tfidf | None = None
    nodes: WordNodes | None = None


def head_of(model: NeuralModel | HybridModel | GraphModel) -> Head:
    if isinstance(model, NeuralModel):
        return Head(lambda _, related, groups: model.network.scored(related, groups))
    return _of_hybrid(model) if isinstance(model, HybridModel) else _of_graph(model)


def _of_hybrid(model: HybridModel) -> Head:
    scorer, svms, shares = model.of_vectors, model.svms, model.shares.tolist()

    def scores(read: Tensor, related: Tensor, groups: Groups, margins: Tensor, of_ngrams: Tensor) -> Tensor:
        own = unit(model.encoder.network.summed_up(related, groups) - scorer.centre)
        margins = margins + torch.from_numpy(svms.bias).float()
        others = scorer.finished(scorer.ridge.of_vectors(own) + of_ngrams, scorer.evidence.of_segments(read, groups))
        each = GATE.scores(margins, torch) if scorer.gated else margins, *others
        return torch.stack([share * part for share, part in zip(shares, each, strict=True)]).sum(0)

    tables = {"margins/ngrams": svms.weights, "of_ngrams/ngrams": scorer.ridge.of_ngrams.numpy()}
    return Head(scores, tables, svms.tfidf)


def _of_graph(model: GraphModel) -> Head:
    scorer, linker, head = model.scorer, model.scorer.linker, model.scorer.head
    tables = {"topics/words": linker.neighbours.topics.numpy()} if linker.neighbours else {}
    for kind in {"words", "pruned"} & {*linker.kinds}:
        tables |= {f"sums{depth}/{kind}": states.words.numpy() for depth, states in enumerate(scorer.settled)}
        tables[f"total/{kind}"] = np.ones((len(linker.words.words), 1), np.float32)
    if isinstance(head, Ridge):
        tables["of_ngrams/ngrams"] = head.of_ngrams.numpy()

    def scores(_: Tensor, related: Tensor, groups: Groups, **products: Tensor) -> Tensor:
        start = own = unit(model.encoder.network.summed_up(related, groups) - scorer.centre)
        near = None
        if linker.neighbours:
            near = linker.neighbours.nearest(start := linker.neighbours.keys_of(products["topics"], own))
        spread = scorer.layers(start, _DenseLinks(near, products, scorer.settled, own[:, :1] * 0), scorer.settled)
        if isinstance(head, Ridge):
            return head.of_vectors(Inputs(None, own, spread).fused(head.graph_share)) + products["of_ngrams"]
        return head(own, spread)

    return Head(scores, tables, head.tfidf if isinstance(head, Ridge) else None, linker.words)


class _DenseLinks(Links):
    """Edges to documents as [nodes, neighbours] weights and rows, and edges to words as their finished products."""

    def __init__(self, near: Any, products: dict[str, Tensor], settled: list[States], zero: Tensor) -> None:
        totals = [near[0].sum(1, keepdim=True) if near else zero, products.get("total", zero)]
        sums = {id(states): products.get(f"sums{depth}", zero) for depth, states in enumerate(settled)}
        vars(self).update(totals=totals, near=near, of_words=sums, zero=zero)

    near: Any
    of_words: dict[int, Tensor]
    zero: Tensor

    def sums(self, states: States) -> list[Tensor]:
        zeros = self.zero.expand(-1, states.words.shape[1])
        of_documents = (self.near[0][..., None] * states.documents[self.near[1]]).sum(1) if self.near else zeros
        return [of_documents, self.of_words[id(states)] + zeros]
