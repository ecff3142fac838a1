"""What the other tasks add to a table: a hypothesis, a question and its options, or a row for each segment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from wholedoc.core.corpus import Id
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import key_of
from wholedoc.core.progress import log
from wholedoc.core.spec import Task
from wholedoc.core.tasks import document_for
from wholedoc.data.columns import Roles, check_complete, named, same_columns
from wholedoc.data.label_lists import parse_list
from wholedoc.data.table import Column, Table, is_blank

_QUERY_NAMES = {"pair": ("hypothesis", "claim", "statement"), "choice": ("question", "query", "prompt")}
_QUERY_FLAGS = {"pair": "--hypothesis", "choice": "--question"}
_OPTIONS = re.compile(r"options|choices|endings|(option|choice|ending)_?([a-z]|\d+)|[a-j]")

TASK_NAMES = frozenset({"options", "choices", "answer", *_QUERY_NAMES["pair"], *_QUERY_NAMES["choice"]})


def is_option(name: str) -> bool:
    return bool(_OPTIONS.fullmatch(key_of(name)))


def _mark(name: str) -> str:
    """The b of `Option B`, and the 1 of `choice1`."""
    return re.sub(r"^(option|choice|ending)_?", "", key_of(name))


@dataclass(frozen=True)
class Asked:
    """The columns that say what is asked about each text."""

    task: Task
    query: Column | None = None
    options: Sequence[Column] = ()

    @classmethod
    def find(cls, table: Table, task: Task, query: str | None, options: Sequence[str], taken: Sequence[str]) -> Asked:
        """`taken` are the columns that the user has given other roles."""
        if (query and task not in _QUERY_NAMES) or (options and task != "choice"):
            raise InputError("--hypothesis is for --task pair, and --question and --option are for --task choice.")
        if task not in _QUERY_NAMES:
            return cls(task)
        free = [column for column in table.columns if column.key not in map(key_of, taken)]
        usual = (column for name in _QUERY_NAMES[task] for column in free if column.key == name)
        found = cls(task, named(table, query, _QUERY_FLAGS[task]) if query else next(usual, None))
        if task == "choice":
            given = [named(table, name, "--option") for name in options]
            alike = sorted((c for c in free if is_option(c.name)), key=lambda c: _mark(c.name).zfill(3))
            found = replace(found, options=given or alike)
        if not (found.options if task == "choice" else found.query):
            what, flag = ("options", "--option") if task == "choice" else ("hypothesis", "--hypothesis")
            names = listing(column.name for column in table.columns)
            raise InputError(f"{table.name}: none of {names} seems to hold the {what}. Name it with {flag}.")
        check_complete(table, found.columns)
        log.info(f"{table.name}: what is asked is in {listing(column.name for column in found.columns)}")
        return found

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.query, *self.options) if column]

    def within(self, table: Table) -> Asked:
        """The same columns of that piece of the source."""
        query = self.query and same_columns(table, [self.query])[0]
        return replace(self, query=query, options=same_columns(table, self.options))

    def of(self, table: Table, documents: list[Document]) -> list[Document]:
        asked = []
        for row, document in enumerate(documents):
            try:
                item = document, self.query.cells[row] if self.query else None
                asked.append(document_for(self.task, (*item, self._options(row)) if self.options else item))
            except InputError as error:
                raise table.mistake(row, str(error)) from error
        return asked

    @property
    def marks(self) -> list[str]:
        return [_mark(column.name) for column in self.options] if len(self.options) > 1 else []

    def _options(self, row: int) -> list[Any]:
        cells = [column.cells[row] for column in self.options]
        options = cells if len(cells) > 1 else _as_list(cells[0])
        if not isinstance(options, list):
            raise InputError('The options must be a JSON list, such as ["yes", "no"], or have a column each.')
        return options


def _as_list(cell: Any) -> Any:
    """The list that a cell spells, as JSON or pandas would, or else the cell."""
    try:
        return (isinstance(cell, str) and parse_list(cell.strip())) or cell
    except SyntaxError, ValueError:
        return cell


def row_per_segment(table: Table, roles: Roles, ids: Sequence[Id] | None) -> tuple[Table, Roles, list[int], list[Id]]:
    """From a list of segments in each row, or from rows that share an id. With each document's segments and id."""
    if not table.typed and all(isinstance(_as_list(cell), list) or is_blank(cell) for cell in roles.text[0].cells):
        text, label = ([Column(c.name, [*map(_as_list, c.cells)]) for c in some] for some in (roles.text, roles.label))
        roles = replace(roles, text=text, label=label)
    if not any(isinstance(cell, list) for column in roles.text for cell in column.cells):
        return table, roles, *_runs_of(table, ids)
    if len(roles.text) > 1:
        raise InputError(f"{table.name}: lists of segments must be in one column. Give --text once.")
    lists = [cell if isinstance(cell, list) and cell else [cell or None] for cell in roles.text[0].cells]
    counts = [*map(len, lists)]

    def spread(column: Column) -> Column:
        cells: list[Any] = []
        for row, (cell, count) in enumerate(zip(column.cells, counts, strict=True)):
            if not is_blank(cell) and not (isinstance(cell, list) and len(cell) == count):
                raise table.mistake(row, f"There are {count:,} segment(s). Give a list with a label for each.")
            cells += [None] * count if is_blank(cell) else cell
        return Column(column.name, cells)

    segments = Column(roles.text[0].name, [segment for some in lists for segment in some])
    lines = [line for line, count in zip(table.lines, counts, strict=True) for _ in range(count)]
    spread_roles = replace(roles, text=[segments], label=[*map(spread, roles.label)])
    return replace(table, lines=lines), spread_roles, counts, [*(ids or range(len(counts)))]


def _runs_of(table: Table, ids: Sequence[Id] | None) -> tuple[list[int], list[Id]]:
    if ids is None or len(set(ids)) == len(ids) > 1:
        raise InputError(
            f"{table.name}: no two rows share an id, and no text is a list of segments. For --task segments, "
            "give a row for each segment, and name the column that says which document it is in with --id."
        )
    counts: dict[Id, int] = {}
    for identifier, run in groupby(ids):
        if identifier in counts or identifier == "":
            problem = "is apart from its document's other rows. Keep them together" if identifier else "has no id"
            raise table.mistake(sum(counts.values()), f"This segment {problem}.")
        counts[identifier] = len([*run])
    return [*counts.values()], [*counts]
