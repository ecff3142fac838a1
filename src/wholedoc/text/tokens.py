"""Text to token ids with character offsets, at any length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from tokenizers import Tokenizer

from wholedoc.core.arrays import Ints

# A tokenizer needs some hundred bytes per character, and gives one text one thread.
_PIECE = 20_000
_PIECES_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Tokens:
    ids: Ints  # [tokens]
    starts: Ints  # [tokens]: character offsets


def without_surprises(tokenizer: Tokenizer) -> Tokenizer:
    """A copy that neither truncates nor pads, and to which a literal "[SEP]" in a text is only text."""
    plain = Tokenizer.from_str(tokenizer.to_str())
    plain.no_truncation()
    plain.no_padding()
    plain.encode_special_tokens = True
    return plain


def tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> list[Tokens]:
    pieces = [(row, start, end) for row, text in enumerate(texts) for start, end in cut_at_spaces(text, _PIECE)]
    found: list[list[Ints]] = [[] for _ in texts]  # per text and piece, [2, tokens]
    for first in range(0, len(pieces), _PIECES_AT_ONCE):
        group = pieces[first : first + _PIECES_AT_ONCE]
        strings = [texts[row][start:end] for row, start, end in group]
        encodings = tokenizer.encode_batch(strings, add_special_tokens=False)
        for (row, start, _), encoding in zip(group, encodings, strict=True):
            offsets = np.fromiter(chain.from_iterable(encoding.offsets), np.int32)
            found[row].append(np.array([encoding.ids, offsets[::2] + start], dtype=np.int32))
    return [Tokens(*np.concatenate(parts, axis=1)) for parts in found]


def cut_at_spaces(text: str, longest: int) -> Iterator[tuple[int, int]]:
    """Cuts before a space, where every tokenizer starts afresh anyway."""
    start = 0
    while len(text) - start > longest:
        space = text.rfind(" ", start + 1, start + longest)
        end = space if space > 0 else start + longest
        yield start, end
        start = end
    yield start, len(text)
