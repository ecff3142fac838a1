"""One pass over a stream of documents: some are held out, and the rest are cut into examples."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain

from wholedoc.core.arrays import filled
from wholedoc.core.digests import digest
from wholedoc.core.document import Document
from wholedoc.core.plan import by_clock, noted
from wholedoc.core.progress import Deadline, log
from wholedoc.core.team import current_team
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.text.tokens import cut_at_spaces

_HELD_OUT_CHARACTERS, _ONE_IN = 250_000, 10
_LONGEST = 100_000  # characters: a longer text counts as several, so that part of one book can be held out
_BETWEEN_LOOKS = 100  # documents, for each look at the clock
_CHARACTERS_AT_ONCE = 200_000
_TAKEN = "Documents taken in"


class Stream:
    """Gives the documents to learn from. When they have run out, `held_out` is a fair sample of all that came."""

    def __init__(self, documents: Iterable[Document], seconds: float, seed: int) -> None:
        self.held_out: list[Document] = []
        self.count, self.digest = 0, ""  # of the documents so far
        self._rest = self._sifted(self._in_time(documents, seconds), seed)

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

    def _in_time(self, documents: Iterable[Document], seconds: float) -> Iterator[Document]:
        deadline, taken = Deadline(seconds), noted(_TAKEN)
        for document in (document for document in documents if not document.is_empty):
            looks = taken is None and self.count and self.count % _BETWEEN_LOOKS == 0
            if self.count == taken or (looks and current_team().agreed("Too late", not deadline.left)):
                by_clock(_TAKEN, self.count)
                log.warning(f"There was time to take in the first {self.count:,} documents. The rest are not used.")
                return
            self.count += 1
            pieces = (Document(document.text[start:end]) for start, end in cut_at_spaces(document.text, _LONGEST))
            yield from [document] if document.boundaries else pieces
        by_clock(_TAKEN, self.count + 1)  # so that one document more is seen to be a change

    def _sifted(self, documents: Iterable[Document], seed: int) -> Iterator[Document]:
        """Holds the texts of highest hash: a fair sample of a sorted file, from which no copy reaches training."""
        held: dict[int, Document] = {}
        heap: list[int] = []
        bar = characters = seen = 0
        for document in documents:
            luck, seen = int(digest(seed, document.text), 16), seen + 1
            self.digest = digest(self.digest, luck)
            if luck <= bar:
                yield document
            elif luck not in held:
                held[luck], characters = document, characters + len(document.text)
                heapq.heappush(heap, luck)
                while characters > _HELD_OUT_CHARACTERS and len(held) > 1:
                    yield (released := held.pop(bar := heapq.heappop(heap)))
                    characters -= len(released.text)
        most = max((seen if bar else len(held)) // _ONE_IN, 1)
        yield from (held[luck] for luck in sorted(held)[:-most])
        self.held_out = [held[luck] for luck in sorted(held)[-most:]]


def examples(documents: list[Document], segmenter: Segmenter, window: int) -> Iterator[Segments]:
    """Runs of consecutive segments, of `window` tokens at most. A segment with no ordinary token teaches nothing."""
    for document in segmenter(documents):
        segments = [each for each in document.apart() if len(each.ids) > segmenter.length - segmenter.room]
        yield from (Segments.joined(segments[run]) for run in filled([len(each.ids) for each in segments], window))
