"""Whatever the user points at, as tables: a file, a folder, an archive, standard input or a data frame."""

import csv
import io
import os
import sys
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import mode
from typing import Any

from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import key_of
from wholedoc.core.progress import log
from wholedoc.data.documents import UNREAD_KINDS
from wholedoc.data.files import File, ending_of
from wholedoc.data.folders import ARCHIVES, files_in, files_of, table_of_files
from wholedoc.data.formats import columnar, delimited, json_records, lines, spreadsheets
from wholedoc.data.formats.extraction import EXTRACTORS
from wholedoc.data.table import Column, Table, Wanted, chosen_sheet

READERS: dict[str, Callable[[File, Wanted], Iterator[Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), delimited.read),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), spreadsheets.read),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_records.read),
    **dict.fromkeys((".parquet", ".pq"), columnar.read),
    **dict.fromkeys((".lines", ".fasttext"), lines.read),
}

_KNOWN = {*READERS, *EXTRACTORS, *ARCHIVES}
_COMPRESSED = {b"\x1f\x8b": ".gz", b"\xfd7zXZ": ".xz", b"BZh91": ".bz2", b"\x28\xb5\x2f\xfd": ".zst"}
_STARTS = {b"PAR1": ".parquet", b"%PDF-": ".pdf", b"\xd0\xcf\x11\xe0": ".xls", b"PK\x03\x04": ".zip"}
_TEXT_STARTS = {"{": ".json", "[": ".json", "<!doctype html": ".html", "<html": ".html"}
_ZIPPED = {"xl/workbook.xml": ".xlsx", "word/document.xml": ".docx", "content.xml": ".ods"}
_HEAD_BYTES = 65_536
_NOTES = "readme", "license", "licence"
_MOST_NOTES = 2  # such as a README and a licence, beside the table in an archive


def is_source(data: Any) -> bool:
    """As against a list of texts."""
    return isinstance(data, PathLike) or columnar.is_frame(data) or _is_list_of_paths(data)


@dataclass(frozen=True)
class Source:
    """It can be read more than once."""

    data: Any
    format: str | None = None  # as the user gave it
    labelled: bool = False

    def tables(self, wanted: Wanted) -> Iterator[Table]:
        if columnar.is_frame(self.data):
            yield columnar.of_frame(self.data)
        elif _is_list_of_paths(self.data):
            yield _of_documents("The list", [File.at(Path(path)) for path in self.data])
        elif isinstance(found := self._found, File):
            path, sheet = self._place
            for table in self._of_file(found, wanted._replace(sheet=sheet or wanted.sheet)):
                yield replace(table, folder=path.parent)
        else:
            yield self._of_folder(str(self.data), found, packed=False)

    def parts(self) -> dict[str, Path]:
        """If it is a folder of nothing but tables, those, by their names in it."""
        if not isinstance(self.data, str | PathLike) or not os.path.isdir(folder := self._place[0]):  # noqa: PTH112
            return {}
        assert isinstance(self._found, dict)
        return {name: folder / name for name in _tables_alone(self._found)}

    @property
    def _place(self) -> tuple[Path, str | None]:
        """With the sheet in `book.xlsx#2024`."""
        name, _, sheet = (given := os.path.expanduser(self.data)).rpartition("#")  # noqa: PTH111 (which never raises)
        return (Path(name), sheet) if os.path.isfile(name) and not os.path.exists(given) else (Path(given), None)  # noqa: PTH110, PTH113

    @cached_property
    def _found(self) -> File | dict[str, File]:
        if str(path := self._place[0]) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped in. Give a file or a folder in place of -.")
            return File.spooled("Standard input", sys.stdin.buffer, ("", ""))
        try:
            if path.is_dir():
                return files_in(path)
            if path.is_fifo():
                with path.open("rb") as pipe:
                    return File.spooled(str(path), pipe, ending_of(path.name))
        except OSError as error:
            raise File.at(path).failure(error) from error
        return File.at(path)

    def _of_file(self, file: File, wanted: Wanted) -> Iterator[Table]:
        file = _identified(file, self.format, wanted.expected)
        if file.format in READERS:
            yield from READERS[file.format](file, wanted)
        elif file.format in ARCHIVES:
            with files_of(file) as files:
                tables = [path for path, member in files.items() if member.format in READERS]
                if tables and (wanted.sheet or len(files) - len(tables) <= _MOST_NOTES):
                    member = files[chosen_sheet(file, wanted.sheet, tables, tables)]
                    if others := [path for path in files if files[path] is not member]:
                        log.warning(f"{file}: reading {member}, and not {listing(others)}.")
                    yield from READERS[member.format](member, wanted._replace(sheet=None))
                else:
                    yield self._of_folder(file.name, files, packed=True)
        else:
            hint = " With a document on each line, give --format lines, or end its name in .lines." * (
                file.format == ".txt"
            )
            log.info(f"{file} is read as one document.{hint}")
            yield _of_documents(file.name, [file])

    def _of_folder(self, name: str, files: Mapping[str, File], packed: bool) -> Table:
        tables = {path: file for path, file in files.items() if file.format in READERS}
        if _tables_alone(files):
            raise InputError(f"{name} is a folder of tables, not of documents. Give one of {listing(sorted(tables))}.")
        if len(tables) > len(others := sorted(files.keys() - tables.keys())):
            raise InputError(f"{name} has tables, and also {listing(others)}. Keep tables and documents apart.")
        if tables:
            log.warning(
                f"{name}: tables are not documents, so {listing(sorted(tables))} are left out. Give one as DATA."
            )
        return table_of_files(
            name, {path: file for path, file in files.items() if path not in tables}, self.labelled, packed
        )


