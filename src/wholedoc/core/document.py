"""A text, with the caller's own segment boundaries and what is asked about it, if there are any."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Self

from wholedoc.core.errors import InputError

MAX_CHARACTERS = 50_000_000
MAX_OPTIONS = 100

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Document:
    """`boundaries` are character offsets that no segment crosses, such as the starts of clauses.

    A `query`, which is a hypothesis or a question, is read after the text. Each of the `options` follows it in turn.
    """

    text: str
    boundaries: tuple[int, ...] = ()
    query: str = ""
    options: tuple[str, ...] = ()
    pages: tuple[int, ...] = field(default=(), repr=False, compare=False)  # the offset at which each starts
    partial: bool = field(default=False, repr=False, compare=False)  # some of its file, such as a scan, was not read

    def __post_init__(self) -> None:
        if len(self.options) == 1 or len(self.options) > MAX_OPTIONS:
            raise InputError(f"A choice needs 2 to {MAX_OPTIONS} options, and this one has {len(self.options):,}.")
        check_length(self.size)
        if self.boundaries and any(start > end for start, end in self.parts):
            raise InputError("Segment boundaries must be offsets into the text, in rising order.")
        object.__setattr__(self, "text", _whole(self.text))
        if self.query or self.options:
            object.__setattr__(self, "query", _whole(self.query))
            object.__setattr__(self, "options", tuple(map(_whole, self.options)))

    @classmethod
    def from_segments(cls, segments: Sequence[str]) -> Self:
        """The caller's own segments, joined by line breaks."""
        return cls("\n".join(segments), tuple(accumulate(len(segment) + 1 for segment in segments[:-1])))

    @property
    def parts(self) -> list[tuple[int, int]]:
        """The start and end of each stretch between boundaries."""
        return list(pairwise((0, *self.boundaries, len(self.text))))

    @property
    def size(self) -> int:
        """The characters that an encoder reads, counting the text again for each option."""
        return (len(self.text) + len(self.query)) * max(len(self.options), 1) + sum(map(len, self.options))

    @property
    def is_empty(self) -> bool:
        return (not self.text or self.text.isspace()) and not self.options

    def page_at(self, offset: int) -> int | None:
        """Counted from 1, if it came from a PDF."""
        return bisect_right(self.pages, offset) or None

    def up_to(self, end: int) -> Self:
        return replace(self, text=self.text[:end], boundaries=tuple(n for n in self.boundaries if n < end))


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"A document has {characters:,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")


def _whole(text: str) -> str:
    """Half of an emoji is no character, and tokenizers refuse it. Its stand-in keeps the offsets."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
