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
from wholedoc.core.journal import Choices, current_journal
from wholedoc.core.progress import log
from wholedoc.core.spec import Spec, flag
from wholedoc.core.team import current_team

_FILE = "plan.json"

_open: ContextVar[tuple[str, Choices, Counter[str]] | None] = ContextVar("choices", default=None)
_NOWHERE: tuple[str, Choices, Counter[str]] = "", {}, Counter()


def by_clock(name: str, value: float) -> int:
    """A model's choices that depend on time pass through here. Each is noted, or gives way to the one noted before.

    Among several processes, the first one's stands.
    """
    _, choices, taken = _open.get() or ("", {}, Counter())
    made = choices.setdefault(name, [])
    if taken[name] == len(made):
        made.append(int(value))
    made[taken[name]] = choice = current_team().agreed(name, made[taken[name]])
    taken[name] += 1
    return choice


def noted(name: str) -> int | None:
    """The choice that is to be repeated, for when it must be known before it would be made."""
    _, choices, taken = _open.get() or _NOWHERE
    return current_team().agreed(name, next(iter(choices.get(name, [])[taken[name] :]), None))


def place_of(name: str) -> str:
    """Tells this use of the name from every other in the run, and is the same when the run is resumed."""
    part, _, taken = _open.get() or _NOWHERE
    taken[name] += 1
    return f"{part}/{name}/{taken[name]}"


@contextmanager
def following(choices: Choices, part: str = "") -> Iterator[None]:
    """`by_clock` repeats these, with any that a resumed run made in that part, and adds further ones to them."""
    if journal := current_journal():
        choices |= journal.notes.choices.get(part, {})
        journal.notes.choices[part] = choices
    token = _open.set((part, choices, Counter()))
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

    @property
    def name(self) -> str:
        return ", ".join(map(str, [*self.settings.values(), self.documents or "all"]))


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
