"""What an encoder reads: real tokens only, with the indices that gather them into segments and sections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from wholedoc.nn.groups import Groups, Packing
from wholedoc.text.segments import Segments

# Segments attend to each other within a section. Only a document of some 50,000 words has several, and they
# keep its time linear and its memory flat. Pooling always spans the whole document.
SECTION_SEGMENTS = 512


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]: restarting in each segment
    segments: Groups  # of tokens
    sections: Groups  # of segments
    packing: Packing

    @classmethod
    def of(cls, documents: Sequence[Segments], packing: Packing) -> Self:
        ids = np.concatenate([document.ids for document in documents], dtype=np.int64)
        lengths = np.concatenate([document.lengths for document in documents], dtype=np.int64)
        positions = np.arange(len(ids)) - (np.cumsum(lengths) - lengths).repeat(lengths)
        return cls(
            torch.from_numpy(ids).to(packing.device),
            torch.from_numpy(positions).to(packing.device),
            Groups.of(lengths, packing),
            sections_of([count for document in documents for count in document.passes], packing),
            packing,
        )


def section_lengths(segments: int) -> list[int]:
    """As few sections as will do, of nearly equal length."""
    count = -(-segments // SECTION_SEGMENTS)
    return [(segments + section) // count for section in range(count)]


def sections_of(segment_counts: Sequence[int], packing: Packing) -> Groups:
    return Groups.of(np.array([n for count in segment_counts for n in section_lengths(count)]), packing)


def in_sections(document: Segments) -> list[Segments]:
    ends = np.cumsum([length for count in document.passes for length in section_lengths(count)])
    return [document.select(rows) for rows in np.split(np.arange(len(document)), ends[:-1])]


def shaped(vectors: Tensor, documents: Sequence[Segments]) -> list[Tensor]:
    """All their segments' vectors, as each document's [rows, width], or [options, rows, width] for a choice."""
    return [*map(_in_places, vectors.split([len(document) for document in documents]), documents)]


def _in_places(vectors: Tensor, document: Segments) -> Tensor:
    """Segments that share a place give it their mean, weighted by their tokens."""
    if document.places is None:
        return vectors
    passes, rows = (document.places[-1] + 1).tolist()
    places = document.places @ np.array([rows, 1])
    shares = vectors.new_tensor(document.lengths / np.bincount(places, document.lengths)[places])
    means = vectors.new_zeros(passes * rows, vectors.shape[1])
    means = means.index_add(0, torch.from_numpy(places).to(vectors.device), shares[:, None] * vectors)
    return means.unflatten(0, (passes, rows)).squeeze(0)
