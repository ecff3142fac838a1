"""What every format is read into: named columns, and where in the file each row is."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import key_of

MAX_COLUMNS = 100_000

_SAMPLE_CELLS = 200


class Wanted(NamedTuple):
    """What a format's reader is told."""

    expected: Collection[str]  # the keys of columns that are likely there, which tell a header from a title
    piece: int | None = None  # about how many bytes a table should hold, if not the whole file
    sheet: str | None = None


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def mistake(name: object, line: int, message: str, unit: str = "line") -> InputError:
    return InputError(f"{name}, {unit} {line}: {message}")


class NoDocumentsError(InputError):
    pass


def no_documents(name: object) -> InputError:
    return NoDocumentsError(f"{name} has no documents. Give a file with one row for each.")


def check_width(name: object, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns, which is the limit. Give a row for each document.")


@dataclass(frozen=True, eq=False)
class Column:
    """With `absent_from`, the first line that lacks this column, `cells` has fewer entries than the table."""

    name: str
    cells: Sequence[Any]
    absent_from: int | None = None

    @property
    def key(self) -> str:
        return key_of(self.name)

    @cached_property
    def sample(self) -> list[Any]:
        """Some cells that are not blank, from all over it, since files are often sorted."""
        filled = [cell for cell in self.cells if not is_blank(cell)]
        return filled[:: len(filled) // _SAMPLE_CELLS + 1]

    def part(self, rows: slice) -> Self:
        return replace(self, cells=self.cells[rows])


@dataclass(frozen=True)
class Table:
    """The cells of a `typed` table are numbers, lists and so on as the file gave them; others are strings."""

    name: str
    columns: Sequence[Column]
    lines: Sequence[int]
    typed: bool = False
    unit: str = "line"  # that those count
    folder: Path = Path()  # that paths in its cells start from
    whole_labels: bool = False  # no label cell is a list, whatever marks it has

    def __post_init__(self) -> None:
        if not self.lines:
            raise no_documents(self.name)

    def mistake(self, row: int, message: str) -> InputError:
        return mistake(self.name, self.lines[row], message, self.unit)

    def part(self, rows: slice) -> Self:
        return replace(self, columns=[column.part(rows) for column in self.columns], lines=self.lines[rows])

    def without(self, columns: Collection[Column]) -> Self:
        return replace(self, columns=[column for column in self.columns if column not in columns])


def chosen_sheet(name: object, sheet: str | None, sheets: Sequence[str], likely: Sequence[str]) -> str:
    """Among the tables of one file."""
    if sheet is not None:
        found = [each for each in sheets if each == sheet] or [each for each in sheets if key_of(each) == key_of(sheet)]
        if not found:
            raise InputError(f"{name} has no table {sheet!r}. Give --sheet one of {listing(sheets)}.")
        return found[0]
    if len(likely) > 1:
        raise InputError(f"{name}: the documents could be in {listing(likely)}. Choose with --sheet, or as FILE#NAME.")
    return likely[0]


def pieces[T](items: Iterable[T], size: Callable[[T], int], piece: int | None) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to a `piece` or a little more, or else all of them. There is one at least."""
    if not piece:
        yield [*items]
        return
    run: list[T] = []
    total = 0
    for item in items:
        if total >= piece:
            yield run
            run, total = [], 0
        run.append(item)
        total += size(item) + 100  # for the objects around it
    yield run
