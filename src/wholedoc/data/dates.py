"""A column of dates to numbers that sort as they do."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from wholedoc.data.table import Column, Table, is_blank

_NUMERIC = re.compile(r"(\d{1,4})[./-](\d\d?)[./-](\d{1,4})(?:,? (\d\d?):(\d\d)(?::(\d\d))?(?: ?([ap])m)?)?", re.I)
_YEAR_LAST = re.compile(r"\d{3,4}(19|20)\d\d|\d\d?\.(19|20)\d\d")
_FIX = "Write each like 2024-03-31."
_WORDED = "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%Y-%m", "%m.%Y", "%m/%Y"


def read_dates(table: Table, column: Column) -> list[float]:
    """In the one way that fits every cell."""
    cells = ["" if is_blank(cell) else str(cell).strip() for cell in column.cells]
    ways: dict[str, Callable[[str], float]] = {
        "numbers": _number,
        "ISO 8601": lambda cell: _seconds(datetime.fromisoformat(cell.removesuffix(" UTC"))),
        "year first": partial(_numeric, (0, 1, 2)),
        "day first": partial(_numeric, (2, 1, 0)),
        "month first": partial(_numeric, (2, 0, 1)),
        **{form: partial(_worded, form) for form in _WORDED},
    }
    distinct = [*dict.fromkeys(cells)]
    read = {way: _as_far_as_it_fits(parse, distinct) for way, parse in ways.items()}
    if (most := max(map(len, read.values()))) < len(distinct):
        problem = f"{distinct[most]!r:.40} in {column.name!r} is not a date like the others. {_FIX}"
        raise table.mistake(cells.index(distinct[most]), problem)
    best, *others = (way for way in ways if len(read[way]) == most)
    for other in others:
        if sorted(distinct, key=read[other].__getitem__) != sorted(distinct, key=read[best].__getitem__):
            raise table.mistake(0, f"The dates in {column.name!r} could be {best} or {other}. {_FIX}")
    return [read[best][cell] for cell in cells]


def _as_far_as_it_fits(parse: Callable[[str], float], cells: list[str]) -> dict[str, float]:
    read = {}
    for cell in cells:
        try:
            read[cell] = parse(cell)
        except ValueError, OverflowError:
            break
    return read


def _number(cell: str) -> float:
    # 31122023 and 12.2023 are dates, and would not sort as numbers.
    if not math.isfinite(number := float(cell)) or _YEAR_LAST.fullmatch(cell):
        raise ValueError(cell)
    return number


def _numeric(places: tuple[int, int, int], cell: str) -> float:
    """`places` are those of the year, the month and the day."""
    if not (match := _NUMERIC.fullmatch(cell)) or (places[0] == 0 and len(match[1]) < 4):
        raise ValueError(cell)
    year, month, day = (int(match[place + 1]) for place in places)
    hour, minute, second = (int(part or 0) for part in match.group(4, 5, 6))
    year = datetime.strptime(f"{year:02}", "%y").year if year < 100 else year
    hour = hour % 12 + 12 * (match[7] in "pP") if match[7] else hour
    return _seconds(datetime(year, month, day, hour, minute, second))


def _worded(form: str, cell: str) -> float:
    return _seconds(datetime.strptime(cell, form))


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
