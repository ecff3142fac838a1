"""Documents with their ids and targets, built from the caller's own values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools, Floats, Ints, runs
from wholedoc.core.digests import digest
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Label, Labels
from wholedoc.core.spec import Task

Id = str | int


@dataclass(frozen=True)
class Columns:
    """The columns that a corpus was read from. A model remembers them, and reads later files the same way."""

    text: Sequence[str] = ()
    label: Sequence[str] = ()
    id: str | None = None
    separator: str | None = None
    query: str | None = None
    options: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.text, *self.label, self.id, self.query, *self.options) if name]


@dataclass(frozen=True)
class Corpus:
    """A row of `targets` with no label means that none applies only where `labelled` is true."""

    documents: Sequence[Document]
    ids: Sequence[Id]
    labels: Labels
    targets: sparse.csr_array  # [answers, labels], boolean: a row for each document, or for each of their segments
    labelled: Bools  # [documents]
    columns: Columns = field(default_factory=Columns)
    task: Task = "document"
    groups: Ints | None = None  # [documents]: a split keeps those of one number together
    dates: Floats | None = None  # [documents]: a split holds out the latest

    @classmethod
    def of(cls, texts: Any, labels: Any = None, ids: Sequence[Id] | None = None) -> Self:
        """Each text is a string, a list of segments, a `Document` or None.

        `labels` has a value per text, or a list of values per text, or is a 0/1 matrix. None, NaN and a blank
        string mean "not labelled"; an empty list means "no label applies".
        """
        documents = [as_document(text, f"Text {n}") for n, text in enumerate(as_list(texts, "texts"), 1)]
        given = [None] * len(documents) if labels is None else as_list(labels, "labels", per_text=len(documents))
        found, rows = _read_indicator(given) if _is_indicator(given) else _read_values(given)
        targets = _matrix([{found.column(label) for label in row or ()} for row in rows], len(found))
        labelled = np.array([row is not None for row in rows], dtype=bool)
        return cls(documents, range(len(documents)) if ids is None else ids, found, targets, labelled)

    def __len__(self) -> int:
        return len(self.documents)

    @property
    def truth(self) -> Bools:
        """The targets as a dense matrix."""
        return self.targets.toarray()

    @property
    def answers(self) -> Ints:
        """How many rows of `targets` each document has."""
        if self.task != "segments":
            return np.ones(len(self), dtype=int)
        return np.array([len(document.boundaries) + 1 for document in self.documents], dtype=int)

    @property
    def document_targets(self) -> sparse.csr_array:
        """[documents, labels]: those of any of its rows."""
        rows = self.targets.shape[0]
        starts = np.cumsum([0, *self.answers])
        return (
            sparse.csr_array((np.ones(rows, bool), np.arange(rows), starts), (len(self), rows)) @ self.targets
        ).sorted_indices()

    @property
    def label_counts(self) -> Ints:
        return np.bincount(self.targets.indices, minlength=len(self.labels))

    @property
    def lengths(self) -> Ints:
        """In characters."""
        return np.array([len(document.text) for document in self.documents], dtype=int)

    @property
    def empty(self) -> Bools:
        return np.array([document.is_empty for document in self.documents], dtype=bool)

    @property
    def digest(self) -> str:
        return digest(self.labels, self.targets.tolil().rows.tolist(), *self.documents)

    def select(self, rows: Ints | Bools) -> Self:
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            documents=[self.documents[row] for row in rows],
            ids=[self.ids[row] for row in rows],
            targets=self.targets[runs(self.answers, rows)],
            labelled=self.labelled[rows],
            groups=None if self.groups is None else self.groups[rows],
            dates=None if self.dates is None else self.dates[rows],
        )

    def followed_by(self, other: Corpus) -> Self:
        """`other` must have the same label columns."""
        return replace(
            self,
            documents=[*self.documents, *other.documents],
            ids=[*self.ids, *other.ids],
            targets=sparse.vstack([self.targets, other.targets], format="csr"),
            labelled=np.concatenate([self.labelled, other.labelled]),
            groups=_both(self.groups, other.groups),
            dates=_both(self.dates, other.dates),
        )

    def aligned_with(self, known: Labels) -> Self:
        """The same corpus with `known` as its first columns. Labels that `known` lacks come after them."""
        if not known.multi_label and (np.diff(self.targets.indptr) > 1).any():
            raise InputError("Some documents have several labels, but the training data has one label for each.")
        labels = known.including(self.labels.values)
        moved = _matrix([{labels.column(value)} for value in self.labels.values], len(labels))
        return replace(self, labels=labels, targets=self.targets @ moved)


def _both(first: Any, second: Any) -> Any:
    return None if first is None or second is None else np.concatenate([first, second])


def as_document(text: Any, where: str) -> Document:
    if isinstance(text, Document):
        return text
    if isinstance(text, str):
        return Document(text)
    if is_missing(text):
        return Document("")
    if isinstance(text, list | tuple | np.ndarray) and all(isinstance(segment, str) for segment in text):
        return Document.from_segments([*text])
    if isinstance(text, PathLike):
        raise InputError(f"{where} is a path. To read files, give a list that holds nothing but Paths.")
    raise InputError(f"{where} is of type {type(text).__name__}. Give a string, or a list of strings.")


def as_label(value: Any, where: str) -> Label | list[Label] | None:
    """One document's label or list of labels, or None if it was not labelled."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if is_missing(value):
        return None
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, int | float) and abs(value) != math.inf:
        return value
    if isinstance(value, list | tuple | set | frozenset) and not any(isinstance(v, list | tuple) for v in value):
        items = [as_label(item, where) for item in value]
        return [item for item in items if isinstance(item, Label)]
    raise InputError(f"{where} is {value!r:.60}. Give a string, a number, a boolean or a flat list of them.")


