"""From documents to the nodes of a graph: their encoder's vectors."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.models import split_within_cap, within_cap
from wholedoc.models.graph.learning import Nodes
from wholedoc.models.neural.first_reading import Reader
from wholedoc.models.neural.model import NeuralModel

# Shares of the time that is left when each starts.
_FOR_LABELLED = 0.62
_FOR_UNLABELLED = 0.6


def read_nodes(spec: Spec, model: NeuralModel, split: Split, deadline: Deadline) -> tuple[Nodes, Ints, bool]:
    """The nodes, the rows of `split.labelled` that the labelled ones are, and whether those were all read whole."""
    reader = Reader.caching(model, np.random.default_rng(spec.seed))
    split = split_within_cap(split, model.reader, spec)
    train, valid, unlabelled = split.train, split.valid, within_cap(Corpus.of(split.unlabelled), model.reader, spec)
    taught, held_out = reader.read_within(Deadline(deadline.left * _FOR_LABELLED), train, valid)
    others = reader.read_unlabelled(unlabelled, deadline.left * _FOR_UNLABELLED)
    rows = np.array([*held_out.rows, *(len(valid) + row for row in taught.rows)])
    nodes = Nodes(
        split.labelled.select(rows),
        [unlabelled.documents[row].text for row in others.rows],
        model.pooled([*held_out.vectors, *taught.vectors, *others.vectors]),
    )
    return nodes, rows, taught.share_read == 1


@dataclass
class WordVectors:
    """The encoder's vector for each word on its own, computed once for all the graphs that have it."""

    model: NeuralModel
    known: dict[str, Tensor] = field(default_factory=dict)

    def __call__(self, words: list[str]) -> Tensor:
        if new := [word for word in words if word not in self.known]:
            self.known |= zip(new, self.model.vectors([*map(Document, new)]), strict=True)
        return torch.stack([self.known[word] for word in words])
