"""Where a command's results go: a file if one is named, or else a terminal or a pipe."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def deliver(pieces: Iterable[Any], output: Path | None, show: Callable[[Any], None]) -> None:
    from wholedoc.data.writing import write_json_lines, write_results

    if output is not None:
        write_results(pieces, output)
    elif sys.stdout.isatty():
        for piece in pieces:
            show(piece)
    else:
        write_json_lines(pieces, sys.stdout)
