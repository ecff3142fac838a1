"""What an encoder has computed, kept on disk under a digest of its input. Only training uses it."""

import math
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import diskcache
import platformdirs

from wholedoc.core.errors import InputError
from wholedoc.core.progress import log

DEFAULT_GIGABYTES = 8


class Cache:
    """Past its size, what was used longest ago makes room. If the disk fails, training goes on without it."""

    def __init__(self) -> None:
        self.folder = Path(os.environ.get("WHOLEDOC_CACHE") or platformdirs.user_cache_dir("wholedoc")).expanduser()
        size = _size()
        self._store: diskcache.Cache | None = None
        # One use fills half at most. A corpus too large for the cache would otherwise chase itself out of it.
        self._room = size // 2
        if size:
            with self._surviving():
                (self.folder / "vectors").mkdir(mode=0o700, parents=True, exist_ok=True)
                policy = {"size_limit": size, "eviction_policy": "least-recently-used"}
                self._store = diskcache.Cache(str(self.folder / "vectors"), **policy)

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        if self._store is not None:
            with self._surviving(), self._store.transact():
                return [_unsealed(self._store.get(key)) for key in keys]
        return [None] * len(keys)

    def put(self, values: Mapping[str, bytes]) -> None:
        size = sum(map(len, values.values()))
        if self._store is None or not size or self._room < 0:
            return
        self._room -= size
        if self._room < 0:
            log.warning("The cache is too small for this corpus, so some text is read again. Raise WHOLEDOC_CACHE_GB.")
        else:
            with self._surviving():
                with self._store.transact():
                    for key, value in values.items():
                        self._store.set(key, _seal(value) + value)
                self._store.cull()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            log.warning(
                f"The cache cannot be used ({error}), so training goes on without it. "
                f"Delete {self.folder / 'vectors'}, or name another folder in WHOLEDOC_CACHE."
            )
            self._store = None


def _seal(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)


def _unsealed(stored: object) -> bytes | None:
    """A damaged entry counts as a missing one, and so is made again."""
    return value if isinstance(stored, bytes) and stored[:4] == _seal(value := stored[4:]) else None


def _size() -> int:
    given = os.environ.get("WHOLEDOC_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        gigabytes = float(given)
    except ValueError:
        gigabytes = math.nan
    if not 0 <= gigabytes < math.inf:
        raise InputError(f"WHOLEDOC_CACHE_GB must be a number of gigabytes, or 0 for no cache, not {given!r}.")
    return int(gigabytes * 1e9)
