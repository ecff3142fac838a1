"""Bytes to and from disk, compressed or not, with every failure put in the user's terms."""

import gzip
import io
import lzma
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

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


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A UTF-8 stream whose content appears at `path` only once all of it is written."""
    # Not `tempfile`, whose files only their owner can read.
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _opener(path)(draft, "wt", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            yield stream
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)


def _opener(path: Path) -> Callable[..., Any]:
    return _COMPRESSIONS.get(path.suffix.lower(), open)
