"""What an encoder reads: real tokens only, with the indices that gather them into segments and sections."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from wholedoc.nn.groups import Groups, Packing
from wholedoc.text.segments import Segments, section_lengths


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [tokens]
    positions: Tensor  # [tokens]: restarting in each segment
    segments: Groups  # of tokens
    sections: Groups  # of segments
    packing: Packing
    windows: Groups | None = None  # of tokens, if an adapted encoder is not to find its own

    @classmethod
    def of(cls, documents: Sequence[Segments], packing: Packing) -> Self:
        ids = np.concatenate([document.ids for document in documents], dtype=np.int64)
        lengths = np.concatenate([document.lengths for document in documents], dtype=np.int64)
        positions = np.arange(len(ids)) - (np.cumsum(lengths) - lengths).repeat(lengths)
        return cls(
            packing.put(ids),
            packing.put(positions),
            Groups.of(lengths, packing),
            sections_of([count for document in documents for count in document.passes], packing),
            packing,
        )


def sections_of(segment_counts: Sequence[int], packing: Packing) -> Groups:
    return Groups.of(np.array([n for count in segment_counts for n in section_lengths(count)]), packing)


def shaped(vectors: Tensor, documents: Sequence[Segments]) -> list[Tensor]:
    """All their segments' vectors, as each document's [rows, width], or [options, rows, width] for a choice."""
    return [*map(_in_places, vectors.split([len(document) for document in documents]), documents, strict=True)]


def _in_places(vectors: Tensor, document: Segments) -> Tensor:
    if document.places is None:
        return vectors
    (passes, rows), places, shares = document.sharing()
    means = vectors.new_zeros(passes * rows, vectors.shape[1])
    put = Packing(vectors.device).put
    means = means.index_add(0, put(places), put(shares.astype(np.float32)).to(vectors.dtype)[:, None] * vectors)
    return means.unflatten(0, (passes, rows)).squeeze(0)
