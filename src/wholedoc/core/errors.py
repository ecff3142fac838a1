"""Mistakes that the user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or a bad setting. The message names the cause and the fix."""


class EncoderUnavailableError(InputError):
    """The pretrained encoder is not on this machine and could not be downloaded."""


def is_out_of_memory(error: BaseException) -> bool:
    """On a GPU. Apple's has no class of error for it."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


def listing(values: Iterable[object], most: int = 8) -> str:
    """A few values, quoted for a message."""
    shown = [repr(value)[:60] for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
