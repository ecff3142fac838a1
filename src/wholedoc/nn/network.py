"""A whole classifier: encoder, pooler and head."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.nn.batch import sections_of
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.groups import Groups, Packing
from wholedoc.nn.magnet import MagnetHead
from wholedoc.nn.pooling import EvidencePooler, Head, MatchPooler, PosteriorPooler, VectorPooler, masked_mean
from wholedoc.nn.words import WordEncoder, WordTable

Encoder = TransformerEncoder | WordEncoder
Pooler = EvidencePooler | MatchPooler | PosteriorPooler | VectorPooler

_OPENING = 0.6  # its weight beside the mean


class Standardiser(nn.Module):
    """Removes what all segment vectors share, so that one learning rate suits the head on any encoder."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(()))

    def forward(self, vectors: Tensor) -> Tensor:
        return (F.layer_norm(vectors, self.centre.shape) - self.centre) / self.spread

    def fit(self, vectors: Tensor) -> None:
        normalised = F.layer_norm(vectors, self.centre.shape)
        self.centre.copy_(normalised.mean(0))
        self.spread.copy_((normalised - self.centre).square().mean().sqrt().clamp(min=0.01))


class Posteriors(nn.Module):
    """A segment's probability for each label, for the pooler to see in place of its vector."""

    def __init__(self, head: nn.Linear, multi_label: bool) -> None:
        super().__init__()
        self.head, self.multi_label = head, multi_label

    def forward(self, vectors: Tensor) -> Tensor:
        scores = self.head(vectors)
        probabilities = scores.sigmoid() if self.multi_label else scores.softmax(-1)
        return probabilities * scores.shape[-1] ** 0.5  # as large as a standardised vector


class Network(nn.Module):
    """It is cut after `encoder.read`: everything in `forward` is cheap, and can learn from cached vectors."""

    def __init__(
        self, encoder: Encoder, pooler: Pooler, head: nn.Linear | MagnetHead, posteriors: Posteriors | None = None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.standardiser = Standardiser(encoder.width)
        self.posteriors = posteriors
        self.pooler = pooler
        self.head = head

    def forward(self, documents: Sequence[Tensor], packing: Packing, head: Head | None = None) -> Tensor:
        """Each document's [segments, width] from `encoder.read` -> [documents, labels]"""
        groups = Groups.of(np.array([len(document) for document in documents]), packing)
        return self.scored(self.related(documents, packing), groups, head)

    def scored(self, related: Tensor, groups: Groups, head: Head | None = None) -> Tensor:
        vectors, head = self.standardiser(related), head or self.fixed_head()
        return groups.reduce(partial(self.pooler, head=head), self.posteriors(vectors) if self.posteriors else vectors)

    def pooled(self, documents: Sequence[Tensor], packing: Packing) -> Tensor:
        """A vector for each document that needs no training, [documents, 2 * width]: its mean and its opening."""
        groups = Groups.of(np.array([len(document) for document in documents]), packing)
        return self.summed_up(self.related(documents, packing), groups)

    def summed_up(self, related: Tensor, groups: Groups) -> Tensor:
        vectors = F.normalize(related)
        return torch.cat([F.normalize(groups.reduce(masked_mean, vectors)), _OPENING * vectors[groups.starts]], dim=1)

    def fixed_head(self) -> Head:
        """The head as it is now. A label graph is run once for it, however many documents it then scores."""
        return partial(F.linear, weight=self.head.weight, bias=self.head.bias)

    @torch.no_grad()
    def standardise(self, documents: Sequence[Tensor], packing: Packing) -> None:
        self.standardiser.fit(self.related(documents, packing))

    @property
    def source(self) -> TransformerEncoder | WordTable:
        """The pretrained part."""
        return self.encoder.source if isinstance(self.encoder, WordEncoder) else self.encoder

    def expect(self, most_segments: int) -> None:
        """Notes how long the longest training document is."""
        if isinstance(self.pooler, EvidencePooler):
            self.pooler.most_segments.fill_(most_segments)

    def of_segments(self, head: nn.Linear | MagnetHead, multi_label: bool) -> Network:
        """A classifier of single segments, on this one's encoder and standardiser."""
        network = Network(self.encoder, PosteriorPooler(self.encoder.width, multi_label), head)
        network.standardiser = self.standardiser
        return network

    def related(self, documents: Sequence[Tensor], packing: Packing) -> Tensor:
        """All the documents' final segment vectors, end to end."""
        vectors = packing.put(torch.cat(list(documents))).float()
        return self.encoder.relate(vectors, sections_of([len(document) for document in documents], packing))
