"""Running a command in one of several processes, under `torchrun` or `accelerate launch`."""

from collections.abc import Callable
from inspect import BoundArguments
from pathlib import Path

from wholedoc.core.errors import InputError
from wholedoc.core.spec import Device
from wholedoc.core.team import launched_rank

_SHARED = "train", "pretrain", "predict", "evaluate", "embed"


def run_as_launched(command: Callable[..., object], given: BoundArguments) -> None:
    """A command that cannot be shared is run by the first process alone."""
    if (rank := launched_rank()) is None or command.__name__ not in _SHARED or _on_ray(given):
        if not rank:
            command(*given.args, **given.kwargs)
        return
    from wholedoc.workflows.launch import together

    if any(value == Path("-") for value in given.arguments.values()):
        raise InputError("Several processes cannot share standard input. Give a file in place of -.")
    device: Device = next((value.device for value in given.kwargs.values() if hasattr(value, "device")), "auto")
    with together(device):
        command(*given.args, **given.kwargs)


def _on_ray(given: BoundArguments) -> bool:
    return getattr(given.kwargs.get("hardware"), "ray", None) is not None