def _tables_alone(files: Mapping[str, File]) -> list[str]:
    """Their names, if there is nothing else but notes on them."""
    tables = sorted(name for name, file in files.items() if file.format in READERS)
    return tables if all(Path(name).stem.lower() in _NOTES for name in files.keys() - {*tables}) else []


def _is_list_of_paths(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(item, PathLike) for item in data)


def _of_documents(name: str, files: list[File]) -> Table:
    columns = [Column("id", [file.name for file in files]), Column("text", files)]
    return Table(name, columns, range(1, len(files) + 1), typed=True, unit="file")


def _identified(file: File, given: str | None, expected: Collection[str]) -> File:
    """With the format that the user named, or else that of its extension, or else that of its first bytes."""
    if given is not None and (given := f".{given.lower().lstrip('.')}") not in _KNOWN:
        raise InputError(f"--format must be one of {', '.join(sorted(name[1:] for name in _KNOWN))}.")
    with replace(file, compression="").streaming() as stream:
        packed = None if file.format in _KNOWN else _by_start(stream.read(8), _COMPRESSED)
    file = replace(file, compression=file.compression or packed or "")
    if given or file.format in UNREAD_KINDS or (file.format in _KNOWN and file.format != ".txt"):
        return replace(file, format=given or file.format)
    with file.streaming() as stream:
        head = stream.read(_HEAD_BYTES)
    if (binary := ".tar" if head[257:262] == b"ustar" else _by_start(head, _STARTS)) == ".zip":
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
            names = zipfile.ZipFile(io.BytesIO(file.content())).namelist()
            binary = next((format for name, format in _ZIPPED.items() if name in names), binary)
    return replace(file, format=binary or _kind_of_text(head, file.format, expected))


def _kind_of_text(head: bytes, format: str, expected: Collection[str]) -> str:
    """`.txt` is prose unless it shows otherwise, and anything else may be a table too."""
    # Only ASCII marks are looked for, and without its zeros UTF-16 has those too.
    text = head.replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    first = text.partition("\n")[0]
    if lines.MARK in first:
        return ".lines"
    if format == ".txt":  # which is what Excel calls a tab-separated file
        return ".tsv" if "\t" in first and {*map(key_of, first.split("\t"))}.intersection(expected) else format
    return _by_start(text.lower(), _TEXT_STARTS) or (".csv" if _is_tabular(text, expected) else ".txt")


def _is_tabular(text: str, expected: Collection[str]) -> bool:
    for delimiter in delimited.DELIMITERS:
        rows = [row for row in csv.reader(io.StringIO(text, None), delimiter=delimiter) if row]
        widths = [*map(len, rows)]
        if any(key_of(cell) in expected for row in rows[:10] for cell in row):
            return True
        if len(rows) > 2 and mode(widths) > 1 and widths.count(mode(widths)) >= 0.7 * len(rows):
            return True
    return not text


def _by_start(head: Any, formats: Mapping[Any, str]) -> str | None:
    return next((format for start, format in formats.items() if head.startswith(start)), None)
