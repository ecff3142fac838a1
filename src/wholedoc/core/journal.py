"""What a run notes as it goes, so that it can be resumed.

A resumed run starts again from the top. It repeats the choices that the clock made, finds its vectors in the cache,
and takes each training loop's state from here. On passing a mark, its clock moves on to where the first run's stood.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wholedoc.core.digests import checksum
from wholedoc.core.drafts import drafting, writing
from wholedoc.core.errors import InputError
from wholedoc.core.folder import MANIFEST, read_json, reading, write_json
from wholedoc.core.progress import Deadline, duration, log, skip
from wholedoc.core.spec import flag
from wholedoc.core.team import current_team

SECONDS_WORTH_KEEPING = 60  # less work than this does not stand in the way of a fresh run
STATES = "wholedoc-{}.pt"  # of training loops

_FILE, _LOCK = "wholedoc.json", "wholedoc.lock"
_AFRESH = "Delete it to start again."

Choices = dict[str, list[int]]  # under each one's name, in the order that they were made


@dataclass
class Notes:
    settings: dict[str, Any] | None = None
    inputs: dict[str, str] = field(default_factory=dict)  # digests
    choices: dict[str, Choices] = field(default_factory=dict)  # for each part of the run
    marks: dict[str, float] = field(default_factory=dict)  # the seconds at which each was reached
    interim: int | None = None  # a checksum of the model that Ctrl-C saved, which the finished one may replace

    @property
    def seconds(self) -> float:
        return max(self.marks.values(), default=0)


@dataclass
class Journal:
    folder: Path
    notes: Notes
    ousted: Notes | None = None  # those in the folder, if this run starts afresh and has not begun
    clock: Deadline = field(default_factory=Deadline)
    passed: set[str] = field(default_factory=set)
    usable: bool = True

    def begin(self, settings: Mapping[str, Any], data: str) -> None:
        """Nothing in the folder is touched before this, when the data has been read."""
        settings = json.loads(json.dumps({name: value for name, value in settings.items() if name != "device"}))
        if self.ousted:
            if (self.ousted.settings, self.ousted.inputs.get("data")) == (settings, data):
                _refuse_to_lose(self.folder, self.ousted, "or delete it")
            _empty(self.folder)
            self.ousted = None
        before, self.notes.settings = self.notes.settings or settings, settings
        if changed := [flag(name) for name in settings if settings[name] != before.get(name)]:
            raise InputError(f"{self.folder} is of a run with another {', '.join(changed)}. Give the same. {_AFRESH}")
        self.expect("data", data, "on other data. Give the same files and columns.")
        self.write()

    def expect(self, name: str, digest: str, otherwise: str) -> None:
        if self.notes.inputs.setdefault(name, digest) != digest:
            raise InputError(f"{self.folder} is of a run {otherwise} {_AFRESH}")

    def reach(self, mark: str) -> None:
        if mark in self.notes.marks:
            skip(self.notes.marks[mark] - self.clock.elapsed)
            self.passed.add(mark)
        else:
            self.note(mark)

    def note(self, mark: str) -> None:
        self.notes.marks[mark] = self.clock.elapsed
        self.passed.add(mark)
        self.write()

    @property
    def caught_up(self) -> bool:
        """With all that the first run did."""
        return self.passed >= self.notes.marks.keys()

    def note_interim(self, output: Path) -> None:
        self.notes.interim = checksum(output / MANIFEST)
        self.write()

    def has_interim(self, output: Path) -> bool:
        return (output / MANIFEST).is_file() and checksum(output / MANIFEST) == self.notes.interim

    def write(self) -> None:
        if self.usable:
            with self.surviving(), drafting(self.folder / _FILE) as draft:
                write_json(draft, asdict(self.notes))

    @contextmanager
    def surviving(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            log.warning(f"Training goes on without further checkpoints. {error}")
            self.usable = False


_open: ContextVar[Journal | None] = ContextVar("journal", default=None)
current_journal = _open.get


def checkpoint_of(output: Path) -> Path:
    return Path(f"{output.resolve() if output.name in ('', '..') else output}.checkpoint")


@contextmanager
def journalled(folder: Path, resume: bool, overwrite: bool = False) -> Iterator[Journal]:
    """The folder goes when the work is done, and stays if it was cut short with something to show."""
    from filelock import FileLock, Timeout

    if not current_team().leads:
        yield Journal(folder, Notes(), usable=False)
        return
    ours = (folder / _FILE).exists() or (folder / _LOCK).exists()
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is where the checkpoint would go, and is not one. Move it, or choose another name.")
    lock = FileLock(folder / _LOCK, blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another run is at work in {folder}. Wait for it, or choose another name.") from error
    try:
        token = _open.set(journal := _opened(folder, resume, overwrite))
        before, finished = journal.notes.seconds, False
        resumed = journal.notes.settings is not None
        try:
            yield journal
            finished = True
        finally:
            _open.reset(token)
            if journal.caught_up if finished else not (resumed or journal.ousted or journal.notes.marks):
                _empty(folder)
            elif finished:
                log.warning(f"Some of the work in {folder} could not be used, so it is kept for another --resume.")
            elif journal.notes.seconds > before:
                log.warning(f"{duration(journal.notes.seconds)} of work is in {folder}. --resume goes on from there.")
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()  # unless something is left in it


def _opened(folder: Path, resume: bool, overwrite: bool) -> Journal:
    notes = Notes()
    if (folder / _FILE).exists():
        with reading(folder, _AFRESH):
            notes = Notes(**read_json(folder / _FILE))
    if resume:
        log.info(f"Resuming after {duration(notes.seconds)}." if notes.settings else "There is nothing to resume.")
        return Journal(folder, notes)
    if not overwrite:
        _refuse_to_lose(folder, notes, "or --overwrite to start another")
    return Journal(folder, Notes(), ousted=notes if notes.settings else None)


def _refuse_to_lose(folder: Path, notes: Notes, otherwise: str) -> None:
    if notes.seconds >= SECONDS_WORTH_KEEPING:
        raise InputError(
            f"{folder} holds {duration(notes.seconds)} of an unfinished run. "
            f"Add --resume to go on with it, {otherwise}."
        )


def _empty(folder: Path) -> None:
    """Of what a run put there, and not of anything that the user did."""
    for path in (*folder.glob(STATES.format("*")), folder / _FILE):
        path.unlink(missing_ok=True)
    for draft in folder.glob(".wholedoc*.draft"):
        shutil.rmtree(draft, ignore_errors=True)
