"""A table's text columns to documents. A cell is a text, a list of segments, or a file."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from wholedoc.core.corpus import as_document
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.progress import log, progress
from wholedoc.data.files import File, check_size
from wholedoc.data.formats.extraction import EXTRACTORS, extract
from wholedoc.data.isolation import Job, isolated
from wholedoc.data.table import Column, Table, is_blank

UNREAD_KINDS = ".doc", ".rtf", ".odt", ".msg", ".png", ".jpg", ".jpeg", ".tif", ".tiff"
_ENDINGS = "|".join(map(re.escape, (*EXTRACTORS, *UNREAD_KINDS)))
_FILE_NAME = re.compile(rf"(?!\w+://)[^\n]{{1,1000}}(?:{_ENDINGS})(?:\.gz)?", re.IGNORECASE)


def names_files(column: Column, table: Table) -> bool:
    """Whether most of its cells could be the paths of documents. They need not be there."""
    sample = column.sample
    if not sample or not all(isinstance(cell, str) for cell in sample):
        return False
    names = [cell for cell in sample if _FILE_NAME.fullmatch(cell.strip()) or _is_there(cell, table)]
    # A lone "Please see report.pdf" is a text.
    spaced = len(sample) < 5 and all(" " in cell for cell in names) and not finds_files(column, table)
    return len(names) >= 0.8 * len(sample) and not spaced


def finds_files(column: Column, table: Table) -> bool:
    return any(_is_there(cell, table) for cell in column.sample)


def as_files(column: Column, table: Table) -> Column:
    return replace(column, cells=[None if is_blank(c) else File.at(_located(c, table)) for c in column.cells])


def _is_there(cell: str, table: Table) -> bool:
    return len(cell) < 1000 and os.path.isfile(_located(cell, table))  # noqa: PTH113 (which never raises)


def _located(cell: Any, table: Table) -> Path:
    """From the table's own folder, or else from the current one."""
    path = Path(os.path.expanduser(str(cell).strip().replace("\\", "/").replace("\0", "")))  # noqa: PTH111
    return path if not os.path.exists(table.folder / path) and os.path.exists(path) else table.folder / path  # noqa: PTH110


def read_documents(table: Table, columns: Sequence[Column]) -> list[Document]:
    documents = []
    for row, cells in enumerate(zip(*(_extracted(column.cells, table) for column in columns), strict=True)):
        try:
            documents.append(_join(cells) if len(cells) > 1 else as_document(cells[0], "The text"))
        except InputError as error:
            raise table.mistake(row, str(error)) from error
    return documents


def _extracted(cells: Sequence[Any], table: Table) -> Sequence[Any]:
    """With a document in each file's place. One that cannot be read is named, and is an empty document."""
    if not (files := {row: cell for row, cell in enumerate(cells) if isinstance(cell, File)}):
        return cells
    read, sent, characters = [None if row in files else cell for row, cell in enumerate(cells)], [], 0

    def jobs() -> Iterator[Job]:
        for row, file in files.items():
            try:
                content = file.content()
            except InputError as error:
                log.warning(f"Not read: {error}")
                continue
            sent.append(row)
            yield content, file.format

    with progress("Reading files") as advance:
        for done, found in enumerate(isolated(extract, jobs())):
            if isinstance(found, InputError):
                log.warning(f"Not read: {files[sent[done]]}. {found}")
                continue
            if found.unread:
                log.warning(f"Read in part: {files[sent[done]]}. {found.unread}")
            read[sent[done]] = Document(found.text, pages=found.pages, partial=bool(found.unread))
            check_size(table.name, characters := characters + len(found.text))
            advance((done + 1) / len(files))
    return read


def _join(cells: tuple[Any, ...]) -> Document:
    """One document from a row's text cells, each a paragraph. Segments that the caller gave are kept."""
    parts = [(cell, part) for cell in cells if not (part := as_document(cell, "The text")).is_empty]
    if any(isinstance(cell, list) for cell in cells):
        return Document.from_segments(
            [s for cell, part in parts for s in (cell if isinstance(cell, list) else [part.text])]
        )
    starts = accumulate((len(part.text) + 2 for _, part in parts), initial=0)
    paged = ([start + page for page in part.pages] for start, (_, part) in zip(starts, parts, strict=False))
    text, partial = "\n\n".join(part.text for _, part in parts), any(part.partial for _, part in parts)
    return Document(text, pages=tuple(next(filter(None, paged), ())), partial=partial)
