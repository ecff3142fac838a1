"""The stretches of a document that can be offered as evidence: its sentences, as a rule."""

from collections.abc import Iterator

from wholedoc.core.document import Document
from wholedoc.text.sentences import sentence_ends
from wholedoc.text.tokens import cut_at_spaces

_LONGEST = 600  # characters
_CHOPPY, _MANY = 16, 20  # a list of so many shorter entries would be slow to score one by one


def passages(document: Document) -> Iterator[tuple[int, int]]:
    """Each one's start and end, without the white space around it. None crosses a boundary of the caller's."""
    # What is asked is read again with each passage, and so must not be much longer than one.
    asked = len(document.query) + max(map(len, document.options), default=0)
    for first, last in document.parts:
        ends = sentence_ends(text := document.text[first:last])
        shortest, start = asked // 2 + _CHOPPY * (len(ends) > max(_MANY, len(text) / _CHOPPY)), 0
        for end in ends:
            if end - start >= shortest or end == len(text):
                yield from _trimmed(text[start:end], first + start, max(_LONGEST, asked))
                start = end


def _trimmed(sentence: str, offset: int, longest: int) -> Iterator[tuple[int, int]]:
    for start, end in cut_at_spaces(sentence, longest):
        if rest := sentence[start:end].lstrip():
            yield offset + end - len(rest), offset + end - len(rest) + len(rest.rstrip())
