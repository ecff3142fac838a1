"""Where a command's results go: a file if one is named, or else a terminal or a pipe."""

import sys
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from wholedoc.core.team import current_team


def deliver(pieces: Iterable[Any], output: Path | None, show: Callable[[Any], None] = print) -> None:
    from wholedoc.data.writing import write_json_lines, write_results

    if not current_team().leads:
        deque(pieces, maxlen=0)  # it does its share of each, and the first process has them whole
    elif output is not None:
        write_results(pieces, output)
    elif (terminal := sys.stdout).isatty():
        for piece in pieces:
            with redirect_stdout(terminal):  # whatever makes the pieces may have turned it aside
                show(piece)
    else:
        write_json_lines(pieces, sys.stdout)
