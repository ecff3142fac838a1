"""A source of any size, a piece at a time, for a model to work on."""

from collections.abc import Iterator
from dataclasses import dataclass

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

    def __iter__(self) -> Iterator[Corpus]:
        if isinstance(self.trained.model, Rounded):  # a network, beside which reading twice costs nothing
            self.reading.check()
        clock, quiet = Deadline(), Deadline(SECONDS_BETWEEN_LOG_LINES)
        for corpus in self.reading.pieces(_BYTES_A_NUMBER * self.width):
            if not quiet.left and self.done:
                log.info(f"{self.done:,} documents are done, after {duration(clock.elapsed)}.")
                quiet = Deadline(SECONDS_BETWEEN_LOG_LINES)
            yield corpus
            self.done += len(corpus)
