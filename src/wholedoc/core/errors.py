"""Mistakes that the user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

TOO_LITTLE_MEMORY = "The GPU has too little memory. Free some, or give a smaller --encoder or --device cpu."


class InputError(ValueError):
    """Bad data or a bad setting. The message names the cause and the fix."""


class EncoderUnavailableError(InputError):
    """The pretrained encoder is not on this machine and could not be downloaded."""


def is_out_of_memory(error: BaseException) -> bool:
    """On a GPU. Apple's has no class of error for it."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


@contextmanager
def explaining_gpu_memory() -> Iterator[None]:
    """For what smaller batches cannot help, such as the weights and the optimiser's state."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise InputError(TOO_LITTLE_MEMORY) from error
        raise


def listing(values: Iterable[object], most: int = 8) -> str:
    """A few values, quoted for a message."""
    shown = [repr(value)[:60] for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
