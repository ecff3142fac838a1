"""A file to a corpus: the format gives a table, and the table's columns give documents, labels and ids."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wholedoc.core.arrays import Bools
from wholedoc.core.corpus import Columns, Corpus, Id, as_document
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Labels, name_of
from wholedoc.core.progress import log
from wholedoc.data.columns import USUAL_NAMES, find_roles
from wholedoc.data.delimited import read_delimited
from wholedoc.data.files import format_of
from wholedoc.data.json_lines import read_json_lines
from wholedoc.data.label_cells import read_labels
from wholedoc.data.table import Column, Table, key_of

# A reader is given the path, and the keys of the columns that it can expect.
_READERS: dict[str, Callable[[Path, Collection[str]], Table]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def read_corpus(
    path: Path,
    *,
    text: Sequence[str] = (),
    label: Sequence[str] = (),
    id: str | None = None,
    separator: str | None = None,
    labelled: bool = True,
    known: Labels | None = None,
    remembered: Columns | None = None,
) -> Corpus:
    """`text`, `label` and `id` name columns, and `separator` stands between the labels in a cell.

    Without `labelled`, no label column is looked for. `known`, a model's labels, settles how label cells are
    read; the corpus still has only the labels in the file. `remembered`, the columns that model was trained on,
    are used where the file has them and no others are named.
    """
    before = remembered or Columns()
    names = *text, *label, id, *before.text, *before.label, before.id
    table = read_table(path, USUAL_NAMES | {key_of(name) for name in names if name})
    # All of the text columns or none: a model that is shown part of its text would fail silently.
    text = text or (before.text if _present(table, before.text) else ())
    label, separator = label or _present(table, before.label), separator if separator is not None else before.separator
    id = id or next(iter(_present(table, [before.id] if before.id else [])), None)
    roles = find_roles(table, text, label, id, labelled, known)
    documents = _read_documents(table, roles.text)
    labels = read_labels(table, roles.label, separator, known) if labelled else None
    ids = _read_ids(table, roles.id) if roles.id else None
    try:
        corpus = Corpus.of(documents, labels, ids)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    _report_rows(table, corpus.empty, "have no text")
    if labelled:
        _report_rows(table, ~corpus.labelled, "are not labelled")
        _warn_of_lookalikes(path, corpus.labels)
    used = [column.name for column in roles.text], [column.name for column in roles.label]
    return replace(corpus, columns=Columns(*used, roles.id.name if roles.id else None, separator))


def _present(table: Table, names: Sequence[str]) -> list[str]:
    keys = {column.key for column in table.columns}
    return [name for name in names if key_of(name) in keys]


def read_table(path: Path, expected: Collection[str]) -> Table:
    formats = f"a {', '.join(_READERS)} file, which may be compressed as .gz or .xz"
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give {formats}.")
        path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if format_of(path) not in _READERS:
        raise InputError(f"{path} is not in a format that can be read. Save it as {formats}.")
    return _READERS[format_of(path)](path, expected)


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
    if repeats := len(ids) - len(set(ids)):
        log.warning(f"{table.path}: {repeats:,} row(s) repeat an earlier id. All of them are kept.")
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
