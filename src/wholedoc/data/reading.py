"""A file to a corpus: the format gives a table, and the table's columns give documents, labels and ids."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np

from wholedoc.core.arrays import Bools
from wholedoc.core.corpus import Columns, Corpus, Id, as_document
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Labels, name_of
from wholedoc.core.progress import log
from wholedoc.core.spec import Task
from wholedoc.core.tasks import corpus_for
from wholedoc.data.answers import read_answers
from wholedoc.data.columns import USUAL_NAMES, Roles, check_complete, find_roles, named
from wholedoc.data.delimited import read_delimited
from wholedoc.data.files import format_of
from wholedoc.data.json_lines import read_json_lines
from wholedoc.data.label_cells import read_labels
from wholedoc.data.table import Column, Table, is_blank, key_of
from wholedoc.data.task_columns import TASK_NAMES, Asked, is_option, row_per_segment

PIECE_BYTES = 16_000_000

# A reader is given the path, the keys of the columns that it can expect, and the size of a piece if it is to stream.
_READERS: dict[str, Callable[[Path, Collection[str], int | None], Iterator[Table]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def read_corpus(
    path: Path,
    task: Task = "document",
    *,
    text: Sequence[str] = (),
    label: Sequence[str] = (),
    query: str | None = None,
    options: Sequence[str] = (),
    id: str | None = None,
    separator: str | None = None,
    labelled: bool = True,
    known: Labels | None = None,
    remembered: Columns | None = None,
) -> Corpus:
    """`text`, `label`, `query`, `options` and `id` name columns, and `separator` stands between the labels in a cell.

    Without `labelled`, no label column is looked for. `known`, a model's labels, settles how label cells are
    read; the corpus still has only the labels in the file. `remembered`, the columns that model was trained on,
    are used where the file has them and no others are named.
    """
    given, before = Columns(text, label, id, separator, query, options), remembered or Columns()
    expected = USUAL_NAMES | {*map(key_of, given.names + before.names), *(TASK_NAMES if task != "document" else ())}
    table = read_table(path, expected)
    given = _with_remembered(table, task, given, before)
    asked = Asked.find(table, task, given.query, given.options, [*given.text, *given.label])
    rest = replace(table, columns=[column for column in table.columns if column not in asked.columns])
    roles = find_roles(rest, given.text, given.label, given.id, labelled, known)
    corpus = _read_rows(table, roles, asked, given.separator, known)
    if labelled:
        _warn_of_lookalikes(path, corpus.labels)
    text, label, options = ([column.name for column in group] for group in (roles.text, roles.label, asked.options))
    id, query = (column.name if column else None for column in (roles.id, asked.query))
    return replace(corpus, columns=Columns(text, label, id, given.separator, query, options))


def stream_documents(path: Path, text: Sequence[str] = ()) -> Iterator[Document]:
    """The texts alone, from a file of any size."""
    tables = _reader(path)(path, USUAL_NAMES | {*map(key_of, text)}, PIECE_BYTES)
    first = next(tables)
    names = [column.name for column in find_roles(first, text, (), None, labelled=False, known=None).text]

    def documents(table: Table) -> list[Document]:
        check_complete(table, columns := [named(table, name, "--text") for name in names])
        return _read_documents(table, columns)

    return chain(documents(first), chain.from_iterable(map(documents, tables)))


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
        before.separator if given.separator is None else given.separator,
        given.query or (if_present(before.query) if task in ("pair", "choice") else None),
        given.options or options,
    )


def _read_rows(table: Table, roles: Roles, asked: Asked, separator: str | None, known: Labels | None) -> Corpus:
    ids, rows = _read_ids(table, roles.id) if roles.id else None, table
    if asked.task == "segments":
        rows, roles, counts, ids = row_per_segment(table, roles, ids)
    elif repeats := len(ids or ()) - len(set(ids or ())):
        log.warning(f"{table.path}: {repeats:,} row(s) repeat an earlier id. All of them are kept.")
    documents: list[Any] = _read_documents(rows, roles.text)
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
        labels, table = labels and [labels[s] for s in spans], replace(rows, lines=[rows.lines[s.start] for s in spans])
    try:
        corpus = corpus_for(asked.task, documents, labels, ids)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error
    _report_rows(table, np.array([is_blank(document.text) for document in corpus.documents]), "have no text")
    if roles.label:
        _report_rows(table, ~corpus.labelled, "are not labelled")
    return corpus


def _present(table: Table, names: Sequence[str]) -> list[str]:
    keys = {column.key for column in table.columns}
    return [name for name in names if key_of(name) in keys]


def read_table(path: Path, expected: Collection[str]) -> Table:
    (table,) = _reader(path)(path, expected, None)
    return table


def _reader(path: Path) -> Callable[[Path, Collection[str], int | None], Iterator[Table]]:
    formats = f"a {', '.join(_READERS)} file, which may be compressed as .gz or .xz"
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give {formats}.")
        path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if format_of(path) not in _READERS:
        raise InputError(f"{path} is not in a format that can be read. Save it as {formats}.")
    return _READERS[format_of(path)]


def _read_documents(table: Table, columns: list[Column]) -> list[Document]:
    documents = []
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        try:
            documents.append(_join(cells))
        except InputError as error:
            raise table.mistake(row, str(error)) from error
    return documents


def _join(cells: tuple[Any, ...]) -> Document:
    """One document from a row's text cells, each a paragraph. Segments that the caller gave are kept."""
    parts = [as_document(cell, "The text") for cell in cells]
    if len(parts) == 1:
        return parts[0]
    filled = [(cell, part) for cell, part in zip(cells, parts, strict=True) if not part.is_empty]
    if not any(isinstance(cell, list) for cell in cells):
        return Document("\n\n".join(part.text for _, part in filled))
    return Document.from_segments([s for cell, _ in filled for s in (cell if isinstance(cell, list) else [cell])])


def _read_ids(table: Table, column: Column) -> list[Id]:
    ids: list[Id] = []
    for row, cell in enumerate(column.cells):
        if isinstance(cell, list | dict):
            raise table.mistake(row, f"The id is a {type(cell).__name__}. Give a string or a number.")
        ids.append(cell if type(cell) is int else "" if cell is None else name_of(cell).strip())
    return ids


def _report_rows(table: Table, rows: Bools, what: str) -> None:
    if rows.any():
        first = table.lines[int(rows.argmax())]
        log.info(f"{table.path}: {rows.sum():,} of {len(rows):,} rows {what}, the first on line {first}.")


def _warn_of_lookalikes(path: Path, labels: Labels) -> None:
    """`Tax` and `tax.` are probably one label, but only the user can say."""
    spellings = defaultdict(list)
    for name in labels.names:
        spellings[key_of(unicodedata.normalize("NFKC", name)).removesuffix(".0").rstrip(".")].append(name)
    if alike := [name for names in spellings.values() if len(names) > 1 for name in names]:
        log.warning(f"{path}: {listing(alike)} count as different labels. Spell each label one way.")
