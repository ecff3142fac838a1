"""Bytes to and from disk, compressed or not, with every failure put in the user's terms."""

import gzip
import io
import lzma
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from wholedoc.core.errors import InputError

MAX_BYTES = 4_000_000_000

_CHUNK_BYTES = 1 << 20
_COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


def format_of(path: Path) -> str:
    """The extension that names the format: `.csv` for both `a.CSV` and `a.csv.gz`."""
    inner = Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path
    return inner.suffix.lower()


@contextmanager
def streaming(path: Path) -> Iterator[BinaryIO]:
    """The file's content, decompressed."""
    try:
        with _opener(path)(path, "rb") as stream:
            yield stream
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(
            f"{path} is cut short, damaged or not a {path.suffix} file ({error}). Copy or compress it again."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from error


def read_bytes(path: Path) -> bytes:
    content = io.BytesIO()
    with streaming(path) as stream:
        while content.tell() <= MAX_BYTES and (chunk := stream.read(_CHUNK_BYTES)):
            content.write(chunk)
    if content.tell() > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES:,} bytes. Split it.")
    return content.getvalue()


def opened(path: Path, piece: int | None) -> AbstractContextManager[BinaryIO]:
    """In memory, unless it is to be read a `piece` of so many bytes at a time."""
    return streaming(path) if piece else io.BytesIO(read_bytes(path))


@contextmanager
def replacing(path: Path, binary: bool = False) -> Iterator[Any]:
    """A stream, of UTF-8 unless it is `binary`, whose content appears at `path` only once all of it is written."""
    # Not `tempfile`, whose files only their owner can read.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        text = {"mode": "wt", "encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
        with _opener(path)(draft, **{"mode": "wb"} if binary else text) as stream:
            yield stream
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)


def _opener(path: Path) -> Callable[..., Any]:
    return _COMPRESSIONS.get(path.suffix.lower(), open)
