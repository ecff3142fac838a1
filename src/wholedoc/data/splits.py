"""Setting documents aside for validation."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from wholedoc.core.arrays import Bools, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document

MOST_HELD_OUT = 2000
ENOUGH_HELD_OUT = 200
ENOUGH_TO_BLEND = 500
FEWEST_TO_SPLIT = 10
FOLDS = 5

Made = TypeVar("Made")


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
        """Whether so few are held out that a quick model should hold each document out in turn."""
        return self.refit and 0 < len(self.valid) < self.wanted

    def is_enough(self, scored: int) -> bool:
        """Whether a model that had time to score only so many held-out documents can be trusted."""
        return scored >= min(len(self.valid), ENOUGH_HELD_OUT) / 2

    def turns(self, seed: int) -> list[Ints]:
        """The rows of `labelled` for a quick model to hold out, one part after another."""
        parts = folds(self.labelled, seed) if self.cross_validates else [np.arange(len(self.valid))]
        return [np.sort(part) for part in parts if len(part)]

    def sample(self, seed: int, documents: int) -> "Split":
        """With only that many to train on."""
        rows = every_label_first(self.train, np.random.default_rng(seed))[:documents]
        return Split(self.train.select(rows), self.valid, refit=False, unlabelled=self.unlabelled)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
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
    share = size / len(corpus)
    rows = _by_rarest_label(corpus, seed)[np.arange(0.5 / share, len(corpus), 1 / share).astype(int)]
    rows = _whole_texts(corpus, rows, seed) if corpus.task in ("pair", "choice") else _spared(corpus, rows)
    held_out = np.isin(np.arange(len(corpus)), rows) & (len(corpus) >= FEWEST_TO_SPLIT)
    return Split(corpus.select(~held_out), corpus.select(held_out), refit=True)


def folds(corpus: Corpus, seed: int) -> list[Ints]:
    """The rows to hold out in turn, with labels in proportion."""
    order = _by_rarest_label(corpus, seed)
    return [_spared(corpus, order[fold::FOLDS]) for fold in range(FOLDS)]


def interleaved_folds(rows: int) -> list[Bools]:
    """For rows that are held out already, to check what is then chosen on them."""
    return [np.arange(rows) % FOLDS == fold for fold in range(min(FOLDS, rows))]


def every_label_first(corpus: Corpus, rng: np.random.Generator) -> Ints:
    """A shuffle that starts with an example of each label, so that the clock cannot cut off a rare one."""
    order = rng.permutation(len(corpus))
    places, labels = corpus.document_targets[order].nonzero()
    early = np.isin(np.arange(len(order)), places[np.unique(labels, return_index=True)[1]])
    return np.concatenate([order[early], order[~early]])


def _whole_texts(corpus: Corpus, rows: Ints, seed: int) -> Ints:
    """About as many rows, with all that is asked about each of their texts. With very few texts, just those rows."""
    numbers: dict[object, int] = {}
    texts = np.array([numbers.setdefault(d.text or row, len(numbers)) for row, d in enumerate(corpus.documents)])
    if not FEWEST_TO_SPLIT <= len(numbers) < len(corpus):
        return _spared(corpus, rows)
    order = np.random.default_rng(seed).permutation(len(numbers))
    enough = order[: max(np.searchsorted(np.cumsum(np.bincount(texts)[order]), len(rows), "right"), 1)]
    wanted = np.flatnonzero(np.isin(texts, enough))
    needed = texts[np.setdiff1d(wanted, _spared(corpus, wanted))]
    return wanted[~np.isin(texts[wanted], needed)]


def _by_rarest_label(corpus: Corpus, seed: int) -> Ints:
    """A shuffle that is then sorted by rarest label, so that evenly spaced rows of it are a fair sample."""
    counts, label_sets = _label_sets(corpus)
    rarest = np.array([labels[counts[labels].argmin()] if len(labels) else -1 for labels in label_sets])
    return np.lexsort((np.random.default_rng(seed).permutation(len(corpus)), rarest))


def _spared(corpus: Corpus, rows: Ints) -> Ints:
    """Those of `rows` that can go without any label losing its last example."""
    (remaining, label_sets), spared = _label_sets(corpus), []
    for row in rows:
        if (remaining[label_sets[row]] > 1).all():
            remaining[label_sets[row]] -= 1
            spared.append(row)
    return np.array(spared, dtype=int)


def _label_sets(corpus: Corpus) -> tuple[Ints, list[Ints]]:
    """How many documents have each label, and each document's labels."""
    targets = corpus.document_targets
    return np.bincount(targets.indices, minlength=len(corpus.labels)), np.split(targets.indices, targets.indptr[1:-1])
