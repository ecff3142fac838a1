"""CSV and its relatives to a table, whatever the encoding, the delimiter and the title above the header."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean, mode
from typing import BinaryIO, NamedTuple, TextIO

import chardet

from wholedoc.core.errors import InputError
from wholedoc.core.progress import log
from wholedoc.data.files import opened
from wholedoc.data.table import Column, Table, is_blank, key_of, mistake, pieces

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_MOST_TITLE_ROWS = 10
_QUOTING_FIX = "Put the whole cell in double quotes, and double each quote inside it."


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    def count_names(self, keys: Collection[str]) -> int:
        return len({key_of(cell[:200]) for cell in self.cells}.intersection(keys))


@dataclass(frozen=True)
class _Layout:
    """One way to read a file. Of two layouts, the one with the greater `merit` explains it better."""

    delimiter: str
    header: _Row
    merit: tuple[float, ...]


def read_delimited(path: Path, expected: Collection[str], piece: int | None) -> Iterator[Table]:
    """`expected` holds the keys of columns that are likely in the header, which tell it from a title."""
    csv.field_size_limit(2**31 - 1)
    try:
        with opened(path, piece) as binary:
            stream = io.TextIOWrapper(binary, _encoding(binary, path, piece))
            layouts = [layout for mark in _DELIMITERS if (layout := _try_delimiter(stream, path, mark, expected))]
            if not layouts:
                raise InputError(f"{path} is empty. Give a file with a header and one row for each document.")
            yield from _tables(stream, path, max(layouts, key=lambda layout: layout.merit), piece)
    except UnicodeError as error:
        raise InputError(f"{path} has bytes that are not text ({error}). Save it as UTF-8.") from error


def _encoding(binary: BinaryIO, path: Path, piece: int | None) -> str:
    # Of a stream, the first piece that has more than ASCII, which every encoding but UTF-16 and UTF-32 shares.
    content = binary.read(piece or -1)
    while content.isascii() and b"\0" not in content and (more := binary.read(piece or -1)):
        content = more
    content += binary.readline(piece or -1)  # so that no character is cut in two
    # By default only the start is examined, and the first accent may come long after it.
    encoding = chardet.detect(
        content, max_bytes=len(content) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )["encoding"]
    if encoding is None:
        raise InputError(f"{path} holds binary data, not text. Save it as CSV in UTF-8.")
    if not encoding.lower().startswith("utf") and not content.isascii():
        log.info(f"{path}: read as {encoding}. If accents look wrong, save it as UTF-8.")
    return encoding


def _rows(stream: TextIO, path: Path, delimiter: str, *, strict: bool = True, quotes: bool = True) -> Iterator[_Row]:
    stream.seek(0)
    quotechar = '"' if quotes else None
    reader = csv.reader(stream, delimiter=delimiter, quotechar=quotechar, strict=strict, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        problem = "A quote in this row is never closed, or text follows the closing one."
        raise mistake(path, line, f"{problem} {_QUOTING_FIX}") from error


def _try_delimiter(stream: TextIO, path: Path, delimiter: str, expected: Collection[str]) -> _Layout | None:
    sample = list(islice((r for r in _rows(stream, path, delimiter, strict=False) if r.filled), _SAMPLE_ROWS))
    if not sample:
        return None
    header = _find_header(sample, expected)
    width = len(header.cells)
    fitting = fmean(len(row.cells) == width for row in sample if row.line >= header.line)
    merit = header.count_names(expected), width > 1 and fitting > 0.5, -header.line, fitting, width
    return _Layout(delimiter, header, merit)


def _find_header(sample: list[_Row], expected: Collection[str]) -> _Row:
    """The first row that is no title. A title is narrower than the table, or padded with empty cells."""
    width = mode(len(row.cells) for row in reversed(sample))
    top = sample[:_MOST_TITLE_ROWS]
    first_full = next((row for row in top if len(row.cells) >= width and row.filled > width / 2), top[0])
    best_named = max(top, key=lambda row: row.count_names(expected))
    # Below a full row, one expected name may be a mere label, as `content` is. One column has no labels.
    names_needed = 1 if best_named.line < first_full.line or width == 1 else 2
    return best_named if best_named.count_names(expected) >= names_needed else first_full


def _tables(stream: TextIO, path: Path, layout: _Layout, piece: int | None) -> Iterator[Table]:
    def started(quotes: bool) -> Iterator[Table]:
        runs = pieces(_rows(stream, path, layout.delimiter, quotes=quotes), lambda row: sum(map(len, row.cells)), piece)
        first = _tabulate(next(runs), path, layout)
        return chain([first], (_tabulate(rows, path, layout) for rows in runs if any(row.filled for row in rows)))

    try:
        return started(quotes=True)
    except InputError:
        if layout.delimiter == "\t":
            # Many such files have no quoting at all, so that a quote is part of the text.
            with suppress(InputError):
                tables = started(quotes=False)
                log.info(f"{path}: quotes are read as part of the text.")
                return tables
        raise


def _tabulate(rows: list[_Row], path: Path, layout: _Layout) -> Table:
    header = layout.header
    if any(row.filled for row in rows[: header.line - 1] if row.line < header.line):
        log.info(f"{path}: the header is on line {header.line}, and what is above it is skipped.")
    width = max(n for n, name in enumerate(header.cells, 1) if not is_blank(name))
    # In a file of one column, `""` is the only way to write an empty document.
    body = [row for row in rows if row.line > header.line and (row.filled or width == len(row.cells) == 1)]
    if body and (skipped := sum(header.line < row.line < body[-1].line for row in rows) + 1 - len(body)):
        log.info(f"{path}: {skipped:,} empty row(s) are skipped.")
    _check_widths(body, width, path)
    _warn_of_swallowed_rows(body, layout.delimiter, path)
    columns = [
        Column(name.strip() or f"column {n + 1}", [row.cells[n] for row in body])
        for n, name in enumerate(header.cells[:width])
    ]
    return Table(path, columns, [row.line for row in body])


def _check_widths(body: list[_Row], width: int, path: Path) -> None:
    """Empty cells past the header's end are padding only if every row has them."""
    padded = max(width, min((len(row.cells) for row in body), default=0))
    for line, cells in body:
        if len(cells) != padded or not all(map(is_blank, cells[width:])):
            raise mistake(
                path,
                line,
                f"The header has {width} cell(s) and this row has {len(cells)}. Give each row one cell per "
                "column, and put a cell that holds a delimiter or a line break in double quotes.",
            )


def _warn_of_swallowed_rows(body: list[_Row], delimiter: str, path: Path) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one cell."""
    firsts, lasts = {row.cells[0] for row in body}, {row.cells[-1] for row in body}
    for line, cells in body:
        if len(cells) == 1 or not any("\n" in cell for cell in cells):
            continue
        lines = delimiter.join(cells).split("\n")
        ends_as_rows_do = lines[0].split(delimiter)[-1] in lasts or lines[-1].split(delimiter)[0] in firsts
        if ends_as_rows_do and all(text.count(delimiter) >= len(cells) - 1 for text in lines):
            log.warning(f"{path}, line {line}: a quoted cell seems to hold other rows. Check its quotes.")
            return
