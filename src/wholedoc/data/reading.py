"""From a source to a corpus: it gives tables, and their columns give documents, labels and ids."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain, islice, pairwise, starmap
from typing import Any

import numpy as np

from wholedoc.core.arrays import Bools, filled
from wholedoc.core.corpus import Columns, Corpus, Id
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels, key_of, name_of, warn_of_lookalikes
from wholedoc.core.progress import log, saying_only
from wholedoc.core.spec import Task
from wholedoc.core.tasks import corpus_for
from wholedoc.data.answers import read_answers
from wholedoc.data.columns import USUAL_NAMES, Roles, check_complete, find_roles, named
from wholedoc.data.dates import read_dates
from wholedoc.data.documents import read_documents
from wholedoc.data.files import File
from wholedoc.data.label_cells import read_labels
from wholedoc.data.sources import Source
from wholedoc.data.table import Column, NoDocumentsError, Table, Wanted, is_blank, no_documents
from wholedoc.data.task_columns import TASK_NAMES, Asked, is_option, row_per_segment

PIECE_BYTES = 16_000_000


@dataclass(frozen=True)
class Reading:
    """How to read `data`: a path, a list of paths or a data frame. What is not given here is found out."""

    data: Any
    task: Task = "document"
    _: KW_ONLY
    text: Sequence[str] = ()  # these seven name columns
    label: Sequence[str] = ()
    query: str | None = None
    options: Sequence[str] = ()
    id: str | None = None
    group: str | None = None
    date: str | None = None
    separator: str | None = None  # between the labels in a cell
    sheet: str | None = None
    format: str | None = None
    literal: bool = False  # a cell that looks like a path is only text
    labelled: bool | None = True  # whether to look for labels. With None, there need not be any
    known: Labels | None = None  # a model's, which settle how label cells are read. The corpus has only its own
    remembered: Columns = field(default_factory=Columns)  # that model's: used where they are there and none is named
    part: str | None = None  # its name in a folder of tables

    def whole(self) -> Corpus:
        (corpus,) = self._corpora(None)
        return corpus

    def pieces(self, bytes_per_row: int = 0) -> Iterator[Corpus]:
        """In flat memory, without labels. `bytes_per_row` is what the caller needs for each."""
        empty = True
        for part in self.parts():
            with part._perhaps_empty():
                for corpus in part._corpora(self._piece, bytes_per_row):
                    empty = False
                    yield corpus
        if empty and not self.part:
            raise no_documents(self.data)

    def parts(self) -> list[Reading]:
        """One for each table of a folder of them, which only `pieces` takes. Otherwise, itself."""
        return [replace(self, data=path, part=name) for name, path in self._source.parts().items()] or [self]

    def check(self) -> None:
        """Goes through the tables, so that a bad row at the end is found before the work on the rest is done."""
        for part in self.parts():
            with saying_only(logging.ERROR), part._perhaps_empty():  # all is said again when they are read
                for table, roles, asked in part._tables(self._piece):
                    if not any(isinstance(c, File) for column in roles.text for c in column.sample):  # never an error
                        part._corpus(table, roles, asked)

    @contextmanager
    def _perhaps_empty(self) -> Iterator[None]:
        """A job that writes a table in parts often leaves some with no rows."""
        try:
            yield
        except NoDocumentsError:
            if not self.part:
                raise
            log.info(f"{self.data} has no documents.")

    @property
    def _piece(self) -> int | None:
        # In the other tasks, a document may span rows, or the last row may have more options than the first.
        return PIECE_BYTES if self.task in ("document", "pair") else None

    @cached_property
    def _source(self) -> Source:
        return Source(self.data, self.format, self.labelled is not False)

    def _tables(self, piece: int | None) -> Iterator[tuple[Table, Roles, Asked]]:
        """The first decides which columns are which."""
        given = Columns(self.text, self.label, self.id, self.separator, self.query, self.options)
        names = *given.names, *self.remembered.names, *(TASK_NAMES if self.task != "document" else ())
        chosen = None
        for table in self._source.tables(Wanted(USUAL_NAMES | {*map(key_of, names)}, piece, self.sheet)):
            roles, asked = chosen = chosen or self._chosen(
                table, _with_remembered(table, self.task, given, self.remembered)
            )
            yield table, roles.within(table), asked.within(table)

    def _chosen(self, table: Table, given: Columns) -> tuple[Roles, Asked]:
        asked = Asked.find(table, self.task, given.query, given.options, [*given.text, *given.label])
        for_splits = [
            named(table, name, flag) for flag, name in (("--group", self.group), ("--date", self.date)) if name
        ]
        check_complete(table, for_splits)
        rest = table.without([*asked.columns, *(c for c in for_splits if c.key not in map(key_of, given.names))])
        return find_roles(rest, given.text, given.label, given.id, self.labelled, self.known, self.literal), asked

    def _corpora(self, piece: int | None, bytes_per_row: int = 0) -> Iterator[Corpus]:
        done = 0
        for table, roles, asked in self._tables(piece):
            for rows in _parts(roles.text, piece, bytes_per_row):
                part = table.part(rows)
                corpus = self._corpus(part, roles.part(rows), asked.within(part))
                if isinstance(corpus.ids, range):
                    numbers = range(done, done + len(corpus))
                    corpus = replace(corpus, ids=[f"{self.part}:{n}" for n in numbers] if self.part else numbers)
                yield corpus
                done += len(corpus)

    def _corpus(self, table: Table, roles: Roles, asked: Asked) -> Corpus:
        separator = self.remembered.separator if self.separator is None else self.separator
        corpus, firsts = _read_rows(table, roles, asked, separator, self.known)
        warn_of_lookalikes(table.name, corpus.labels)
        if self.group:
            cells = named(table, self.group, "--group").cells
            # A row with no group is one of its own.
            keys = [row if is_blank(cells[row]) else key_of(str(cells[row])).removesuffix(".0") for row in firsts]
            numbers: dict[object, int] = {}
            corpus = replace(corpus, groups=np.array([numbers.setdefault(key, len(numbers)) for key in keys]))
        if self.date:
            corpus = replace(corpus, dates=np.array(read_dates(table, named(table, self.date, "--date")))[firsts])
        text, label, options = ([column.name for column in group] for group in (roles.text, roles.label, asked.options))
        id, query = (column.name if column else None for column in (roles.id, asked.query))
        return replace(corpus, columns=Columns(text, label, id, separator, query, options))


def read_corpus(data: Any, task: Task = "document", **how: Any) -> Corpus:
    return Reading(data, task, **how).whole()


def stream_documents(data: Any, **how: Any) -> Iterator[Document]:
    """The texts alone, from a source of any size. A mistake at its start is found at once."""
    corpora = Reading(data, labelled=False, **how).pieces()
    return chain.from_iterable(corpus.documents for corpus in chain([*islice(corpora, 1)], corpora))


def read_table(data: Any, expected: Collection[str]) -> Table:
    (table,) = Source(data).tables(Wanted(expected))
    return table


def _parts(text: Sequence[Column], piece: int | None, bytes_per_row: int) -> Iterator[slice]:
    """A small table may stand for many files, or call for many scores."""
    if not piece:
        return iter([slice(None)])
    rows = zip(*(column.cells for column in text), strict=True)
    sizes = (
        sum(c.size if isinstance(c, File) else len(c) if isinstance(c, str) else 0 for c in cells) for cells in rows
    )
    return filled([size + bytes_per_row + 1 for size in sizes], 2 * piece)


def _with_remembered(table: Table, task: Task, given: Columns, before: Columns) -> Columns:
    def if_present(name: str | None) -> str | None:
        return name if name and _present(table, [name]) else None

    # A file may have columns for more options than the last had, which are found if they are named alike.
    options = _present(table, before.options) if task == "choice" and not all(map(is_option, before.options)) else ()
    return Columns(
        # All of the text columns or none: a model that is shown part of its text would fail silently.
        given.text or (before.text if _present(table, before.text) else ()),
        given.label or _present(table, before.label) or _present(table, ["answer"] * (task == "choice")),
        given.id or if_present(before.id),
        query=given.query or (if_present(before.query) if task in ("pair", "choice") else None),
        options=given.options or options,
    )


def _read_rows(
    table: Table, roles: Roles, asked: Asked, separator: str | None, known: Labels | None
) -> tuple[Corpus, list[int]]:
    """With the row of the table that each document starts in."""
    ids, rows, firsts = _read_ids(table, roles.id) if roles.id else None, table, [*range(len(table.lines))]
    if asked.task == "segments":
        rows, roles, counts, ids = row_per_segment(table, roles, ids)
    elif repeats := len(ids or ()) - len(set(ids or ())):
        log.warning(f"{table.name}: {repeats:,} row(s) repeat an earlier id. All of them are kept.")
    documents: list[Any] = read_documents(rows, roles.text)
    labels: Sequence[Any] | None = None
    if asked.columns:
        documents = asked.of(table, documents)
    if roles.label and asked.options:
        labels = read_answers(table, roles.label[0], documents, asked.marks)
    elif roles.label:
        labels = read_labels(rows, roles.label, separator, known)
    if asked.task == "segments":
        spans = [*starmap(slice, pairwise(accumulate(counts, initial=0)))]
        documents = [[segment.text for segment in documents[span]] for span in spans]
        firsts = firsts if len(firsts) == len(spans) else [span.start for span in spans]
        labels, table = labels and [labels[s] for s in spans], replace(rows, lines=[rows.lines[s.start] for s in spans])
    try:
        corpus = corpus_for(asked.task, documents, labels, ids)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error
    _report_rows(table, np.array([is_blank(document.text) for document in corpus.documents]), "have no text", ids)
    if roles.label:
        _report_rows(table, ~corpus.labelled, "are not labelled", ids)
    return corpus, firsts


def _present(table: Table, names: Sequence[str]) -> list[str]:
    keys = {column.key for column in table.columns}
    return [name for name in names if key_of(name) in keys]


def _read_ids(table: Table, column: Column) -> list[Id]:
    ids: list[Id] = []
    for row, cell in enumerate(column.cells):
        if isinstance(cell, list | dict):
            raise table.mistake(row, f"The id is a {type(cell).__name__}. Give a string or a number.")
        spelt = "" if cell is None else name_of(cell) if isinstance(cell, bool | float) else cell
        ids.append(cell if type(cell) is int else str(spelt).strip())
    return ids


def _report_rows(table: Table, rows: Bools, what: str, ids: Sequence[Id] | None) -> None:
    if rows.any():
        first = int(rows.argmax())
        place = f"being {ids[first]!r}" if ids and table.unit == "file" else f"on {table.unit} {table.lines[first]}"
        kind = "files" if table.unit == "file" else "rows"
        log.info(f"{table.name}: {rows.sum():,} of {len(rows):,} {kind} {what}, the first {place}.")
