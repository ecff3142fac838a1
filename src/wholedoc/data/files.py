"""Bytes to and from files, compressed or not, within limits, and with every failure put in the user's terms."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, Self

import chardet

from wholedoc.core.drafts import drafting, writing
from wholedoc.core.errors import InputError

MAX_BYTES = 4_000_000_000  # of what is held in memory
MAX_LINE = 300_000_000  # which has room for the longest document, with every character escaped
MAX_EXPANSION, FREE_EXPANSION = 200, 250_000_000  # text shrinks to a tenth at best, unless it is repeated

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open, ".zst": zstd.open}

_CHUNK_BYTES = 1 << 20
_DAMAGE = EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError, zipfile.BadZipFile


def ending_of(name: str | Path) -> tuple[str, str]:
    """The extensions of its format and of any compression: `.csv` and `.gz`."""
    path = PurePath(str(name).lower())
    if path.suffix == ".tgz":
        return ".tar", ".gz"
    return (PurePath(path.stem).suffix, path.suffix) if path.suffix in COMPRESSIONS else (path.suffix, "")


@dataclass(frozen=True, slots=True)
class File:
    """One on disk, a member of an archive, or what a pipe held."""

    name: str
    size: int  # as it is stored
    open_stored: Callable[[], IO[bytes]]
    format: str
    compression: str = ""

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> Self:
        """One that is not there fails only when it is read."""
        size = os.path.getsize(path) if os.path.isfile(path) else 0  # noqa: PTH113, PTH202 (these never raise)
        return cls(name or str(path), size, partial(_open_plain_file, path), *ending_of(path.name))

    @classmethod
    def spooled(cls, name: str, stream: IO[bytes], ending: tuple[str, str]) -> Self:
        """A copy that can be read more than once. It has no name on disk, and so cannot be left behind."""
        with writing(Path(tempfile.gettempdir())):
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(opener := partial(_reopened, copy), copy.close)
            shutil.copyfileobj(stream, copy, _CHUNK_BYTES)
            copy.flush()
        return cls(name, copy.tell(), opener, *ending)

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def streaming(self) -> Iterator[IO[bytes]]:
        """Its content, decompressed."""
        try:
            with self.open_stored() as stored:
                if not self.compression:
                    yield stored
                    return
                with COMPRESSIONS[self.compression](stored) as content:
                    yield io.BufferedReader(_Watched(content, stored, self), _CHUNK_BYTES)
        except _DAMAGE as error:
            raise self.failure(error) from error

    def content(self) -> bytes:
        check_size(self.name, self.size)
        content = io.BytesIO()
        with self.streaming() as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                check_size(self.name, content.tell() + content.write(chunk))
        return content.getvalue()

    def opened(self, piece: int | None) -> AbstractContextManager[IO[bytes]]:
        """In memory, unless it is to be read a `piece` of so many bytes at a time."""
        return self.streaming() if piece else io.BytesIO(self.content())

    def failure(self, error: Exception) -> InputError:
        if isinstance(error, OSError) and error.errno:
            return InputError(f"{self} cannot be read: {error.strerror}. Check the path and its permissions.")
        kind = self.compression or self.format
        return InputError(f"{self} is cut short, damaged or not a {kind} file ({error!s:.120}). Get a fresh copy.")


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than the limit of {MAX_BYTES:,} bytes. Split it.")


def check_expansion(name: str, stored: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION, MAX_EXPANSION * stored):
        raise InputError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, save it uncompressed."
        )


def lines_of[Line: (bytes, str)](stream: IO[Line], file: File) -> Iterator[Line]:
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(f"{file} has a line of {MAX_LINE:,} characters or more, which is the limit. Split it.")
        yield line


def encoding_of(content: bytes) -> str | None:
    """None if it is not text."""
    # By default only the start is examined, and the first accent may come long after it.
    options: dict[str, Any] = {"max_bytes": len(content) + 1, "encoding_era": chardet.EncodingEra.MODERN_WEB}
    found = chardet.detect(content, prefer_superset=True, **options)["encoding"]
    return found or (None if b"\0" in content else "utf-8")  # a few control characters pass for binary


@contextmanager
def replacing(path: Path, binary: bool = False) -> Iterator[Any]:
    """A stream, of UTF-8 unless it is `binary`, whose content appears at `path` only once all of it is written."""
    text = {"mode": "wt", "encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    opener = COMPRESSIONS.get(ending_of(path)[1], open)
    with drafting(path) as draft, opener(draft, **{"mode": "wb"} if binary else text) as stream:
        yield stream


class _Watched(io.RawIOBase):
    """Stops a stream that expands beyond reason."""

    def __init__(self, stream: io.BufferedIOBase, stored: IO[bytes], file: File) -> None:
        self.stream, self.stored, self.file = stream, stored, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.stream.readinto(memoryview(buffer)[:_CHUNK_BYTES])
        except _DAMAGE as error:  # here, or a caller that is also writing would blame its own file
            raise self.file.failure(error) from error
        check_expansion(self.file.name, self.stored.tell(), self.stream.tell())
        return count


def _open_plain_file(path: Path) -> IO[bytes]:
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        raise InputError(f"{path} is a folder, a pipe or a device. Give a file.")
    try:
        return path.open("rb")
    except ValueError as error:
        raise InputError(f"{str(path)!r:.80} is not a file's name.") from error


def _reopened(copy: IO[bytes]) -> IO[bytes]:
    stream = os.fdopen(os.dup(copy.fileno()), "rb")
    stream.seek(0)
    return stream
