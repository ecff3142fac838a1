"""A model's vectors for some documents, or for their segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.corpus import Id


@dataclass(frozen=True)
class Embeddings:
    ids: Sequence[Id]  # [rows]: of each one's document
    vectors: Floats  # [rows, width]: of length one, or zero where there is no text
    spans: Ints | None = None  # [rows, 2]: each segment's start and end, in characters

    def records(self) -> Iterator[dict[str, Any]]:
        for row, identifier in enumerate(self.ids):
            span = {} if self.spans is None else dict(zip(("start", "end"), self.spans[row].tolist(), strict=True))
            yield {"id": identifier, **span, "vector": self.vectors[row].tolist()}
