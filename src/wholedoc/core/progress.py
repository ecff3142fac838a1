"""The clock, and what the user is told while they wait. All of it goes to stderr."""

import logging
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from time import perf_counter

log = logging.getLogger("wholedoc")

SECONDS_BETWEEN_LOG_LINES = 60

_skipped = ContextVar("seconds skipped", default=0.0)


@contextmanager
def speaking() -> Iterator[None]:
    """Shows the log on stderr."""
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def speaking_by_default() -> AbstractContextManager[None]:
    """For Python callers, whose own set-up of logging wins."""
    return nullcontext() if log.hasHandlers() or log.level else speaking()


@contextmanager
def saying_only(level: int) -> Iterator[None]:
    """For work that is done many times over. It hides progress bars too."""
    before = log.level
    log.setLevel(level)
    try:
        yield
    finally:
        log.setLevel(before)


def skip(seconds: float) -> None:
    """Moves every running clock on, over work that a resumed run need not do again."""
    _skipped.set(_skipped.get() + max(seconds, 0))


class Deadline:
    """A time budget that starts now. Without `seconds` it never runs out."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._start = perf_counter() + _skipped.get()

    @property
    def elapsed(self) -> float:
        return perf_counter() + _skipped.get() - self._start

    @property
    def left(self) -> float:
        return max(self.seconds - self.elapsed, 0.0)

    @property
    def used(self) -> float:
        """The share of the budget that is gone."""
        return min(self.elapsed / self.seconds, 1.0) if self.seconds > 0 else 1.0


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


@contextmanager
def progress(task: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done: a bar on a terminal, and a line a minute in a log."""
    clock = Deadline()

    def time_left(done: float) -> str:
        return f"{duration(clock.elapsed * (1 - done) / done)} left" if done else ""

    if sys.stderr is not None and sys.stderr.isatty() and log.level <= logging.INFO:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn

        columns = "{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}"
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            line = bar.add_task(task, total=1, left="")
            yield lambda done: bar.update(line, completed=done, left=time_left(done))
        return

    quiet = Deadline(SECONDS_BETWEEN_LOG_LINES)

    def log_now_and_then(done: float) -> None:
        nonlocal quiet
        if not quiet.left:
            log.info(f"{task}: {done:.0%}, {time_left(done)}")
            quiet = Deadline(SECONDS_BETWEEN_LOG_LINES)

    yield log_now_and_then
