"""Tokenised examples on disk, so that a corpus larger than memory can be shuffled."""

import os
from array import array
from typing import IO

import numpy as np

from wholedoc.text.segments import Segments


class Spool:
    """Each example is its number of segments, their lengths and their tokens. Memory holds only where each ends."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends = file, array("q", [0])
        self.tokens = 0

    def append(self, example: Segments) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(np.concatenate([[len(example)], example.lengths, example.ids], dtype=np.int32).tobytes())
        self._ends.append(self._file.tell())
        self.tokens += len(example.ids)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, row: int) -> Segments:
        self._file.seek(self._ends[row])
        numbers = np.frombuffer(self._file.read(self._ends[row + 1] - self._ends[row]), np.int32)
        lengths, ids = np.split(numbers[1:], numbers[:1])
        return Segments(ids, lengths, np.zeros((len(lengths), 2), int))
