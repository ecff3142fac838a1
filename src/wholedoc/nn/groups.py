"""Sequences of unequal length, kept end to end and padded only for the moment that they are computed on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Ints

Masked = Callable[[Tensor, Tensor], Tensor]  # takes [groups, length, width] and its [groups, length] mask


@dataclass(frozen=True)
class Packing:
    """How the device likes its work."""

    device: torch.device
    bucket_rows: int = 1536  # on a CPU, about what stays in cache
    multiple: int = 1  # lengths are rounded up to it, where each new shape costs a new kernel
    unpadded: bool = False  # whether attention has a kernel for sequences that lie end to end
    recomputing: bool = False  # whether a block's activations are made again for the backward pass, and not kept

    def put(self, array: np.ndarray | Tensor) -> Tensor:
        """On the device. From pinned memory, the copy does not wait for a GPU to finish its work."""
        tensor = torch.as_tensor(array)
        if self.device.type == "cuda" and tensor.is_cpu:
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


@dataclass(frozen=True)
class Groups:
    """Consecutive runs of rows: the tokens of segments, or the segments of documents.

    Runs of similar length share a bucket, so that a short one is never padded to the length of a long one.
    """

    lengths: Ints  # [groups]
    starts: Tensor  # [groups]: each group's first row
    masks: list[Tensor]  # per bucket, [groups in it, length]
    rows_of_slots: Tensor  # [slots in all buckets]; padding repeats a group's last row
    slots_of_rows: Tensor  # [rows]
    members: Tensor  # [groups], in the buckets' order
    places: Tensor  # [groups]: where each group comes in that order

    @classmethod
    def of(cls, lengths: Ints, packing: Packing) -> Self:
        starts = np.cumsum(lengths) - lengths
        order = np.argsort(-lengths, kind="stable")
        masks, rows = [], []
        for members in _buckets(order, lengths[order], packing):
            steps = np.arange(_rounded_up(lengths[members[0]], packing.multiple))
            masks.append(steps < lengths[members, None])
            rows.append((starts[members, None] + np.minimum(steps, lengths[members, None] - 1)).ravel())
        rows_of_slots = np.concatenate(rows)
        real = np.flatnonzero(np.concatenate([mask.ravel() for mask in masks]))
        slots_of_rows = np.empty_like(real)
        slots_of_rows[rows_of_slots[real]] = real
        indices = map(packing.put, (rows_of_slots, slots_of_rows, order, np.argsort(order)))
        return cls(lengths, packing.put(starts), [*map(packing.put, masks)], *indices)

    def map(self, function: Masked, rows: Tensor) -> Tensor:
        """[rows, width] -> [rows, width], by a function that keeps the shape of each group."""
        return self.unpadded(map(function, self.padded(rows), self.masks, strict=True))

    def reduce(self, function: Masked, rows: Tensor) -> Tensor:
        """[rows, width] -> [groups, width], by a function that makes one vector of each group."""
        return self.in_order(map(function, self.padded(rows), self.masks, strict=True))

    def padded(self, rows: Tensor) -> list[Tensor]:
        """[rows, ...] -> each bucket's [groups in it, length, ...]"""
        return self.buckets_of(rows.index_select(0, self.rows_of_slots))

    def buckets_of(self, slots: Tensor) -> list[Tensor]:
        buckets = slots.split([mask.numel() for mask in self.masks])
        return [bucket.unflatten(0, mask.shape) for bucket, mask in zip(buckets, self.masks, strict=True)]

    def unpadded(self, buckets: Iterable[Tensor]) -> Tensor:
        return torch.cat([bucket.flatten(0, 1) for bucket in buckets]).index_select(0, self.slots_of_rows)

    def by_bucket(self, vectors: Tensor) -> Sequence[Tensor]:
        """[groups, width] -> each bucket's [groups in it, width]"""
        return vectors.index_select(0, self.members).split([*map(len, self.masks)])

    def in_order(self, buckets: Iterable[Tensor]) -> Tensor:
        """The reverse of `by_bucket`."""
        return torch.cat([*buckets]).index_select(0, self.places)


def _buckets(groups: Ints, lengths: Ints, packing: Packing) -> list[Ints]:
    """Splits groups, longest first, wherever a bucket is full or has gathered too much padding."""
    buckets, first = [], 0
    while first < len(groups):
        longest = int(lengths[first])
        fitting = lengths[first : first + max(packing.bucket_rows // _rounded_up(longest, packing.multiple), 1)]
        size = int((np.cumsum(longest - fitting) <= packing.bucket_rows // 16).sum())
        buckets.append(groups[first : first + size])
        first += size
    return buckets


def _rounded_up(length: int, multiple: int) -> int:
    multiple = min(multiple, 1 << (int(length) - 1).bit_length())  # a lone segment is not padded to eight
    return -(-length // multiple) * multiple
