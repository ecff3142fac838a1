"""JSON Lines to a table: an object per line, and a column per key."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

from wholedoc.data.files import opened
from wholedoc.data.table import Column, Table, mistake, pieces

_FIX = 'Write one object per line, such as {"text": "...", "label": "..."}.'


def read_json_lines(path: Path, expected: Collection[str], piece: int | None) -> Iterator[Table]:
    """Keys need no finding, so the `expected` ones go unused."""
    with opened(path, piece) as stream:
        parsed = ((line, _parse(content, path, line), len(content)) for line, content in enumerate(stream, 1))
        for rows in pieces((row for row in parsed if row[1] is not None), itemgetter(2), piece):
            records = {line: record or {} for line, record, _ in rows}
            yield Table(path, _columns(records), list(records), typed=True)


def _parse(content: bytes, path: Path, line: int) -> dict[str, Any] | None:
    try:
        text = content.decode("utf-8-sig")
        if not text.strip():
            return None
        record = json.loads(text, strict=False)
    except UnicodeDecodeError as error:
        raise mistake(path, line, "This is not UTF-8 text. Save the file as UTF-8.") from error
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        raise mistake(path, line, f"This is not valid JSON ({problem}). {_FIX}") from error
    except (RecursionError, ValueError) as error:
        raise mistake(path, line, f"A value is nested too deeply or has too many digits. {_FIX}") from error
    if not isinstance(record, dict):
        raise mistake(path, line, f"This is not a JSON object. {_FIX}")
    return record


def _columns(records: dict[int, dict[str, Any]]) -> list[Column]:
    cells = defaultdict(list)
    for record in records.values():
        for name, value in record.items():
            cells[name].append(value)
    return [
        Column(name, values, next((line for line, record in records.items() if name not in record), None))
        for name, values in cells.items()
    ]
