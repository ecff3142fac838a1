"""What a run did, so that it can be run again: its steps, and each choice in them that the clock made."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from wholedoc.core.errors import InputError
from wholedoc.core.folder import read_json, reading, write_json
from wholedoc.core.progress import log
from wholedoc.core.spec import Spec, flag

_FILE = "plan.json"

Choices = dict[str, list[int]]  # under each one's name, in the order that they were made

_open: ContextVar[tuple[Choices, Counter[str]] | None] = ContextVar("choices", default=None)


def by_clock(name: str, value: float) -> int:
    """A model's choices that depend on time pass through here. Each is noted, or gives way to the one noted before."""
    if (current := _open.get()) is None:
        return int(value)
    choices, taken = current
    noted = choices.setdefault(name, [])
    if taken[name] == len(noted):
        noted.append(int(value))
    taken[name] += 1
    return noted[taken[name] - 1]


@contextmanager
def following(choices: Choices) -> Iterator[None]:
    """`by_clock` repeats these, and adds any further ones to them."""
    token = _open.set((choices, Counter()))
    try:
        yield
    finally:
        _open.reset(token)


@dataclass(frozen=True)
class Step:
    """One of auto's candidates."""

    settings: dict[str, Any]  # over the run's own
    documents: int | None = None  # that it learns from, if there is no time for all
    choices: Choices = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    spec: Spec
    data: str  # a digest of the documents and their labels
    steps: list[Step] = field(default_factory=list)
    choices: Choices = field(default_factory=dict)  # outside any step

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        """From a model folder, or from that file of it."""
        if not (file := path / _FILE if path.is_dir() else path).is_file():
            raise InputError(f"There is no plan at {path}. Give a model folder, or the {_FILE} in it.")
        with reading(file):
            saved = read_json(file)
            steps = [Step(**step | {"choices": _whole_numbers(step["choices"])}) for step in saved["steps"]]
            for step in steps:
                Spec(**step.settings)  # which checks them
            return cls(Spec(**saved["spec"]), saved["data"], steps, _whole_numbers(saved["choices"]))


def planned(spec: Spec, path: str | PathLike[str] | None) -> tuple[Spec, Plan | None]:
    """The plan at that path, if there is one, with its settings. Only the device is still the caller's."""
    if path is None:
        return spec, None
    loaded = Plan.load(Path(path))
    given = asdict(replace(spec, device="auto")).items()
    if others := [
        flag(name) for name, value in given if value not in (getattr(Spec, name), getattr(loaded.spec, name))
    ]:
        log.warning(f"The plan's own settings take the place of {', '.join(others)}.")
    return replace(loaded.spec, device=spec.device), loaded


def _whole_numbers(choices: Choices) -> Choices:
    return {name: [*map(int, values)] for name, values in choices.items()}
