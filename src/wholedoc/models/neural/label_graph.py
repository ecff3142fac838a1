"""Setting MAGNET's head up from the labels, and folding it away once it has learned."""

import re
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.core.arrays import filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Adjacency, Spec
from wholedoc.models.neural.model import NeuralModel
from wholedoc.nn.batch import Batch
from wholedoc.nn.magnet import MagnetHead

MAX_GRAPH_LABELS = 5000

_NOISE = 0.1


def label_texts(spec: Spec, labels: Labels) -> list[str]:
    """Each label's description, or else its name as words."""
    descriptions = spec.descriptions or {}
    return [descriptions.get(name) or re.sub(r"[_./-]+", " ", name) for name in labels.names]


def magnet_head(spec: Spec, model: NeuralModel, train: Corpus) -> MagnetHead:
    start = _label_vectors(model, label_texts(spec, train.labels))
    adjacency = starting_adjacency(spec.adjacency or "cooccurrence", train.targets)
    return MagnetHead(start, adjacency, model.network.pooler.features).to(model.runtime.device)


def starting_adjacency(kind: Adjacency, targets: sparse.csr_array) -> Tensor:
    size = targets.shape[1]
    if kind == "identity":
        return torch.eye(size)
    if kind == "random":
        return torch.randn(size, size)
    if kind == "xavier":
        return nn.init.xavier_uniform_(torch.empty(size, size))
    counts = targets.astype(np.float32)
    together = torch.from_numpy((counts.T @ counts).toarray())
    together.diagonal().clamp_(min=1)
    return (together > 0).float() if kind == "binary" else together / together.diagonal()[:, None]


@torch.no_grad()
def _label_vectors(model: NeuralModel, texts: list[str]) -> Tensor:
    """The mean of each text's token vectors, less what all labels share."""
    source, segments = model.network.source, model.reader([Document(text) for text in texts])
    sizes, means = [len(text.ids) for text in segments], []
    for rows in filled(sizes, model.runtime.batch_tokens):
        tokens = source.tokens(Batch.of(segments[rows], model.runtime.packing)).cpu()
        means += [(text[1:-1] if len(text) > 2 else text).mean(0) for text in tokens.split(sizes[rows])]
    vectors = F.layer_norm(torch.stack(means), (source.width,))
    # Without noise, labels whose names are unknown words would be one and the same to the graph.
    return F.layer_norm(vectors - vectors.mean(0) + _NOISE * torch.randn_like(vectors), (source.width,))


def folded(model: NeuralModel, labels: Labels) -> NeuralModel:
    """The model with one matrix for a head, and what its graph learned as arrays."""
    head = model.network.head
    if not isinstance(head, MagnetHead):
        return model
    model.network.head = head.folded()
    arrays = (tensor.detach().cpu().numpy() for tensor in (head.adjacency, head.start, model.network.head.weight))
    return replace(model, label_graph=LabelGraph(labels.names, *arrays))
