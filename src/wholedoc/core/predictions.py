"""What a model says about some documents: the one input to metrics and writers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.corpus import Id
from wholedoc.core.labels import Label, Labels


@dataclass(frozen=True)
class Predictions:
    """A row for each document, or for each of their segments."""

    ids: Sequence[Id]  # [rows]: of each one's document
    labels: Labels
    probabilities: Floats  # [rows, labels]
    chosen: Bools  # [rows, labels]
    empty: Bools  # [rows]: there was no text, so the probabilities are the training frequencies
    unread: Ints  # [rows]: characters past the user's `max_tokens`
    segments: Ints | None = None  # [rows]: each one's number in its document
    options: Sequence[Sequence[str]] | None = None  # [rows]: of a choice, whose labels are their numbers
    capped: bool = False  # the model has a `max_tokens`
    review: Bools | None = None  # [rows]: a person should decide. Only a model with a `target_precision` says
    unfamiliar: Bools | None = None  # [rows]: one reason for that is a text unlike the training ones

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def documents(self) -> list[range]:
        """The rows of each."""
        starts = range(len(self)) if self.segments is None else np.flatnonzero(self.segments == 0).tolist()
        return [*starmap(range, pairwise([*starts, len(self)]))]

    @property
    def flags(self) -> dict[str, Bools]:
        """Those that this model sets."""
        each = {"review": self.review, "unfamiliar": self.unfamiliar, "empty": self.empty}
        return {name: cells for name, cells in each.items() if cells is not None}

    def labels_of(self, row: int) -> list[Label]:
        return [self.labels.values[column] for column in np.flatnonzero(self.chosen[row])]

    def option_of(self, row: int) -> str | None:
        return self.options[row][self.chosen[row].argmax()] if self.options else None

    def records(self) -> Iterator[dict[str, Any]]:
        """One JSON object per document. Flags such as `empty` are there only where they apply."""
        for rows in self.documents:
            first, answers = rows[0], [*map(self._answer, rows)]
            record = {"id": self.ids[first], **(answers[0] if self.segments is None else {"segments": answers})}
            if self.empty[first]:
                record["empty"] = True
            if self.unfamiliar is not None and self.unfamiliar[first]:
                record["unfamiliar"] = True
            if self.unread[first]:
                record["unread_characters"] = int(self.unread[first])
            yield record

    def _answer(self, row: int) -> dict[str, Any]:
        chosen = self.labels_of(row)
        answer: dict[str, Any] = {"labels": chosen} if self.labels.multi_label else {"label": chosen[0]}
        names = self.labels.names
        if self.options:
            answer["option"], names = self.option_of(row), names[: len(self.options[row])]
        if self.review is not None:
            answer["review"] = bool(self.review[row])
        return answer | {"scores": dict(zip(names, self.probabilities[row].tolist(), strict=False))}
