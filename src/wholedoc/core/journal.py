"""What a run notes as it goes, so that it can be resumed.

A resumed run starts again from the top. It repeats the choices that the clock made, finds its vectors in the cache,
and takes each training loop's state from here. On passing a mark, its clock moves on to where the first run's stood.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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

SECONDS_WORTH_KEEPING = 60  # less work than this does not stand in the way of a fresh run

_FILE, _LOCK = "wholedoc.json", "wholedoc.lock"
_AFRESH = "Delete it to start again."

Choices = dict[str, list[int]]  # under each one's name, in the order that they were made


@dataclass
class Notes:
    settings: dict[str, Any] | None = None
    data: str | None = None  # a digest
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
    clock: Deadline = field(default_factory=Deadline)
    usable: bool = True

    def begin(self, settings: Mapping[str, Any]) -> None:
        settings = json.loads(json.dumps({name: value for name, value in settings.items() if name != "device"}))
        before, self.notes.settings = self.notes.settings or settings, settings
        if changed := [flag(name) for name in settings if settings[name] != before.get(name)]:
            raise InputError(f"{self.folder} is of a run with another {', '.join(changed)}. Give the same. {_AFRESH}")

    def check_data(self, digest: str) -> None:
        if self.notes.data not in (None, digest):
            raise InputError(f"{self.folder} is of a run on other data. Give the same files and columns. {_AFRESH}")
        self.notes.data = digest
        self.write()

    def reach(self, mark: str) -> None:
        if mark in self.notes.marks:
            skip(self.notes.marks[mark] - self.clock.elapsed)
        else:
            self.note(mark)

    def note(self, mark: str) -> None:
        self.notes.marks[mark] = self.clock.elapsed
        self.write()

    def note_interim(self, saved: Path, output: Path) -> None:
        if saved == output:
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
    spent = False
    try:
        token = _open.set(journal := Journal(folder, _notes(folder, resume, overwrite)))
        resumed, before = journal.notes.data is not None, journal.notes.seconds
        try:
            yield journal
            spent = True
        finally:
            _open.reset(token)
            spent = spent or not (resumed or journal.notes.marks)
            if not spent and journal.notes.seconds > before:
                log.warning(
                    f"{duration(journal.notes.seconds)} of work is kept in {folder}. --resume goes on from there."
                )
    finally:
        lock.release()
        if spent:
            shutil.rmtree(folder, ignore_errors=True)


def _notes(folder: Path, resume: bool, overwrite: bool) -> Notes:
    notes = Notes()
    if (folder / _FILE).exists() and (resume or not overwrite):
        with reading(folder, _AFRESH):
            notes = Notes(**read_json(folder / _FILE))
    if resume:
        log.info(f"Resuming after {duration(notes.seconds)}." if notes.data else "There is no checkpoint to resume.")
        return notes
    if notes.seconds >= SECONDS_WORTH_KEEPING:
        raise InputError(
            f"{folder} holds {duration(notes.seconds)} of an unfinished run. "
            "Add --resume to go on with it, or --overwrite to start again."
        )
    for stale in (folder / _FILE, *folder.glob("*.pt")):
        stale.unlink(missing_ok=True)
    return Notes()
