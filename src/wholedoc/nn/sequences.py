"""Poolers that first relate a document's segments to each other: RoBERT's and ToBERT's (Pappagari et al. 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.nn.attention import SingleHeadAttention
from wholedoc.nn.block import Block
from wholedoc.nn.groups import Masked
from wholedoc.nn.pooling import EvidencePooler, at_most
from wholedoc.text.segments import SECTION_SEGMENTS

_POSITIONS = 64  # later segments share the last


class Recurrent(nn.Module):
    def __init__(self, width: int, units: int = 100) -> None:
        super().__init__()
        self.width = units
        self.lstm = nn.LSTM(width, units, batch_first=True)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return self.lstm(vectors)[0]  # padding comes last, so no real state has seen it


class Transformer(nn.Module):
    def __init__(self, width: int, positions: bool, units: int = 128) -> None:
        super().__init__()
        self.width = units
        self.project = nn.Linear(width, units)
        self.positions = nn.Parameter(torch.zeros(_POSITIONS, units)) if positions else None
        self.blocks = nn.ModuleList(Block(units, heads=4) for _ in range(2))

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        states = self.project(vectors)
        if self.positions is not None:
            states = states + self.positions[torch.arange(mask.shape[1], device=mask.device).clamp(max=_POSITIONS - 1)]
        for block in self.blocks:
            states = block(states, mask)
        return states


class SingleHead(nn.Module):
    """Each segment, plus what one head of attention finds for it in the others."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.attention = SingleHeadAttention(width, n_latent=64)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return vectors + self.attention(vectors, mask=mask)


class SequencePooler(EvidencePooler):
    """Relates the segments, sums up their states, and scores that through a layer of ReLU units.

    Beyond the paper, those units also see the opening, and each segment's own vector and state are scored beside
    them. A recurrent state forgets and a mean dilutes, so a long document would otherwise bury its one cue.

    Segments are related within sections no longer than any training document, past which a recurrent state
    drifts. That also keeps attention's time linear.
    """

    def __init__(self, width: int, relate: Recurrent | Transformer | SingleHead, summary: Masked, units: int) -> None:
        super().__init__(features=width + relate.width + units)
        self.relate, self.summary = relate, summary
        self.dense = nn.Linear(relate.width + width, units)

    def seen(self, vectors: Tensor, mask: Tensor) -> list[Tensor]:
        vectors, (documents, length) = self.dropout(vectors), mask.shape
        size = at_most(length, min(int(self.most_segments), SECTION_SEGMENTS))
        sections = F.pad(vectors, (0, 0, 0, -length % size)).reshape(-1, size, vectors.shape[2])
        real = F.pad(mask, (0, -length % size)).reshape(-1, size)
        real = real | (torch.arange(size, device=mask.device) == 0)  # a section of padding must still be finite
        states = self.relate(sections, real)
        # [documents, sections, ...] from here on
        summaries = self.dropout(self.summary(states, real)).reshape(documents, -1, self.relate.width)
        opening = vectors[:, :1].expand(-1, summaries.shape[1], -1) / 2
        units = F.relu(self.dense(torch.cat([summaries, opening], dim=-1)))
        units = units.index_select(1, torch.arange(length, device=mask.device) // size)
        return [vectors, states.reshape(documents, -1, self.relate.width)[:, :length], units]