def is_missing(value: Any) -> bool:
    return (
        value is None
        or (isinstance(value, float | np.floating) and math.isnan(value))
        or type(value).__name__ == "NAType"
    )


def as_list(values: Any, what: str, per_text: int | None = None) -> list[Any]:
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(f"The {what} must be a list, not a {type(values).__name__}. To read a file, give its Path.")
    if own_way := getattr(values, "to_pylist", None) or getattr(values, "to_list", None):  # Arrow's, or polars'
        values = own_way()
    elif len(getattr(values, "shape", ())) == 2:
        table = values.toarray() if sparse.issparse(values) else np.asarray(values)  # type: ignore[attr-defined]
        values = (table[:, 0] if table.shape[1] == 1 else table).tolist()
    if len(items := list(values)) != per_text and per_text is not None:
        raise InputError(f"There are {per_text:,} texts and {len(items):,} {what}. Give one per text.")
    return items


def _is_indicator(given: list[Any]) -> bool:
    """Equally long rows of 0 and 1, which would make no sense as sets of labels."""
    rows = [row for row in given if not is_missing(row)]
    if not rows or not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows):
        return False
    return len(rows[0]) > 1 and all(is_missing(cell) or cell in (0, 1) for row in rows for cell in row)


def _read_indicator(given: list[Any]) -> tuple[Labels, list[list[Label] | None]]:
    rows: list[list[Label] | None] = []
    for number, row in enumerate(given, 1):
        missing = [True] if is_missing(row) else [*map(is_missing, row)]
        if any(missing) != all(missing):
            raise InputError(
                f"Row {number} of the label matrix is partly blank. Fill it with 0 and 1, or blank it all."
            )
        rows.append(None if all(missing) else [column for column, cell in enumerate(row) if cell])
    width = next(len(row) for row in given if not is_missing(row))
    return Labels(tuple(range(width)), multi_label=True, indicator=True), rows


def _read_values(given: list[Any]) -> tuple[Labels, list[list[Label] | None]]:
    cells = [as_label(value, f"Label {n}") for n, value in enumerate(given, 1)]
    rows = [cell if cell is None or isinstance(cell, list) else [cell] for cell in cells]
    multi_label = any(isinstance(cell, list) for cell in cells)
    return Labels.found_in((label for row in rows for label in row or ()), multi_label), rows


def _matrix(rows: list[set[Any]], width: int) -> sparse.csr_array:
    columns = np.array([column for row in rows for column in sorted(row)], dtype=np.int64)
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(len(columns), dtype=bool), columns, starts), shape=(len(rows), width))
