"""A team of several processes, joined by accelerate: over NCCL on GPUs, and over gloo on CPUs."""

import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, reduce

from wholedoc.core.arrays import even_runs
from wholedoc.core.errors import InputError, is_out_of_memory
from wholedoc.core.spec import Device
from wholedoc.core.team import Team, Value, alone
from wholedoc.training.runtime import Runtime


class TeamError(ConnectionError):
    """They cannot go on together. Unlike a failure that all of them share, `auto` must not step over it."""


class Processes(Team):
    def __init__(self, state: PartialState) -> None:
        self.rank, self.size = state.process_index, state.num_processes

    def gathered(self, name: str, value: Value) -> list[Value]:
        with _in_touch():
            names, values = zip(*gather_object([(name, value)]), strict=True)
        if len({*names}) > 1:
            raise TeamError(f"The processes are out of step: {', '.join(names)}. Give each the same files and encoder.")
        return [*values]

    def agreed(self, name: str, value: Value) -> Value:
        self.gathered(name, None)
        with _in_touch():
            (first,) = broadcast_object_list([value])
        return value if self.leads else first

    def shared(self, work: Callable[[slice], Value], loads: Sequence[int]) -> list[Value]:
        self.check_same("documents", loads)
        own = even_runs(loads, self.size)[self.rank]
        outcome: list[Value] | Exception
        try:
            with alone():
                outcome = [work(own)] if own.stop > own.start else []
        except Exception as error:
            outcome = error
        results = []
        for each in self.gathered("results", outcome):
            if isinstance(each, Exception):
                raise each
            results += each
        return results

    def add_up_gradients(self, backward: Callable[[], None], parameters: Sequence[Any]) -> None:
        try:
            backward()
        except (InputError, MemoryError, RuntimeError) as error:  # the others are waiting for its gradients
            raise TeamError(f"Process {self.rank} failed. {error}") from error
        own = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
        with _in_touch():
            sums = reduce(own, "sum").split([parameter.numel() for parameter in parameters])
        for parameter, gradient in zip(parameters, sums, strict=True):
            parameter.grad = gradient.view_as(parameter)


def join(device: Device) -> Processes:
    """Each takes its own GPU, as the current one."""
    runtime = Runtime.choose(device)
    if runtime.device.type == "mps":
        raise InputError("Several processes cannot share Apple's GPU. Start one, or give --device cpu.")
    team = Processes(_state(cpu=runtime.device.type == "cpu"))
    team.check_same("version of wholedoc or kind of hardware", (version("wholedoc"), runtime.formats))
    return team


@cache
def _state(cpu: bool) -> PartialState:
    state = PartialState(cpu=cpu)
    atexit.register(state.destroy_process_group)
    return state


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = "The GPU ran out of memory" if is_out_of_memory(error) else "Another process has stopped"
        raise TeamError(f"{cause} ({error!s:.200}).") from error
