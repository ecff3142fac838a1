"""One pass over a stream of documents: some are held out, and the rest become examples on disk."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from wholedoc.core.document import Document
from wholedoc.core.progress import Deadline, log
from wholedoc.nn.batch import filled
from wholedoc.text.segments import Segmenter, Segments

_MOST_HELD_OUT, _ONE_IN = 200, 10
_CHARACTERS_AT_ONCE = 200_000


class Stream:
    """Gives the documents to learn from. When they have run out, `held_out` is a fair sample of all that came."""

    def __init__(self, documents: Iterable[Document], seconds: float, rng: np.random.Generator) -> None:
        self.held_out: list[Document] = []
        self.count = 0
        self._rest = self._sifted(documents, seconds, rng)

    def peek(self, characters: int) -> Iterator[str]:
        """The first texts, which will still be given in their turn."""
        seen = self._take(characters)
        self._rest = chain(seen, self._rest)
        yield from (document.text for document in seen)

    def batches(self) -> Iterator[list[Document]]:
        return iter(lambda: self._take(_CHARACTERS_AT_ONCE), [])

    def _take(self, characters: int) -> list[Document]:
        taken = []
        while characters > 0 and (document := next(self._rest, None)):
            taken.append(document)
            characters -= len(document.text)
        return taken

    def _sifted(self, documents: Iterable[Document], seconds: float, rng: np.random.Generator) -> Iterator[Document]:
        """Reservoir sampling, since the length is not known and files are often sorted."""
        held, deadline = self.held_out, Deadline(seconds)
        for document in (document for document in documents if not document.is_empty):
            if not deadline.left and self.count >= _MOST_HELD_OUT:
                log.warning(f"There was time to take in the first {self.count:,} documents. The rest are not used.")
                break
            self.count += 1
            held.insert(place := int(rng.integers(len(held) + 1)), document)
            if len(held) > _MOST_HELD_OUT:
                yield held.pop(place - 1 if rng.integers(self.count) < _MOST_HELD_OUT else place)
        while len(held) > max(self.count // _ONE_IN, 1):
            yield held.pop()


def examples(documents: list[Document], segmenter: Segmenter, window: int) -> Iterator[Segments]:
    """Runs of consecutive segments, of `window` tokens at most. A segment with no ordinary token teaches nothing."""
    for document in segmenter(documents):
        segments = [each for each in document.apart() if len(each.ids) > segmenter.length - segmenter.room]
        yield from (Segments.joined(segments[run]) for run in filled([len(each.ids) for each in segments], window))
