"""The passages behind a model's labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wholedoc.core.document import Document
from wholedoc.core.predictions import Predictions


class Passage(NamedTuple):
    start: int
    end: int
    weight: float  # its share of all that speaks for the label in this document


Evidence = dict[str, list[Passage]]  # by the label's name, strongest first


@dataclass(frozen=True)
class Explanations:
    predictions: Predictions
    documents: Sequence[Document]
    evidence: Sequence[Evidence]  # of each

    def records(self) -> Iterator[dict[str, Any]]:
        """Each prediction, with its `evidence`."""
        for record, document, evidence in zip(self.predictions.records(), self.documents, self.evidence, strict=True):
            yield record | {"evidence": {name: [_told(p, document) for p in some] for name, some in evidence.items()}}


def _told(passage: Passage, document: Document) -> dict[str, Any]:
    start, end, weight = passage
    told = {"start": start, "end": end, "text": document.text[start:end], "weight": weight}
    return told | {"page": page} if (page := document.page_at(start)) else told
