"""Several labels written in one cell: `["a", "b"]`, `['a', 'b']`, `a;b` or `a|b`."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from wholedoc.core.labels import Labels
from wholedoc.core.progress import log
from wholedoc.data.table import Table

NO_SEPARATOR = "none"

_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+')"""
# Commas are optional because NumPy prints none.
_QUOTED_LIST = re.compile(rf"[\[({{]\s*(?:{_QUOTED}[\s,]*+)++[\])}}]")
_NUMBER_LIST = re.compile(r"\[[-\d.,\s]*\]")
_BARE_LIST = re.compile(r"\[[^\[\]]*\]")
_OPENS_QUOTED_LIST = re.compile(r"""\[\s*['"]""")


def read_spellings(
    table: Table, cells: Mapping[str, int], separator: str | None, known: Labels | None
) -> dict[str, list[str]]:
    """`cells` maps each distinct cell to its first row. Those absent from the result are one label."""
    if separator == NO_SEPARATOR:
        return {}
    known = known or Labels(())
    unknown = {cell: row for cell, row in cells.items() if known.column(cell) is None}
    lists = _read_brackets(table, unknown)
    plain = {cell: row for cell, row in cells.items() if cell not in lists}
    if any(lists.values()):
        log.info(f"{table.name}: label cells are read as lists in brackets.")
    separator = separator or _find_separator(table, plain, known)
    if separator is None:
        return lists
    log.info(f"{table.name}: label cells are split at {separator!r}.")
    return lists | dict(_split_all(plain, separator, known))


def _read_brackets(table: Table, cells: Mapping[str, int]) -> dict[str, list[str]]:
    lists = {}
    for cell, row in cells.items():
        try:
            if (items := parse_list(cell)) is not None:
                lists[cell] = items
        except (SyntaxError, ValueError) as error:
            raise table.mistake(row, f'{cell!r:.60} is a broken list. Write it like ["a", "b"].') from error
    # `[urgent]` is a label's name, unless other cells show that brackets make a list.
    bare = [cell for cell in cells if cell not in lists and _BARE_LIST.fullmatch(cell)]
    if lists or any("," in cell for cell in bare):
        lists |= {cell: cell[1:-1].split(",") for cell in bare}
    return lists


def parse_list(cell: str) -> list[str] | None:
    if _QUOTED_LIST.fullmatch(cell):
        return [json.loads(s) if s[0] == '"' else ast.literal_eval(s) for s in re.findall(_QUOTED, cell)]
    if _NUMBER_LIST.fullmatch(cell):
        return cell[1:-1].replace(",", " ").split()
    if cell in ("set()", "()", "{}"):
        return []
    if _OPENS_QUOTED_LIST.match(cell):
        raise ValueError(cell)
    return None


def _find_separator(table: Table, cells: Mapping[str, int], known: Labels) -> str | None:
    examples = {mark: cell for mark in ";|," if (cell := _split_by(mark, cells, known))}
    marks = [mark for mark in examples if mark != ","]
    if len(marks) == 1:
        return marks[0]
    if marks:
        raise table.mistake(
            cells[examples["|"]],
            f"The label cells hold both ';' and '|', as in {examples['|']!r:.60}. "
            "Say which of them separates labels with --label-separator.",
        )
    if examples and known:
        return ","
    if examples and (cell := _doubtful_comma(cells)):
        raise table.mistake(
            cells[cell],
            f"{cell!r:.60} could be one label or several. "
            f"Give --label-separator ',' to split it, or --label-separator {NO_SEPARATOR} to keep it whole.",
        )
    return None


def _split_by(mark: str, cells: Collection[str], known: Labels) -> str | None:
    """A cell that `mark` cuts into what could be labels, given the ones that a model knows."""
    for cell, parts in _split_all((cell for cell in cells if mark in cell), mark, known):
        if len(parts) > 1:
            recognised = [known.column(part) is not None for part in parts]
            if not known or all(recognised) or (known.multi_label and (mark != "," or any(recognised))):
                return cell
    return None


def _doubtful_comma(cells: Collection[str]) -> str | None:
    """`Mergers, Acquisitions` is a name, unless one of its parts also turns up without the other."""
    parts = {cell: {part.strip() for part in cell.split(",")} for cell in cells}
    uses = Counter(part for found in parts.values() for part in found)
    return next((cell for cell in cells if "," in cell and any(uses[p] > 1 for p in parts[cell])), None)


def _split_all(cells: Iterable[str], separator: str, known: Labels) -> Iterator[tuple[str, list[str]]]:
    """Each cell with its parts. A known label is kept whole even if it contains the separator."""
    most_pieces = 1 + max((name.count(separator) for name in known.names), default=0)
    for cell in cells:
        pieces, parts = cell.split(separator), []
        while pieces:
            runs = {n: separator.join(pieces[:n]).strip() for n in range(most_pieces, 0, -1)}
            length = next((n for n, run in runs.items() if known.column(run) is not None), 1)
            parts.append(runs[length])
            del pieces[:length]
        yield cell, parts
