"""Setting documents aside for validation."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wholedoc.core.arrays import Bools, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.data.holding_out import rows_of_folds, rows_to_hold_out

MOST_HELD_OUT = 2000
ENOUGH_HELD_OUT = 200
ENOUGH_TO_BLEND = 500
ENOUGH_TO_PROMISE = 1000  # a precision
FEWEST_TO_SPLIT = 10
FOLDS = 5


@dataclass(frozen=True)
class Split:
    """Both parts have the same label columns. With `refit`, a final model may learn from `valid` as well."""

    train: Corpus
    valid: Corpus
    refit: bool
    unlabelled: Sequence[Document] = ()
    wanted: int = ENOUGH_HELD_OUT  # held-out documents

    @cached_property
    def labelled(self) -> Corpus:
        return self.valid.followed_by(self.train)

    @property
    def cross_validates(self) -> bool:
        """Whether so few are held out that a quick model should hold each out in turn, and no date forbids it."""
        return self.refit and self.train.dates is None and 0 < len(self.valid) < self.wanted

    def is_enough(self, scored: int) -> bool:
        """Whether a model that had time to score only so many held-out documents can be trusted."""
        return scored >= min(len(self.valid), ENOUGH_HELD_OUT) / 2

    def turns(self, seed: int) -> list[Ints]:
        """The rows of `labelled` for a quick model to hold out, one part after another."""
        if self.cross_validates:
            return self.once((folds, seed), lambda: [part for part in folds(self.labelled, seed) if len(part)])
        return [np.arange(len(self.valid))] if len(self.valid) else []

    def sample(self, seed: int, documents: int) -> Split:
        """With only that many to train on."""
        rows = every_label_first(self.train, np.random.default_rng(seed))[:documents]
        return Split(self.train.select(rows), self.valid, refit=False)

    def once[Made](self, key: Hashable, make: Callable[[], Made]) -> Made:
        """For what several models of this split have in common."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @cached_property
    def _made(self) -> dict[Hashable, Any]:
        return {}


def hold_out(corpus: Corpus, seed: int) -> Split:
    """A tenth of the documents, or up to a fifth of a small corpus, with labels in proportion."""
    size = min(max(len(corpus) / 10, min(len(corpus) / 5, ENOUGH_HELD_OUT)), MOST_HELD_OUT)
    rows = rows_to_hold_out(corpus, size, seed) if len(corpus) >= FEWEST_TO_SPLIT else np.zeros(0, int)
    held_out = np.isin(np.arange(len(corpus)), rows)
    return Split(corpus.select(~held_out), corpus.select(held_out), refit=True)


def folds(corpus: Corpus, seed: int) -> list[Ints]:
    """The rows to hold out in turn."""
    return rows_of_folds(corpus, FOLDS, seed)


def interleaved_folds(rows: int) -> list[Bools]:
    """For rows that are held out already, to check what is then chosen on them."""
    return [np.arange(rows) % FOLDS == fold for fold in range(min(FOLDS, rows))]


def every_label_first(corpus: Corpus, rng: np.random.Generator) -> Ints:
    """A shuffle that starts with an example of each label, so that the clock cannot cut off a rare one."""
    order = rng.permutation(len(corpus))
    places, labels = corpus.document_targets[order].nonzero()
    early = np.isin(np.arange(len(order)), places[np.unique(labels, return_index=True)[1]])
    return np.concatenate([order[early], order[~early]])
