"""A source of any size, a piece at a time, for a model to work on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from wholedoc.core.corpus import Corpus
from wholedoc.core.progress import SECONDS_BETWEEN_LOG_LINES, Deadline, duration, log
from wholedoc.data.reading import Reading
from wholedoc.models import Rounded
from wholedoc.models.trained import TrainedModel

_BYTES_A_NUMBER = 8


@dataclass
class Stream:
    reading: Reading
    trained: TrainedModel
    width: int  # how many numbers the work gives for each document
    done: int = 0
    _clock: Deadline = field(default_factory=Deadline)
    _quiet: Deadline = field(default_factory=partial(Deadline, SECONDS_BETWEEN_LOG_LINES))

    @property
    def bytes_per_row(self) -> int:
        return _BYTES_A_NUMBER * self.width

    def __iter__(self) -> Iterator[Corpus]:
        if isinstance(self.trained.model, Rounded):  # a network, beside which reading twice costs nothing
            self.reading.check()
        for corpus in self.reading.pieces(self.bytes_per_row):
            yield corpus
            self.count(len(corpus))

    def count(self, documents: int) -> None:
        self.done += documents
        if not self._quiet.left:
            log.info(f"{self.done:,} documents are done, after {duration(self._clock.elapsed)}.")
            self._quiet = Deadline(SECONDS_BETWEEN_LOG_LINES)
