"""Short names for long things."""

import hashlib
import zlib
from pathlib import Path


def digest(*parts: object) -> str:
    """A part is bytes, or has a `repr` that says all there is to it."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return hashed.hexdigest()


def checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            total = zlib.crc32(chunk, total)
    return total
