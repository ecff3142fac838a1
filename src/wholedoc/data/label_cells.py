"""Label columns to each row's label, its list of labels, or None where it was not labelled."""

from typing import Any

from wholedoc.core.corpus import as_label
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Label, Labels
from wholedoc.core.progress import log
from wholedoc.data.label_lists import NO_SEPARATOR, read_spellings
from wholedoc.data.table import Column, Table, is_blank

RowLabels = Label | list[Label] | None

_YES = {"1", "1.0", "true", "yes", "x"}
_NO = {"0", "0.0", "false", "no"}


def holds_flags(column: Column) -> bool:
    """Whether each cell says yes, no or nothing."""
    try:
        return all(map(_is_flag, set(column.cells)))
    except TypeError:  # a list is no flag
        return False


def read_labels(table: Table, columns: list[Column], separator: str | None, known: Labels | None) -> list[RowLabels]:
    if separator == "":
        raise InputError(f"--label-separator is empty. Give a mark such as ';', or {NO_SEPARATOR!r}.")
    names_a_label = known is not None and known.multi_label and columns[0].name in known.names
    if (len(columns) > 1 or names_a_label) and any(holds_flags(c) and not _is_empty(c) for c in columns):
        log.info(f"{table.name}: each 0/1 column is a label.")
        # A sheet that is only ever ticked has no other way to say no than a blank.
        ticked = not any(_word(cell) in _NO for column in columns for cell in column.cells)
        per_column = [_read_flags(table, column, blank=[] if ticked else None) for column in columns]
    else:
        per_column = [_read_values(table, column, separator, known) for column in columns]
    if len(columns) == 1 and not (known and known.multi_label):
        return per_column[0]
    return [_union(row) for row in zip(*per_column, strict=True)]


def _read_flags(table: Table, column: Column, blank: RowLabels) -> list[RowLabels]:
    if not holds_flags(column):
        row, cell = next((row, cell) for row, cell in enumerate(column.cells) if not _is_flag(cell))
        raise table.mistake(
            row, f"{column.name!r} is {cell!r:.60}, but other label columns hold 0 and 1. Write 0 or 1."
        )
    yes: list[Label] = [column.name]
    meanings = {cell: blank if is_blank(cell) else yes if _word(cell) in _YES else [] for cell in set(column.cells)}
    return [meanings[cell] for cell in column.cells]


def _read_values(table: Table, column: Column, separator: str | None, known: Labels | None) -> list[RowLabels]:
    values: list[RowLabels] = []
    for row, cell in enumerate(column.cells):
        try:
            values.append(_trimmed(as_label(cell, "The label")))
        except InputError as error:
            raise table.mistake(row, str(error)) from error
    if separator is None and (table.whole_labels or any(isinstance(value, list) for value in values)):
        return values
    first_rows = {value: row for row, value in reversed(list(enumerate(values))) if isinstance(value, str)}
    lists = read_spellings(table, first_rows, separator, known)
    # A 0/1 vector in each cell, as pandas writes a column of them, is a row of a label matrix.
    vectors = len({*map(len, lists.values())}) == 1 and all(
        {*items} <= {"0", "1", "0.0", "1.0"} for items in lists.values()
    )
    read: dict[str, RowLabels] = {
        cell: [int(float(item)) for item in items] if vectors and len(items) > 1 else _trimmed([*items])
        for cell, items in lists.items()
    }
    return [read.get(value, value) if isinstance(value, str) else value for value in values]


def _trimmed(labels: RowLabels) -> RowLabels:
    if isinstance(labels, list):
        return [label.strip() if isinstance(label, str) else label for label in labels]
    return labels.strip() if isinstance(labels, str) else labels


def _union(cells: tuple[RowLabels, ...]) -> list[Label] | None:
    given = [cell if isinstance(cell, list) else [cell] for cell in cells if cell is not None]
    return [label for labels in given for label in labels] if given else None


def _is_empty(column: Column) -> bool:
    return all(map(is_blank, column.cells))


def _is_flag(cell: Any) -> bool:
    return is_blank(cell) or (word := _word(cell)) in _YES or word in _NO


def _word(cell: Any) -> str:
    return str(cell).strip().lower()
