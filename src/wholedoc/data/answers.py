"""A choice's answers as files give them, to the options' numbers."""

from collections.abc import Callable, Sequence

from wholedoc.core.document import Document
from wholedoc.core.labels import name_of
from wholedoc.core.progress import log
from wholedoc.data.table import Column, Table, is_blank

_FROM_ZERO = "numbers counted from 0"


def read_answers(table: Table, column: Column, documents: list[Document], marks: Sequence[str]) -> list[int | None]:
    """In whichever one way all of them can be read. `marks` end the names of the options' columns, if each has one."""
    ways: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {
        "the options' own words": lambda options: [option.strip() for option in options],
        "the names of the options' columns": lambda options: marks[: len(options)],
        "letters": lambda options: [chr(ord("a") + number) for number in range(len(options))],
        _FROM_ZERO: lambda options: [*map(str, range(len(options)))],
    }
    said = {row: str(name_of(cell)).strip() for row, cell in enumerate(column.cells) if not is_blank(cell)}
    read = {way: {row: _place(said[row], spelt(documents[row].options)) for row in said} for way, spelt in ways.items()}
    misses = {way: [row for row, place in places.items() if place is None] for way, places in read.items()}
    best = min(misses, key=lambda way: len(misses[way]))
    if misses[best]:
        raise table.mistake(
            misses[best][0],
            f"The answer {said[misses[best][0]]!r:.60} is none of the options. "
            f"Give all answers as {_FROM_ZERO}, as letters, or in the options' own words.",
        )
    if best == "the options' own words":  # which is so only by chance where the options are numbers
        for way in (way for way in ways if not misses[way] and read[way] != read[best]):
            raise table.mistake(min(said), f"The answers could be {best} or {way}. Give them in another form.")
    log.info(f"{table.name}: the answers are read as {best}.")
    if best == _FROM_ZERO and 0 not in read[best].values():
        log.warning(f"{table.name}: no answer is 0. If they are counted from 1, subtract 1 or give letters.")
    return [*map(read[best].get, range(len(documents)))]


def _place(answer: str, names: Sequence[str]) -> int | None:
    """A spreadsheet may have changed its letter case, or made 1.0 of 1."""
    for spelling in str, lambda name: name.casefold().removesuffix(".0"):
        if spelling(answer) in (spelt := [*map(spelling, names)]):
            return spelt.index(spelling(answer))
    return None
