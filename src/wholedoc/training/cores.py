"""Getting the most from a CPU's cores and its memory."""

import ctypes
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import getpid

import numpy as np
import torch

from wholedoc.core.arrays import even_runs

_FEWEST_TOKENS = 1024  # for a core of its own
_MOST_TOKENS_HELD = 300_000  # by all the cores at once
_MOST_UNEVEN = 1.2  # the largest share beside the mean, past which cores would wait for longer than they gain

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def shared_among_cores[Result](work: Callable[[slice], Result], tokens: Sequence[int]) -> list[Result]:
    """Gives each core its own run of the items. That is a fifth faster than sharing every small operation."""
    runs = even_runs(tokens, cores := torch.get_num_threads())
    shares = np.array([sum(tokens[run]) for run in runs])
    uneven = shares.min() < _FEWEST_TOKENS or shares.max() > _MOST_UNEVEN * shares.mean()
    if cores == 1 or uneven or cores * max(tokens) > _MOST_TOKENS_HELD:
        return [work(slice(None))]
    try:
        return [*_workers(cores, getpid()).map(work, runs)]
    finally:
        torch.set_num_threads(cores)  # a worker's setting is also the default for threads that start later


@cache
def _workers(cores: int, process: int) -> ThreadPoolExecutor:
    """They are kept, since oneDNN's kernels are each thread's own. A forked process needs new ones."""

    def single_threaded() -> None:
        torch.get_num_threads()  # which would otherwise undo the next line, on its first use
        torch.set_num_threads(1)

    return ThreadPoolExecutor(cores, "wholedoc", single_threaded)


@cache
def keep_freed_memory() -> None:
    """glibc hands a step's activations back to the system, and faulting them in again is slow."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
