"""Which candidate `auto` tries next: the one that promises most for the time, at the speeds measured so far."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wholedoc.core.arrays import filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.plan import Step, by_clock
from wholedoc.core.presets import ENGLISH_ENCODERS, MULTILINGUAL_ENCODERS, ON_A_GPU, fitted_to
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.core.team import alone, current_team
from wholedoc.data.splits import Split
from wholedoc.models import Model
from wholedoc.models.linear.fitting import MOST_DENSE_LABELS
from wholedoc.models.linear.shortlist import SHORTLISTED_ABOVE
from wholedoc.text.language import is_english
from wholedoc.workflows.selection import Candidate

FAILURES = InputError, MemoryError, RuntimeError  # the last is how torch runs out of memory

_LINEAR_SPEED, _LINEAR_LABELS = 1e6, 50  # characters a second that a slow machine fits so many labels' SVMs to
_FIRST_MODEL_SECONDS = 25  # at that speed. A corpus that would take longer starts with a sample
_FEWEST_IN_SAMPLE = 200
_FOR_LINEAR = 0.8  # of the time left, at most. More documents gain more than an encoder that can read few of them
# Times what linear took, for hybrid to go over the n-grams again. It builds on a finished linear model, and one that
# skipped anything had less than this left.
_AFTER_LINEAR = 2
_SECONDS_TO_START_A_NETWORK = 10
_TIMED_CHARACTERS, _TIMED_OF_EACH = 50_000, 3000
_CHARACTERS_A_TOKEN = 4
_FEW_LABELLED = 3000  # documents, for a graph
_FEWEST_READ = 0.7  # of the training text, for a larger encoder to be worth it
_READINGS_TO_TUNE = 2.5  # the time of an epoch for a third of the layers, with validation
_CONVINCING = 60  # held-out documents that are all right
_FEWEST_TO_TUNE = 100  # held-out documents, to tell whether it helped
_MANY_LABELS = range(30, 1001)  # for a label graph, whose cost grows with their square


def characters_read(spec: Spec, corpus: Corpus) -> float:
    return np.minimum(corpus.lengths, _CHARACTERS_A_TOKEN * (spec.max_tokens or math.inf)).sum()


def linear_speed(corpus: Corpus) -> float:
    """Of fitting, in characters a second, before it has been measured."""
    labels = len(corpus.labels)
    return _LINEAR_SPEED / (1 if labels > SHORTLISTED_ABOVE else max(labels / _LINEAR_LABELS, 1))


@alone()
def speed_on(model: Model, corpus: Corpus) -> float:
    """In characters a second, on a sample."""
    rows = np.random.default_rng(0).permutation(len(corpus))[:1000].tolist()
    documents = [corpus.documents[row].up_to(_TIMED_OF_EACH) for row in rows]
    documents = documents[next(filled([document.size for document in documents], _TIMED_CHARACTERS))]
    model.scores(documents[:4])  # which packs an encoder's weights
    seconds = math.inf
    for _ in range(2):  # the first time also builds kernels, which matters little to a slow model
        clock = Deadline()
        model.scores(documents)
        if (seconds := min(seconds, clock.elapsed)) > 1:
            break
    return 1 + sum(document.size for document in documents) / max(seconds, 1e-6)


@dataclass(frozen=True)
class Ladder:
    """Whoever takes a step adds its result to `tried` before asking for the next."""

    spec: Spec
    split: Split
    deadline: Deadline
    tried: Sequence[Candidate]

    def __iter__(self) -> Iterator[Step]:
        train, seconds = self.split.train, min(_FIRST_MODEL_SECONDS, self.deadline.left)
        speed = linear_speed(train)
        sample = self._documents_within(seconds, speed) and self._documents_within(seconds / 4, speed)
        yield Step({"model": "linear"}, sample)
        while sample:
            last = self.tried[0]  # of a smaller sample, if that one failed
            speed = (last.step.documents or 0) * train.lengths.mean() / last.seconds  # on the low side, with overheads
            more = self._documents_within(_FOR_LINEAR * self.deadline.left, speed)
            if more and more <= sample:
                break
            yield Step({"model": "linear"}, sample := more)
        if learned := self.tried[0].step.documents:
            log.warning(f"There was time to learn from {learned:,} of {len(train):,} training documents.")
        else:
            yield from map(Step, self._networks())

    def _networks(self) -> Iterator[dict[str, Any]]:
        if not self._worth("an encoder"):
            return
        try:
            readings = self._reading_times()
        except FAILURES as error:
            log.warning(f"Keeping the linear model, since the others need an encoder. {error}")
            return
        small = next(iter(readings))
        if len(self.split.train.labels) > MOST_DENSE_LABELS:
            log.info(f"Not trying hybrid or bertg: they do not suit over {MOST_DENSE_LABELS:,} labels.")
            yield from self._fine_tuning({small: readings[small]})
            return
        few = len(self.split.labelled) <= min(len(self.split.unlabelled), _FEW_LABELLED)
        if few and self._worth("bertg", readings[small]):
            yield {"model": "bertg", "encoder": small}
        if len(self.split.valid):
            yield from self._hybrids(readings)
        elif not self._has("bertg", small):  # the last is kept, untested
            yield {"model": "hybrid", "encoder": small}
        yield from self._fine_tuning({e: time for e, time in readings.items() if e == small or self._has("hybrid", e)})

    def _hybrids(self, readings: dict[str, float]) -> Iterator[dict[str, Any]]:
        """The largest encoder that can read most of the text. The smallest goes first if both can read it all."""
        from wholedoc.models.hybrid.fitting import affordable

        if not self._worth("hybrid", _AFTER_LINEAR * self.tried[0].seconds):
            return
        small, *larger = readings
        _, learning = affordable(self.tried[0].fit, self.split, self.deadline.left)
        needs = {encoder: _FEWEST_READ * readings[encoder] + learning for encoder in reversed(larger)}
        largest = next((encoder for encoder, seconds in needs.items() if seconds < self.deadline.left), small)
        both = readings[small] + readings[largest] + 2 * learning
        first = by_clock("Smallest first", largest == small or both < self.deadline.left)
        if first and self._worth("hybrid", learning):
            yield {"model": "hybrid", "encoder": small}
        for encoder, seconds in needs.items():
            if self._worth(f"hybrid with {encoder}", seconds):
                yield {"model": "hybrid", "encoder": encoder}
            if self._has("hybrid", encoder):
                return
        if not first and self._worth("hybrid", learning):  # no larger one could be downloaded
            yield {"model": "hybrid", "encoder": small}

    def _fine_tuning(self, readings: dict[str, float]) -> Iterator[dict[str, Any]]:
        if len(self.split.valid) < _FEWEST_TO_TUNE:
            log.info("Not trying hat: too few documents are held out to tell whether fine-tuning helps.")
            return
        labels, hat = self.split.train.labels, {"model": "hat"}
        if labels.multi_label and len(labels) in _MANY_LABELS and self.spec.head is None:
            hat["head"] = "magnet"
        if not (self.spec.encoder or self.spec.layout):
            hat["layout"] = "plain"  # as in hybrid, whose cached vectors then serve
        for encoder, reading in readings.items():
            if self._worth(f"hat with {encoder}", _READINGS_TO_TUNE * reading):
                yield hat | {"encoder": encoder}

    def _reading_times(self) -> dict[str, float]:
        """For each encoder that suits the language, smallest first, its seconds to read all the labelled text."""
        import torch

        from wholedoc.models.encoding import encoder_within

        corpus, sizes = self.split.labelled, {self.spec.encoder: 1.0} if self.spec.encoder else ENGLISH_ENCODERS
        if not self.spec.encoder and not is_english([document.text for document in corpus.documents]):
            log.info("Much of the text is not in English, so the encoder is a multilingual one.")
            sizes = MULTILINGUAL_ENCODERS
        spec = fitted_to(self.spec, {"model": "hybrid", "encoder": next(iter(sizes))})
        with torch.random.fork_rng(devices=[]):
            _, model = encoder_within(spec, self.split, self.deadline)
        seconds = characters_read(spec, corpus) / speed_on(model, corpus) / current_team().size
        log.info(f"{spec.encoder} reads these documents in about {duration(seconds)}, on {model.runtime}.")
        if model.runtime.device.type == "cuda" and not self.spec.encoder:
            sizes = sizes | ON_A_GPU[[*sizes][-1]]
        return {encoder: size * seconds for encoder, size in sizes.items()}

    def _has(self, model: str, encoder: str) -> bool:
        return any(candidate.step.settings == {"model": model, "encoder": encoder} for candidate in self.tried)

    def _worth(self, name: str, seconds: float = 0) -> bool:
        needed = max(seconds, _SECONDS_TO_START_A_NETWORK)
        if perfect := next((c for c in self.tried if c.score == 1 and len(c.fit.held_out) >= _CONVINCING), None):
            log.info(f"Not trying {name}: {perfect.name} gets every held-out document right.")
        elif not by_clock(f"Time for {name}", self.deadline.left >= needed):
            log.info(f"Not trying {name}: it needs {duration(needed)}, and {duration(self.deadline.left)} are left.")
        else:
            return True
        return False

    def _documents_within(self, seconds: float, speed: float) -> int | None:
        """How many training documents there is time for, unless that is all of them."""
        documents = max(seconds * speed / self.split.train.lengths.mean(), _FEWEST_IN_SAMPLE)
        documents = by_clock("Documents in time", min(documents, len(self.split.train)))
        return documents if documents < len(self.split.train) else None
