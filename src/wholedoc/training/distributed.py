"""A team of several processes, joined by accelerate: over NCCL on GPUs, and over gloo on CPUs."""

import atexit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from itertools import chain
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch.distributed import all_gather_object, broadcast_object_list, new_group

from wholedoc.core.arrays import even_runs
from wholedoc.core.errors import InputError, is_out_of_memory
from wholedoc.core.spec import Device
from wholedoc.core.team import Team, alone
from wholedoc.training.runtime import Runtime


class TeamError(ConnectionError):
    """They cannot go on together. Unlike a failure that all of them share, `auto` must not step over it."""


class Processes(Team):
    """Only gradients go through the GPUs, so that no other message makes a process wait for its own."""

    def __init__(self, cpu: bool) -> None:
        state = PartialState(cpu=cpu)
        atexit.register(state.destroy_process_group)
        self.rank, self.size, self.hosts = state.process_index, state.num_processes, new_group(backend="gloo")

    def gathered[Value](self, name: str, value: Value) -> list[Value]:
        calls: list[Any] = [None] * self.size
        with _in_touch():
            all_gather_object(calls, (name, value), self.hosts)
        names, values = zip(*calls, strict=True)
        if len({*names}) == 1:
            return [*values]
        failures = (f"Process {rank} failed. {each}" for rank, each in enumerate(values) if isinstance(each, Exception))
        raise TeamError(next(failures, f"The processes are out of step: {', '.join(names)}. Give each the same files."))

    def agreed[Value](self, name: str, value: Value) -> Value:
        self.gathered(name, None)
        with _in_touch():
            broadcast_object_list(first := [value], 0, self.hosts)
        return first[0]

    def shared[Value](self, work: Callable[[slice], Value], loads: Sequence[int]) -> list[Value]:
        self.check_same("documents", loads)
        own = even_runs(loads, self.size)[self.rank]
        with alone():
            results = self._each("results", lambda: [work(own)] if own.stop > own.start else [])
        return [*chain.from_iterable(results)]

    def add_up_gradients(self, backward: Callable[[], None], parameters: Sequence[Any]) -> None:
        self._each("gradients", backward)
        own = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
        with _in_touch():
            sums = reduce(own, "sum").split([parameter.numel() for parameter in parameters])
        for parameter, gradient in zip(parameters, sums, strict=True):
            parameter.grad = gradient.view_as(parameter)

    def _each[Value](self, name: str, work: Callable[[], Value]) -> list[Value]:
        """Everyone's result. If one fails, they all do."""
        outcome: Value | Exception
        try:
            outcome = work()
        except Exception as error:
            outcome = error
        results = []
        for each in self.gathered(name, outcome):
            if isinstance(each, Exception):
                raise each
            results.append(each)
        return results


def join(device: Device) -> Processes:
    """Each takes its own GPU, as the current one."""
    runtime = Runtime.choose(device)
    if runtime.device.type == "mps":
        raise InputError("Several processes cannot share Apple's GPU. Start one, or give --device cpu.")
    team = _joined(cpu=runtime.device.type == "cpu")
    team.check_same("version of wholedoc or kind of hardware", (version("wholedoc"), runtime.formats))
    return team


_joined = cache(Processes)


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = "The GPU ran out of memory" if is_out_of_memory(error) else "Another process has stopped"
        raise TeamError(f"{cause} ({error!s:.200}).") from error
