"""Parsers run in processes of their own. They use every core, and a file that crashes, hangs or swells fails alone."""

import faulthandler
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from wholedoc.core.errors import InputError

# What a parser may take: so much, and so much more for each byte of the file.
MEMORY, MEMORY_PER_BYTE = 1_000_000_000, 200
SECONDS, SECONDS_PER_BYTE = 30, 1e-5

_MOST_WORKERS = 8
_TOO_MUCH = "It took more memory or time than a file of its size is allowed, or crashed its parser."

Job = tuple[bytes, str]  # a file's content and its format


def isolated[Result](parse: Callable[[bytes, str], Result], jobs: Iterable[Job]) -> Iterator[Result | InputError]:
    """In order. An error's message does not name the file."""
    workers: deque[_Worker] = deque()
    try:
        for job in jobs:
            if len(workers) < min(os.cpu_count() or 1, _MOST_WORKERS):
                workers.append(_Worker())
            else:
                yield workers[0].result()
                workers.rotate(-1)
            workers[-1].start(parse, job)
        for worker in workers:
            yield worker.result()
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """Not from `multiprocessing`, which would run the caller's script again, or copy its threads."""

    process: Any = None

    def start(self, parse: Callable[[bytes, str], object], job: Job) -> None:
        self.process = self.process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        )
        size = len(job[0])
        with suppress(BrokenPipeError):
            limits = MEMORY + MEMORY_PER_BYTE * size, SECONDS + SECONDS_PER_BYTE * size
            pickle.dump((parse, job, *limits), self.process.stdin)
            self.process.stdin.flush()

    def result(self) -> Any:
        try:
            return pickle.load(self.process.stdout)
        except EOFError, pickle.UnpicklingError:
            self.stop()
            return InputError(_TOO_MUCH)

    def stop(self) -> None:
        if self.process:
            with suppress(BrokenPipeError), self.process as process:
                self.process = None
                process.kill()


def _serve() -> None:
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        parse, job, memory, seconds = pickle.load(sys.stdin.buffer)
        _limit_memory(memory)
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            result = parse(*job)
        except InputError as error:
            result = error
        except MemoryError:
            result = InputError(_TOO_MUCH)
        except Exception as error:  # each parser has errors of its own
            result = InputError(f"It is damaged, locked, too large or not a {job[1]} file ({error!s:.120}).")
        faulthandler.cancel_dump_traceback_later()
        _limit_memory(None)
        pickle.dump(result, results)
        results.flush()


def _limit_memory(most: int | None) -> None:
    if sys.platform == "linux":  # no other system enforces it
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (hard if most is None or 0 <= hard < most else most, hard))


if __name__ == "__main__":
    _serve()
