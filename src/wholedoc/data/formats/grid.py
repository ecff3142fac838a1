"""Rows of strings to a table, whatever title is above the header. CSV files and spreadsheets share it."""

from collections.abc import Collection, Sequence
from statistics import mode
from typing import NamedTuple

from wholedoc.core.labels import key_of
from wholedoc.core.progress import log
from wholedoc.data.table import Column, Table, check_width, is_blank, mistake

SAMPLE_ROWS = 50

_MOST_TITLE_ROWS = 10


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))

    def count_names(self, keys: Collection[str]) -> int:
        return len({key_of(cell[:200]) for cell in self.cells}.intersection(keys))


def find_header(sample: Sequence[Row], expected: Collection[str]) -> Row:
    """The first row that is no title. A title is narrower than the table, or padded with empty cells."""
    width = mode(len(row.cells) for row in reversed(sample))
    top = sample[:_MOST_TITLE_ROWS]
    first_full = next((row for row in top if len(row.cells) >= width and row.filled > width / 2), top[0])
    best_named = max(top, key=lambda row: row.count_names(expected))
    # Below a full row, one expected name may be a mere label, as `content` is. One column has no labels.
    names_needed = 1 if best_named.line < first_full.line or width == 1 else 2
    return best_named if best_named.count_names(expected) >= names_needed else first_full


def body_of(rows: Sequence[Row], header: Row, name: str, unit: str = "line") -> list[Row]:
    if any(row.line < header.line and not row.is_empty for row in rows[: header.line - 1]):
        log.info(f"{name}: the header is on {unit} {header.line}, and what is above it is skipped.")
    # In a file of one column, `""` is the only way to write an empty document.
    lone = header.filled == 1 and not is_blank(header.cells[0])
    body = [row for row in rows if row.line > header.line and (not row.is_empty or (lone and len(row.cells) == 1))]
    below = (
        body[-1].line - header.line
        if body and unit == "row"
        else sum(header.line < r.line <= body[-1].line for r in rows if body)
    )
    # As where files were joined end to end, or a header's cells are merged over two rows.
    body = body if lone else [row for row in body if row.cells != header.cells]
    if skipped := below - len(body):
        log.info(f"{name}: {skipped:,} row(s) are skipped, since they are empty or repeat the header.")
    return body


def tabulate(body: Sequence[Row], header: Sequence[str], name: str, unit: str = "line") -> Table:
    check_width(name, len(header))
    _check_widths(body, len(header), name)
    cells = zip(*(row.cells for row in body), strict=True)
    names = (cell.strip() or f"column {number}" for number, cell in enumerate(header, 1))
    return Table(name, [*map(Column, names, cells, strict=False)], [row.line for row in body], unit=unit)


def _check_widths(body: Sequence[Row], width: int, name: str) -> None:
    """Empty cells past the header's end are padding only if every row has them."""
    padded = max(width, min((len(row.cells) for row in body), default=0))
    for line, cells in body:
        if len(cells) != padded or (padded > width and not all(map(is_blank, cells[width:]))):
            raise mistake(
                name,
                line,
                f"The header has {width} cell(s) and this row has {len(cells)}. Give each row one cell per "
                "column, and put a cell that holds a delimiter or a line break in double quotes.",
            )
