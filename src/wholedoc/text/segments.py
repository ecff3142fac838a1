"""Cutting documents into segments that fit an encoder. Every token lands in one."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from wholedoc.core.arrays import Floats, Ints, filled
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.spec import Cut
from wholedoc.text.sentences import sentence_ends
from wholedoc.text.tokens import Tokens, tokenize, without_surprises

# Segments attend to each other within a section. Only a document of some 50,000 words has several, and they
# keep its time linear and its memory flat. Pooling always spans the whole document.
SECTION_SEGMENTS = 512

_DOCUMENTS_AT_ONCE = 256

Run = tuple[int, int]  # a segment's first token, and the one after its last


@dataclass(frozen=True, slots=True)
class Segments:
    """One document's segments, end to end and without padding. There is always at least one."""

    ids: Ints  # [tokens], special ones included
    lengths: Ints  # [segments]
    spans: Ints  # [segments, 2]: start and end in characters, or -1 for a query or an option
    # [segments, 2]: each one's pass, and its row of that pass's vectors. By default one pass, and a row for each.
    places: Ints | None = None

    @classmethod
    def joined(cls, parts: Sequence[Segments], places: Ints | None = None) -> Segments:
        ids, lengths, spans = zip(*((part.ids, part.lengths, part.spans) for part in parts), strict=True)
        return cls(np.concatenate(ids), np.concatenate(lengths), np.concatenate(spans), places)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def passes(self) -> list[int]:
        """The segments in each. A choice has a pass for each option, and no pass sees another."""
        return [len(self)] if self.places is None else np.unique(self.places[:, 0], return_counts=True)[1].tolist()

    def asked(self, query: Segments | None, options: Sequence[Segments]) -> Segments:
        """Followed by the query, and again for each option. Each of those takes one row, however long it is."""
        parts, places = [], []
        for number, option in enumerate(options or [None]):
            trailing = [replace(part, spans=np.full_like(part.spans, -1)) for part in (query, option) if part]
            rows = np.arange(len(self) + len(trailing)).repeat([1] * len(self) + [*map(len, trailing)])
            parts += [self, *trailing]
            places.append(np.column_stack([np.full_like(rows, number), rows]))
        return Segments.joined(parts, np.concatenate(places))

    def select(self, rows: Ints) -> Segments:
        """The segments at `rows`, which must rise."""
        kept = np.zeros(len(self), dtype=bool)
        kept[rows] = True
        places = None if self.places is None else self.places[kept]
        return Segments(self.ids[kept.repeat(self.lengths)], self.lengths[kept], self.spans[kept], places)

    def in_sections(self) -> list[Segments]:
        ends = np.cumsum([length for count in self.passes for length in section_lengths(count)])
        return [self.select(rows) for rows in np.split(np.arange(len(self)), ends[:-1])]

    def sharing(self) -> tuple[list[int], Ints, Floats]:
        """The number of passes and of rows in each; then each segment's row among all, and its share by tokens."""
        assert self.places is not None
        shape = (self.places[-1] + 1).tolist()
        rows = self.places @ np.array([shape[1], 1])
        return shape, rows, self.lengths / np.bincount(rows, self.lengths)[rows]

    def sample(self, tokens: int, rng: np.random.Generator) -> Ints:
        """The rows of about that many tokens: the same stretches of the text in each pass, and all that is asked."""
        starts, asked = self.spans[:, 0], self.spans[:, 0] < 0
        size = (tokens - self.lengths[asked].sum()) // (self.lengths.max() * len(self.passes))
        return np.flatnonzero(asked | np.isin(starts, rng.permutation(np.unique(starts[~asked]))[: max(size, 1)]))

    def evenly_spaced(self, count: int) -> Segments:
        """At most `count` segments, from the first to the last."""
        return self if count >= len(self) else self.select(evenly_spaced(count, len(self)))

    def apart(self) -> list[Segments]:
        """Each segment as a document of its own."""
        runs = np.split(self.ids, np.cumsum(self.lengths)[:-1])
        return [Segments(ids, self.lengths[n : n + 1], self.spans[n : n + 1]) for n, ids in enumerate(runs)]


def section_lengths(segments: int) -> list[int]:
    """As few sections as will do, of nearly equal length."""
    count = -(-segments // SECTION_SEGMENTS)
    return [(segments + section) // count for section in range(count)]


def window_sizes(lengths: Ints, tokens: int) -> list[int]:
    """In segments. They are filled from the end, so that a hypothesis always has a full window of text before it."""
    return [run.stop - run.start for run in filled(lengths[::-1], tokens)][::-1]


def evenly_spaced(count: int, among: int) -> Ints:
    return np.linspace(0, among - 1, count).round().astype(int)


@dataclass(frozen=True)
class Segmenter:
    tokenizer: Tokenizer
    cut: Cut = "sentences"
    length: int = 128
    stride: int | None = None
    closed: bool = True  # whether a segment ends with SEP, as in BERT; released HATs have none
    per_part: bool = False  # whether each of the caller's own segments gets one vector, however long it is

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
    def special_ids(self) -> tuple[list[int], list[int]]:
        """What goes before a segment's tokens, and what after."""
        specials = self._plain.encode("").ids
        if not specials:
            raise InputError("The encoder's tokenizer adds no CLS token, so it is not of the BERT family.")
        return specials[:1], specials[1:] if self.closed else []

    @property
    def room(self) -> int:
        return self.length - sum(map(len, self.special_ids))

    def __call__(self, documents: Sequence[Document]) -> list[Segments]:
        return [
            self._asked(document, self._segments(document, tokens)) for document, tokens in self._tokenized(documents)
        ]

    def _asked(self, document: Document, text: Segments) -> Segments:
        if not document.query and not document.options:
            return text
        query, *options = self([*map(Document, (document.query, *document.options))])
        return text.asked(query if document.query else None, options)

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
        edges = np.concatenate([tokens.starts, [len(document.text)]])
        runs, spans, places = [], [], []
        for part, (start, end) in enumerate([(0, len(document.text))] if self.cut == "first" else document.parts):
            first, last = _tokens_at([start, end], tokens, document.text)
            for low, high in self._runs(document.text, start, end, first, last, tokens):
                runs.append(tokens.ids[low:high])
                spans.append((start if low == first else edges[low], end if high == last else edges[high]))
                places.append((0, part))
        opening, closing = (np.array(ids, dtype=np.int32) for ids in self.special_ids)
        ids = np.concatenate([piece for run in runs for piece in (opening, run, closing)])
        lengths = np.array([len(run) for run in runs]) + len(opening) + len(closing)
        return Segments(ids, lengths, np.array(spans), np.array(places) if self.per_part else None)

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
