"""Cutting documents into segments that fit an encoder. Every token lands in one."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from wholedoc.core.arrays import Ints
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.spec import Cut
from wholedoc.text.sentences import sentence_ends
from wholedoc.text.tokens import Tokens, tokenize, without_surprises

_DOCUMENTS_AT_ONCE = 256

Run = tuple[int, int]  # a segment's first token, and the one after its last


@dataclass(frozen=True, slots=True)
class Segments:
    """One document's segments, end to end and without padding. There is always at least one."""

    ids: Ints  # [tokens], special ones included
    lengths: Ints  # [segments]
    spans: Ints  # [segments, 2]: start and end in characters

    def __len__(self) -> int:
        return len(self.lengths)

    def select(self, rows: Ints) -> "Segments":
        """The segments at `rows`, which must rise."""
        kept = np.zeros(len(self), dtype=bool)
        kept[rows] = True
        return Segments(self.ids[kept.repeat(self.lengths)], self.lengths[kept], self.spans[kept])

    def evenly_spaced(self, count: int) -> "Segments":
        """At most `count` segments, from the first to the last."""
        return self if count >= len(self) else self.select(evenly_spaced(count, len(self)))

    def apart(self) -> list["Segments"]:
        """Each segment as a document of its own."""
        runs = np.split(self.ids, np.cumsum(self.lengths)[:-1])
        return [Segments(ids, self.lengths[n : n + 1], self.spans[n : n + 1]) for n, ids in enumerate(runs)]


def evenly_spaced(count: int, among: int) -> Ints:
    return np.linspace(0, among - 1, count).round().astype(int)


@dataclass(frozen=True)
class Segmenter:
    tokenizer: Tokenizer
    cut: Cut = "sentences"
    length: int = 128
    stride: int | None = None
    closed: bool = True  # whether a segment ends with SEP, as in BERT; released HATs have none

    def __post_init__(self) -> None:
        if self.stride is not None and self.stride > self.room:
            raise InputError(
                f"--stride {self.stride} would skip text: a window of {self.length} holds {self.room} tokens "
                f"beside the special ones. Use {self.room} or less."
            )

    def __getstate__(self) -> dict[str, Any]:
        # A pickled tokenizer forgets `encode_special_tokens`, so the working copy is made again.
        return {name: value for name, value in vars(self).items() if name != "_plain"}

    @cached_property
    def _plain(self) -> Tokenizer:
        return without_surprises(self.tokenizer)

    @cached_property
    def _special_ids(self) -> tuple[list[int], list[int]]:
        """What goes before a segment's tokens, and what after."""
        specials = self._plain.encode("").ids
        if not specials:
            raise InputError("The encoder's tokenizer adds no CLS token, so it is not of the BERT family.")
        return specials[:1], specials[1:] if self.closed else []

    @property
    def room(self) -> int:
        return self.length - sum(map(len, self._special_ids))

    def __call__(self, documents: Sequence[Document]) -> list[Segments]:
        return [self._segments(*pair) for pair in self._tokenized(documents)]

    def ends_of_first(self, count: int, documents: Sequence[Document]) -> list[int]:
        """For each document, the character offset before which it has at most `count` tokens."""
        return [
            int(tokens.starts[count]) if len(tokens.ids) > count else len(document.text)
            for document, tokens in self._tokenized(documents)
        ]

    def _tokenized(self, documents: Sequence[Document]) -> Iterator[tuple[Document, Tokens]]:
        for first in range(0, len(documents), _DOCUMENTS_AT_ONCE):
            some = documents[first : first + _DOCUMENTS_AT_ONCE]
            yield from zip(some, tokenize(self._plain, [document.text for document in some]), strict=True)

    def _segments(self, document: Document, tokens: Tokens) -> Segments:
        # Each token reaches to the start of the next, so spans cover white space too.
        edges = np.append(tokens.starts, len(document.text))
        runs, spans = [], []
        for start, end in [(0, len(document.text))] if self.cut == "first" else document.parts:
            first, last = _tokens_at([start, end], tokens, document.text)
            for low, high in self._runs(document.text, start, end, first, last, tokens):
                runs.append(tokens.ids[low:high])
                spans.append((start if low == first else edges[low], end if high == last else edges[high]))
        opening, closing = (np.array(ids, dtype=np.int32) for ids in self._special_ids)
        ids = np.concatenate([piece for run in runs for piece in (opening, run, closing)])
        lengths = np.array([len(run) for run in runs]) + len(opening) + len(closing)
        return Segments(ids, lengths, np.array(spans))

    def _runs(self, text: str, start: int, end: int, first: int, last: int, tokens: Tokens) -> list[Run]:
        """Cuts `text[start:end]`, which is tokens `first` to `last`."""
        if last - first <= self.room:
            return [(first, last)]
        if self.cut == "sentences":
            ends = [start + offset for offset in sentence_ends(text[start:end])]
            return _packed(first, _tokens_at(ends, tokens, text), self.room)
        # Under `first` the text was cut short before it came here, where the loss is counted and reported.
        stride = self.stride or max(self.room * 3 // 4, 1) if self.cut == "windows" else self.room
        return [(low, min(low + self.room, last)) for low in range(first, last - self.room + stride, stride)]


def _tokens_at(offsets: list[int], tokens: Tokens, text: str) -> list[int]:
    """The number of tokens before each character offset."""
    # SentencePiece counts the space before a word as the start of its token, which belongs after the cut.
    cuts = [offset - (0 < offset < len(text) and text[offset - 1].isspace()) for offset in offsets]
    counts = np.searchsorted(tokens.starts, np.array(cuts, dtype=tokens.starts.dtype))
    return [len(tokens.ids) if cut == len(text) > 0 else int(n) for cut, n in zip(cuts, counts, strict=True)]


def _packed(first: int, ends: list[int], room: int) -> list[Run]:
    """Whole sentences while they fit. One that fits no segment fills as many as it needs."""
    cuts = [first]
    while cuts[-1] < ends[-1]:
        limit = cuts[-1] + room
        fitting = bisect_right(ends, limit)
        cuts.append(ends[fitting - 1] if fitting and ends[fitting - 1] > cuts[-1] else limit)
    return list(pairwise(cuts))
