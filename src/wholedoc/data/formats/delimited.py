"""CSV and its relatives to a table, whatever the encoding and the delimiter."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import IO

from wholedoc.core.errors import InputError
from wholedoc.core.progress import log
from wholedoc.data.files import MAX_LINE, File, encoding_of, lines_of
from wholedoc.data.formats.grid import SAMPLE_ROWS, Row, body_of, find_header, tabulate
from wholedoc.data.table import Table, Wanted, check_width, is_blank, mistake, no_documents, pieces

DELIMITERS = ",;\t|"
_QUOTING_FIX = "Put the whole cell in double quotes, and double each quote inside it."


@dataclass(frozen=True)
class _Layout:
    """One way to read a file. Of two layouts, the one with the greater `merit` explains it better."""

    delimiter: str
    header: Row
    merit: tuple[float, ...]


def read(file: File, wanted: Wanted) -> Iterator[Table]:
    csv.field_size_limit(MAX_LINE)
    with decoded(file, wanted.piece) as stream:
        layouts = [layout for mark in DELIMITERS if (layout := _try_delimiter(stream, file, mark, wanted.expected))]
        if not layouts:
            raise InputError(f"{file} is empty. Give a file with a header and one row for each document.")
        layout = max(layouts, key=lambda layout: layout.merit)
        quotes = layout.delimiter != "\t" or _is_quoted(stream, file, layout.header)
        rows = _rows(stream, file, layout.delimiter, quotes=quotes)
        width = max(number for number, name in enumerate(layout.header.cells, 1) if not is_blank(name))
        found = False
        for run in pieces(rows, lambda row: sum(map(len, row.cells)) + 50 * len(row.cells), wanted.piece):
            if body := body_of(run, layout.header, file.name):
                table, found = tabulate(body, layout.header.cells[:width], file.name), True
                _warn_of_swallowed_rows(body, layout.delimiter, file)
                yield table
        if not found:
            raise no_documents(file)


@contextmanager
def decoded(file: File, piece: int | None) -> Iterator[IO[str]]:
    try:
        with file.opened(piece) as binary:
            # Of a stream, the first piece that has more than ASCII, which every encoding but UTF-16 and UTF-32 shares.
            content = binary.read(piece or -1)
            while content.isascii() and b"\0" not in content and (more := binary.read(piece or -1)):
                content = more
            content += binary.readline(piece or -1)  # so that no character is cut in two
            if (encoding := encoding_of(content)) is None:
                raise InputError(f"{file} holds binary data, not text. Save it as CSV in UTF-8.")
            if not encoding.lower().startswith("utf") and not content.isascii():
                log.info(f"{file}: read as {encoding}. If accents look wrong, save it as UTF-8.")
            binary.seek(0)
            yield io.TextIOWrapper(binary, encoding)
    except UnicodeError as error:
        raise InputError(f"{file} has bytes that are not text ({error}). Save it as UTF-8.") from error


def _rows(stream: IO[str], file: File, delimiter: str, *, strict: bool = True, quotes: bool = True) -> Iterator[Row]:
    stream.seek(0)
    marks = {"delimiter": delimiter, "quotechar": '"' if quotes else None}
    reader, line = csv.reader(lines_of(stream, file), strict=strict, skipinitialspace=True, **marks), 1  # type: ignore[arg-type]
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        problem = "A quote in this row is never closed, or text follows the closing one."
        raise mistake(file, line, f"{problem} {_QUOTING_FIX}") from error


def _try_delimiter(stream: IO[str], file: File, delimiter: str, expected: Collection[str]) -> _Layout | None:
    rows = _rows(stream, file, delimiter, strict=False)
    if not (sample := [*islice((row for row in rows if not row.is_empty), SAMPLE_ROWS)]):
        return None
    check_width(file, len(sample[0].cells))
    header = find_header(sample, expected)
    width = len(header.cells)
    fitting = fmean(len(row.cells) == width for row in sample if row.line >= header.line)
    merit = header.count_names(expected), width > 1 and fitting > 0.5, -header.line, fitting, width
    return _Layout(delimiter, header, merit)


def _is_quoted(stream: IO[str], file: File, header: Row) -> bool:
    """Many tab-separated files have no quoting at all, so that a quote is part of the text."""

    def fits(quotes: bool) -> bool:
        with suppress(InputError):
            rows = _rows(stream, file, "\t", quotes=quotes)
            return len({len(row.cells) for row in rows if row.line >= header.line and not row.is_empty}) == 1
        return False

    if fits(quotes=True) or not fits(quotes=False):
        return True
    log.info(f"{file}: quotes are read as part of the text.")
    return False


def _warn_of_swallowed_rows(body: list[Row], delimiter: str, file: File) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one cell."""
    firsts, lasts = {row.cells[0] for row in body}, {row.cells[-1] for row in body}
    for line, cells in body:
        if len(cells) == 1 or "\n" not in (joined := delimiter.join(cells)):
            continue
        lines = joined.split("\n")
        ends_as_rows_do = lines[0].split(delimiter)[-1] in lasts or lines[-1].split(delimiter)[0] in firsts
        if ends_as_rows_do and all(text.count(delimiter) >= len(cells) - 1 for text in lines):
            log.warning(f"{file}, line {line}: a quoted cell seems to hold other rows. Check its quotes.")
            return
