"""Excel's and LibreOffice's workbooks to a table. Cells become the strings that a CSV file would hold."""

import io
from collections.abc import Iterator
from typing import Any

from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import name_of
from wholedoc.core.progress import log
from wholedoc.data.files import File
from wholedoc.data.formats.grid import SAMPLE_ROWS, Row, body_of, find_header, tabulate
from wholedoc.data.isolation import isolated
from wholedoc.data.table import Table, Wanted, chosen_sheet

LONGEST_CELL = 32_767  # Excel cuts off the rest


def read(file: File, wanted: Wanted) -> Iterator[Table]:
    (parsed,) = isolated(_sheets, [(file.content(), file.format)])
    if isinstance(parsed, InputError):
        raise InputError(f"{file} cannot be read. {parsed} Save it again, or as CSV.")
    if not (sheets := {name: [*map(Row._make, rows)] for name, rows in parsed.items() if rows}):
        raise InputError(f"{file} is empty. Give a sheet with a header and one row for each document.")
    headers = {
        name: find_header([row for row in rows[:SAMPLE_ROWS] if row.filled], wanted.expected)
        for name, rows in sheets.items()
    }
    likely = [name for name, header in headers.items() if header.count_names(wanted.expected)]
    sheet = chosen_sheet(file, wanted.sheet, [*sheets], likely or [*sheets])
    if others := [name for name in sheets if name != sheet]:
        log.info(f"{file}: reading the sheet {sheet!r}, and not {listing(others)}.")
    body = body_of(sheets[sheet], headers[sheet], file.name, "row")
    if full := [row.line for row in body if LONGEST_CELL in map(len, row.cells)]:
        log.warning(
            f"{file}: {len(full):,} row(s), the first being row {full[0]}, have a cell as long as Excel allows, "
            "which was probably cut short. Give the documents' paths instead, or use CSV."
        )
    yield tabulate(body, headers[sheet].cells, file.name, "row")


def _sheets(content: bytes, format: str) -> dict[str, list[tuple[int, list[str]]]]:
    """Each one's rows with their numbers. Empty columns are left out, and empty rows unless they are documents."""
    import python_calamine as calamine

    book, sheets = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)), {}
    for name in (sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=(merges := format != ".ods"))  # which does not tell
        grid = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():  # a label that spans several rows
            for row in grid[top + 1 : bottom + 1]:
                row[left : left + 1] = grid[top][left : left + 1]
        rows = {n: [*map(_as_text, row)] for n, row in enumerate(grid, 1) if row.count("") < len(row)}
        used = [n for n, cells in enumerate(zip(*rows.values(), strict=True)) if any(cells)]
        sheets[name] = [(n, [row[column] for column in used]) for n, row in rows.items() if any(map(str.strip, row))]
        if len(used) == 1 and sheets[name]:
            cells = dict(sheets[name])
            sheets[name] = [(n, cells.get(n, [""])) for n in range(min(cells), max(cells) + 1)]
    return sheets


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n")
    return name_of(cell) if isinstance(cell, int | float) else str(cell)
