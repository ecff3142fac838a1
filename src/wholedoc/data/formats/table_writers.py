"""Named columns to CSV, Parquet or Excel, a piece at a time. A user's text is never written as a formula."""

import csv
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from wholedoc.core.errors import InputError
from wholedoc.core.labels import name_of
from wholedoc.data.formats.spreadsheets import LONGEST_CELL

Cells = dict[str, Any]  # for each column, an array of numbers or booleans, or a list of values or of lists of strings

_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_WHOLE = 1_048_576, 16_384, 10**11  # from which it shows a number rounded
_TOO_BIG = f"A sheet holds {_EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns and {LONGEST_CELL:,} characters in a cell."


def _write_delimited(pieces: Iterable[Cells], stream: Any, delimiter: str) -> None:
    writer = csv.writer(stream, delimiter=delimiter)
    for number, piece in enumerate(pieces):
        if not number:
            writer.writerow(piece)
        writer.writerows(zip(*map(_for_csv, piece.values()), strict=True))


def _for_csv(column: Any) -> Iterable[Any]:
    if not isinstance(column, np.ndarray):
        return (_inert(name_of(_flat(cell))) for cell in column)
    if column.dtype == bool:
        return ("true" if cell else "false" for cell in column.tolist())
    return column if column.dtype == np.float32 else column.tolist()  # as Python's floats they would grow digits


def _flat(cell: Any) -> Any:
    """A JSON list reads back as the same set, whatever marks the labels contain and however few they are."""
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops that."""
    is_formula = cell.lstrip().startswith(("=", "+", "@", "-")) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write_parquet(pieces: Iterable[Cells], stream: Any) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(name: str, column: Sequence[Any]) -> Any:
        if isinstance(column, np.ndarray):
            return pa.array(column)
        if any(isinstance(cell, list) for cell in column):
            return pa.array([cell or [] for cell in column], pa.list_(pa.string()))
        kinds = {object if type(cell) is int and abs(cell) >= 2**63 else type(cell) for cell in column}
        if kinds in ({int}, {float}, {bool}) and not (writer and writer.schema.field(name).type == pa.string()):
            return pa.array(column)
        return pa.array([name_of(cell).encode(errors="backslashreplace") for cell in column], pa.string())

    with ExitStack() as stack:
        writer = None
        for piece in pieces:
            table = pa.table({name: array(name, column) for name, column in piece.items()})
            writer = writer or stack.enter_context(pq.ParquetWriter(stream, table.schema))
            if table.schema != writer.schema:
                raise InputError("The ids start as numbers and go on as text, which Parquet cannot hold. Write CSV.")
            writer.write_table(table)


def _write_excel(pieces: Iterable[Cells], stream: Any) -> None:
    import xlsxwriter

    def rows() -> Iterator[Sequence[Any]]:
        for number, piece in enumerate(pieces):
            if not number:
                yield [*piece]
            yield from zip(
                *(c.tolist() if isinstance(c, np.ndarray) else map(_flat, c) for c in piece.values()), strict=True
            )

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 1)
        for row, cells in enumerate(rows()):
            for column, cell in enumerate(cells):
                if isinstance(cell, str) or (type(cell) is int and abs(cell) >= _EXCEL_WHOLE):
                    failed = sheet.write_string(row, column, str(cell).encode(errors="backslashreplace").decode())
                else:
                    failed = (sheet.write_boolean if isinstance(cell, bool) else sheet.write_number)(row, column, cell)
                if failed:
                    raise InputError(f"The results do not fit in Excel. {_TOO_BIG} Write CSV or Parquet.")
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


TABLE_WRITERS: dict[str, Callable[[Iterable[Cells], Any], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".xlsx": _write_excel,
    ".parquet": _write_parquet,
}
