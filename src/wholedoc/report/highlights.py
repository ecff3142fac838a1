"""A document with its evidence marked in it, ready for a page."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wholedoc.core.corpus import Id
from wholedoc.core.document import Document
from wholedoc.core.evidence import Evidence, Explanations
from wholedoc.core.predictions import Predictions


class Given(NamedTuple):
    name: str
    probability: float
    supported: bool


class Mark(NamedTuple):
    label: int  # its place among those that were given
    weight: float
    strength: float  # beside that label's strongest passage


class Stretch(NamedTuple):
    text: str
    marks: list[Mark]  # none, if it lies between passages
    page: int | None = None


class Highlighted(NamedTuple):
    id: Id
    asked: str
    labels: list[Given]  # in the order of the evidence
    notes: list[str]
    stretches: list[Stretch]  # the whole text, in order


def highlighted(explanations: Explanations) -> Iterator[Highlighted]:
    predictions = explanations.predictions
    for rows, document, evidence in zip(
        predictions.documents, explanations.documents, explanations.evidence, strict=True
    ):
        likeliest, option = predictions.probabilities[rows].max(axis=0), predictions.option_of(rows[0])
        labels = [
            Given(option or name, float(likeliest[predictions.labels.column(name)]), bool(passages))
            for name, passages in evidence.items()
        ]
        notes, stretches = [*_notes(predictions, rows)], [*_stretches(document, evidence)]
        yield Highlighted(predictions.ids[rows[0]], document.query, labels, notes, stretches)


def _notes(predictions: Predictions, rows: range) -> Iterator[str]:
    if predictions.review is not None and predictions.review[rows].any():
        yield "for review"
    if predictions.unfamiliar is not None and predictions.unfamiliar[rows[0]]:
        yield "unlike the training text"
    if predictions.empty[rows[0]]:
        yield "no text"
    if unread := predictions.unread[rows[0]]:
        yield f"the last {unread:,} characters were not read"


def _stretches(document: Document, evidence: Evidence) -> Iterator[Stretch]:
    marks: defaultdict[tuple[int, int], list[Mark]] = defaultdict(list)
    for label, passages in enumerate(evidence.values()):
        for start, end, weight in passages:
            marks[start, end].append(Mark(label, weight, weight / passages[0].weight))
    done = 0
    for start, end in sorted(marks):
        yield Stretch(document.text[done:start], [])
        yield Stretch(document.text[start:end], marks[start, end], document.page_at(start))
        done = end
    yield Stretch(document.text[done:], [])
