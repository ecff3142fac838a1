"""JSON and JSON Lines to a table: a row for each object, and a column for each key."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, count
from operator import itemgetter
from typing import Any

from wholedoc.core.errors import InputError
from wholedoc.core.labels import key_of
from wholedoc.core.progress import log
from wholedoc.data.files import File, lines_of
from wholedoc.data.table import Column, Table, Wanted, check_width, chosen_sheet, mistake, pieces

MAX_NESTING = 100

_EXAMPLE = '{"text": "...", "label": "..."}'
_FIX = f"Write one object per line, such as {_EXAMPLE}."
_TOO_DEEP = f"A value is nested too deeply (the limit is {MAX_NESTING} levels), or has too many digits."
_DECODER = json.JSONDecoder(strict=False)
_TWO_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{[^\n]*+(?:(?<=\})|(?<=\}\r))\s++\{")
_OWN_TEXT = "text", "body", "content"  # by which an object is a document, and not a wrapper around some
_HEAD_BYTES = 16_000_000


def read(file: File, wanted: Wanted) -> Iterator[Table]:
    """`.json` is often JSON Lines too."""
    if file.format == ".json":
        with file.streaming() as stream:
            if not _TWO_LINES.match(stream.read(_HEAD_BYTES)):
                return iter([_whole(file, wanted)])
    return _by_line(file, wanted.piece)


def _by_line(file: File, piece: int | None) -> Iterator[Table]:
    with file.opened(piece) as stream:
        parsed = ((line, _parse(text, file, line), len(text)) for line, text in enumerate(lines_of(stream, file), 1))
        for rows in pieces((row for row in parsed if row[1] is not None), itemgetter(2), piece):
            yield _table(file, {line: record or {} for line, record, _ in rows}, "line")


def _parse(content: bytes, file: File, line: int) -> dict[str, Any] | None:
    try:
        if not (text := content.decode().removeprefix("\ufeff")) or text.isspace():
            return None
        record = _DECODER.decode(text)
        if text.count("[") + text.count("{") > MAX_NESTING:
            _check_nesting(record)
    except UnicodeDecodeError as error:
        raise mistake(file, line, "This is not UTF-8 text. Save the file as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise mistake(file, line, f"{_invalid(error)} {_FIX}") from error
    except (RecursionError, ValueError) as error:
        raise mistake(file, line, f"{_TOO_DEEP} {_FIX}") from error
    if not isinstance(record, dict):
        raise mistake(file, line, f"This is not a JSON object. {_FIX}")
    return record


def _invalid(error: json.JSONDecodeError) -> str:
    return f"This is not valid JSON ({error.msg.removesuffix(' at')} at character {error.colno})."


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [each for each in chain.from_iterable(inside) if isinstance(each, dict | list)]
    if level:
        raise RecursionError


def _whole(file: File, wanted: Wanted) -> Table:
    content, fix = file.content(), f"Write a list of objects, such as [{_EXAMPLE}]."
    try:
        _check_nesting(value := json.loads(content, strict=False))
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise mistake(file, error.lineno, f"{_invalid(error)} {fix}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: {_TOO_DEEP}") from error
    records = _records(value, file, wanted) if isinstance(value, dict) else value
    if not isinstance(records, list):
        raise InputError(f"{file} holds a single value. {fix}")
    items = {n: record if isinstance(record, dict) else {"text": record} for n, record in enumerate(records, 1)}
    return _table(file, items, "item")


def _records(value: dict[str, Any], file: File, wanted: Wanted) -> list[Any]:
    """From a wrapper around them, from any of the forms that pandas writes, or from the only one."""
    values, named = [*value.values()], any(key_of(key) in wanted.expected for key in value)
    if isinstance(names := value.get("columns"), list) and _all(list, value.get("data")):
        index = value["index"] if isinstance(value.get("index"), list) else []
        rows = zip(chain(index, count(len(index))), value["data"], strict=False)
        return [{"index": number} | dict(zip(map(str, names), row, strict=False)) for number, row in rows]
    lists = [key for key, inner in value.items() if _all(dict, inner)]
    if lists and not any(key_of(key) in _OWN_TEXT and isinstance(inner, str) for key, inner in value.items()):
        log.info(f"{file}: reading the list under {(key := chosen_sheet(file, wanted.sheet, lists, lists))!r}.")
        return value[key]
    if _all(list, values) and len({*map(len, values)}) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*values, strict=True)]
    if not _all(dict, values):
        return [value]
    # Each column may have its rows by their index, and there are more of those than of columns.
    if named or (len(values[0]) > len(values) and not any(key_of(key) in wanted.expected for key in values[0])):
        return [{"index": row} | {name: column.get(row) for name, column in value.items()} for row in values[0]]
    return [{"id": key} | record for key, record in value.items()]


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _table(file: File, records: Mapping[int, dict[str, Any]], unit: str) -> Table:
    cells = defaultdict(list)
    for record in records.values():
        for name, value in record.items():
            cells[name].append(value)
    check_width(file, len(cells))
    columns = []
    for name, values in cells.items():
        lacking = (line for line, record in records.items() if name not in record)
        columns += flattened(Column(name, values, next(lacking) if len(values) < len(records) else None))
    return Table(file.name, columns, [*records], typed=True, unit=unit)


def flattened(column: Column) -> list[Column]:
    """Objects give a column for each key that they all have, with a name such as `data.text`."""
    if not isinstance(next((cell for cell in column.cells if cell is not None), None), dict):
        return [column]
    objects = [cell for cell in column.cells if cell is not None]
    if not _all(dict, objects) or not (keys := [key for key in objects[0] if all(key in each for each in objects)]):
        return [column]
    inner = (Column(f"{column.name}.{k}", [c and c[k] for c in column.cells], column.absent_from) for k in keys)
    return [*chain.from_iterable(map(flattened, inner))]
