"""The `wholedoc` command. Results go to stdout and progress to stderr; a user's mistake exits with 2."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import CycloptsError

from wholedoc.cli.commands import app
from wholedoc.cli.launching import run_as_launched
from wholedoc.core.errors import InputError
from wholedoc.core.progress import log, speaking


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    with speaking():
        sys.exit(_run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        run_as_launched(command, given)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would fail once more on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CycloptsError, InputError, OSError) as error:
        log.error(f"error: {error}")
        if isinstance(error.__cause__, OSError):  # the files that a failed write left open fail again as they are freed
            sys.unraisablehook = lambda _: None
        return 2
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 130
    return 0
