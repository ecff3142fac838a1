"""What every file format is read into: named columns, and the line that each row starts on."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from wholedoc.core.errors import InputError

T = TypeVar("T")


def key_of(name: str) -> str:
    """A column's name without its letter case and spacing: ` Doc ID` and `doc_id` have one key."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def mistake(path: Path, line: int, message: str) -> InputError:
    return InputError(f"{path}, line {line}: {message}")


@dataclass(frozen=True, eq=False)
class Column:
    """With `absent_from`, the first line that lacks this column, `cells` has fewer entries than the table."""

    name: str
    cells: Sequence[Any]
    absent_from: int | None = None

    @property
    def key(self) -> str:
        return key_of(self.name)


@dataclass(frozen=True)
class Table:
    """The cells of a `typed` table are numbers, lists and so on as the file gave them; others are strings."""

    path: Path
    columns: Sequence[Column]
    lines: Sequence[int]
    typed: bool = False

    def __post_init__(self) -> None:
        if not self.lines:
            raise InputError(f"{self.path} has no documents. Give a file with one row for each.")

    def mistake(self, row: int, message: str) -> InputError:
        return mistake(self.path, self.lines[row], message)


def pieces(items: Iterable[T], size: Callable[[T], int], piece: int | None) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to a `piece` or a little more, or else all of them. There is one at least."""
    run: list[T] = []
    total = 0
    for item in items:
        if piece and total >= piece:
            yield run
            run, total = [], 0
        run.append(item)
        total += size(item) if piece else 0
    yield run
