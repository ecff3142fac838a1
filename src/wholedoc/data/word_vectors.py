"""Word vectors as GloVe, word2vec and fastText write them: lines of text, or word2vec's binary `.bin`."""

from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.errors import InputError
from wholedoc.data.files import File

MAX_WIDTH = 4096

_LONGEST_ENTRY = 32 * MAX_WIDTH  # bytes

Entry = tuple[bytes, bytes]  # a word, and its numbers as the file has them


def check_word_vectors(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"--word-vectors is embeddings, contextual or a file, and there is no file {path}.")
    read_word_vectors(path, first=100)


def read_word_vectors(path: Path, first: int, also: Container[str] = ()) -> dict[str, Floats]:
    """The `first` words, and later ones that are in `also`, in lower case. Of `The` and `the`, the earlier counts."""
    binary = (file := File.at(path)).format == ".bin"
    vectors: dict[str, Floats] = {}
    with file.streaming() as stream:
        try:
            width, entries = _binary_entries(stream) if binary else _text_entries(stream)
            if not 1 < width <= MAX_WIDTH:
                raise ValueError(f"a word must have from 2 to {MAX_WIDTH} numbers")
            for rank, (spelling, numbers) in enumerate(entries if also else islice(entries, first)):
                word = spelling.decode(errors="replace").lower()
                if word not in vectors and (rank < first or word in also):
                    vectors[word] = _vector(word, numbers, width, binary)
            if not vectors:
                raise ValueError("it has no words")
        except ValueError as error:
            raise InputError(
                f"{path} is not a file of word vectors: {error!s:.120}. Give GloVe's or word2vec's text format, "
                "or word2vec's binary one with a name that ends in .bin."
            ) from error
    return vectors


def _vector(word: str, numbers: bytes, width: int, binary: bool) -> Floats:
    vector = np.frombuffer(numbers, "<f4") if binary else np.array(numbers.split(), dtype=np.float32)
    if len(vector) != width or not np.isfinite(vector).all():
        raise ValueError(f"{word!r:.40} does not have {width} finite numbers")
    return vector


def _text_entries(stream: IO[bytes]) -> tuple[int, Iterator[Entry]]:
    lines = (line for line in iter(lambda: stream.readline(_LONGEST_ENTRY), b"") if not line.isspace())
    opening = next(lines, b"").removeprefix(b"\xef\xbb\xbf").split()
    has_header = len(opening) == 2 and all(field.isdigit() for field in opening)  # word2vec's count and width
    width = int(opening[1]) if has_header else len(opening) - 1

    def entries() -> Iterator[Entry]:
        if not has_header:
            yield opening[0], b" ".join(opening[1:])
        for line in lines:
            word = line.rsplit(maxsplit=width)[0]  # a few of GloVe's words have spaces in them
            yield word.strip(), line[len(word) :]

    return width, entries()


def _binary_entries(stream: IO[bytes]) -> tuple[int, Iterator[Entry]]:
    header = stream.readline(100).split()
    if len(header) != 2 or not all(field.isdigit() for field in header):
        raise ValueError("it does not start with a count and a width")
    count, width = map(int, header)

    def entries() -> Iterator[Entry]:
        for _ in range(count):
            word = b"".join(islice(iter(lambda: stream.read(1), b" "), 1000)).strip()
            if len(numbers := stream.read(4 * width)) < 4 * width:
                raise ValueError("it is cut short")
            yield word, numbers

    return width, entries()
