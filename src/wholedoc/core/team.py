"""The processes that a launcher started for one job. Without a launcher, it is a team of one.

Every process runs the same code on the same data. They share out the work of networks, and follow the first
wherever the clock decides. Only the first speaks and writes.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from wholedoc.core.digests import digest
from wholedoc.core.errors import InputError


class Team:
    """All of them must make the same calls in the same order. A call's `name` shows it if they do not."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gathered[Value](self, name: str, value: Value) -> list[Value]:
        """Each one's value, by rank."""
        return [value]

    def agreed[Value](self, name: str, value: Value) -> Value:
        """The first one's value."""
        return value

    def add_up_gradients(self, backward: Callable[[], None], parameters: Sequence[Any]) -> None:
        """`backward` gives them the gradients of its own examples. They end with the sum of everyone's."""
        backward()

    def check_same(self, what: str, value: object) -> None:
        if self.size > 1 and len({*self.gathered(what, digest(value))}) > 1:
            raise InputError(f"The processes differ in their {what}. Give each the same.")

    def shared[Value](self, work: Callable[[slice], Value], loads: Sequence[int]) -> list[Value]:
        """Each does a run of the items. All get the results in order, or else the first error."""
        return [work(slice(None))]

    def own(self, loads: Sequence[int]) -> list[int]:
        """Its items, where their order does not matter. The largest left goes to whoever has the least."""
        totals, owners = [0] * self.size, [0] * len(loads)
        for item in sorted(range(len(loads)), key=loads.__getitem__, reverse=True):
            owners[item] = lightest = totals.index(min(totals))
            totals[lightest] += loads[item]
        return [item for item, owner in enumerate(owners) if owner == self.rank]


_ALONE = Team()
_current = ContextVar("team", default=_ALONE)
current_team = _current.get


@contextmanager
def working_in(team: Team) -> Iterator[Team]:
    token = _current.set(team)
    try:
        yield team
    finally:
        _current.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """For work that may go differently in each process."""
    with working_in(_ALONE):
        yield


def launched_rank() -> int | None:
    """If `torchrun` or `accelerate launch` started this process as one of several."""
    several = {"RANK", "LOCAL_RANK"} <= os.environ.keys() and os.environ.get("WORLD_SIZE", "1") != "1"
    return int(os.environ["RANK"]) if several else None
