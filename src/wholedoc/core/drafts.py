"""A file or a folder appears whole or not at all, even if the process is killed or the disk fills up."""

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wholedoc.core.digests import digest
from wholedoc.core.errors import InputError


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a hidden place to write to. What is there at the end takes the place of `path`."""
    from filelock import FileLock

    target = path.resolve()
    desk = target.with_name(f"{_prefix(target)}{secrets.token_hex(4)}.draft")
    with writing(path):
        recover(target)
        desk.mkdir(parents=True)
        try:
            with FileLock(desk / "lock"):  # which tells `recover` that its writer is alive
                yield (draft := desk / "new")
                _flush(draft)
                if target.is_dir():  # one rename cannot replace it
                    target.rename(desk / "old")
                draft.replace(target)
        finally:
            _clear(desk, target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
        raise InputError(f"{path} cannot be written: {error.strerror or error}. {fix} another place.") from error


def recover(path: Path) -> None:
    """Clears up after any writer of `path` that was killed."""
    path = path.resolve()
    for desk in path.parent.glob(f"{glob.escape(_prefix(path))}{'[0-9a-f]' * 8}.draft"):
        from filelock import FileLock

        with suppress(OSError):  # as when its writer is still at work
            FileLock(desk / "lock", blocking=False).acquire().lock.release()
            _clear(desk, path)


def _clear(desk: Path, path: Path) -> None:
    if (desk / "old").exists() and not path.exists():
        (desk / "old").rename(path)
    shutil.rmtree(desk, ignore_errors=True)


def _prefix(path: Path) -> str:
    return f".{path.name[:40]}.{digest(path.name)[:8]}."  # the whole name might leave no room


def _flush(draft: Path) -> None:
    """A full disk may show only now, and after a power cut the rename could otherwise outlive the content."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
