"""Which documents to hold out. Labels stay in proportion, and copies of a text stay together, or it would be a gift."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.progress import log
from wholedoc.data.copies import NEAR, exact_copies, joined, near_copies

_LIKENESSES = NEAR, 0.6, 0.8


def rows_to_hold_out(corpus: Corpus, size: float, seed: int) -> Ints:
    """About that many. Where the documents have dates, they are the latest."""

    def chosen(families: _Families) -> list[Ints]:
        first, spare = families.spread(size) if corpus.dates is None else families.latest(size)
        return [families.rows_of(first, spare, fewest=size / 2)]

    return _by_widest_families(corpus, size, seed, chosen, enough=size / 2, say=log.info)[0]


def rows_of_folds(corpus: Corpus, folds: int, seed: int) -> list[Ints]:
    def chosen(families: _Families) -> list[Ints]:
        return [*map(families.rows_of, families.dealt(folds))]

    return _by_widest_families(corpus, len(corpus) / folds, seed, chosen, enough=len(corpus) / 2, say=log.debug)


@dataclass(frozen=True)
class _Families:
    """Documents that go to one side together. Most are families of one."""

    corpus: Corpus
    of_rows: Ints  # numbered from 0
    seed: int

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_rows)

    @cached_property
    def labels(self) -> sparse.csr_array:
        """[families, labels]: how many of its documents have each."""
        rows = np.arange(len(self.of_rows))
        return sparse.csr_array((np.ones(len(rows), int), (self.of_rows, rows))) @ self.corpus.document_targets

    @cached_property
    def order(self) -> list[int]:
        """A shuffle that is then sorted by rarest label and by size, so that evenly spaced ones are a fair sample."""
        counts, starts, rarest = self.labels.sum(axis=0), self.labels.indptr, np.full(len(self.sizes), -1)
        if (labelled := np.diff(starts) > 0).any():
            rarity = counts[self.labels.indices] * len(counts) + self.labels.indices
            rarest[labelled] = np.minimum.reduceat(rarity, starts[:-1][labelled]) % len(counts)
        return np.lexsort((np.random.default_rng(self.seed).permutation(len(self.sizes)), self.sizes, rarest)).tolist()

    def spread(self, size: float) -> tuple[list[int], Ints]:
        """With the others, in the order that they should make up any shortfall."""
        share, owed, chosen, sizes = size / len(self.of_rows), 0.0, [], self.sizes.tolist()
        for family in self.order:
            if (owed := owed + share * sizes[family]) > sizes[family] / 2:
                chosen.append(family)
                owed -= sizes[family]
        others = np.setdiff1d(self.order, chosen, assume_unique=True)
        return chosen, others[np.argsort(self.sizes[others], kind="stable")]

    def latest(self, size: float) -> tuple[list[int], Ints]:
        """Likewise. A family is as old as its oldest document."""
        assert self.corpus.dates is not None
        np.minimum.at(dates := np.full(len(self.sizes), np.inf), self.of_rows, self.corpus.dates)
        order = np.lexsort((np.random.default_rng(self.seed).permutation(len(dates)), -dates))
        late = np.cumsum(self.sizes[order]) - self.sizes[order] / 2 < size
        return order[late].tolist(), order[~late & (np.cumsum(self.sizes[order]) <= len(self.of_rows) / 2)]

    def dealt(self, folds: int) -> list[list[int]]:
        """Each to the hand that has the fewest documents so far."""
        hands: list[list[int]] = [[] for _ in range(folds)]
        loads = [0] * folds
        for family in self.order:
            hands[lightest := loads.index(min(loads))].append(family)
            loads[lightest] += self.sizes[family]
        return hands

    def rows_of(self, families: list[int], spare: Iterable[int] = (), fewest: float = 0) -> Ints:
        """Of those that can go without any label losing its last example, or half of them to a single family."""
        counts, starts, spared = self.labels.sum(axis=0), self.labels.indptr, []
        remaining, rows = counts.copy(), 0
        for place, family in enumerate(chain(families, spare)):
            if place >= len(families) and rows >= fewest:
                break
            labels, taken = (
                each[starts[family] : starts[family + 1]] for each in (self.labels.indices, self.labels.data)
            )
            if (remaining[labels] > taken).all() and (2 * taken <= counts[labels]).all():
                remaining[labels] -= taken
                spared.append(family)
                rows += self.sizes[family]
        return np.flatnonzero(np.isin(self.of_rows, spared))


class _Attempt(NamedTuple):
    kind: str  # of what was kept together
    together: int  # documents with company
    parts: list[Ints]

    @property
    def rows(self) -> int:
        return sum(map(len, self.parts))


def _by_widest_families(
    corpus: Corpus,
    size: float,
    seed: int,
    choose: Callable[[_Families], list[Ints]],
    enough: float,
    say: Callable[[str], None],
) -> list[Ints]:
    """Near-copies are kept together if that leaves enough to hold out; or else exact copies are; or else none."""
    tried: list[_Attempt] = []
    for kind, copies in _copies(corpus, size):
        numbers = np.unique(copies, return_inverse=True)[1] if corpus.groups is None else joined(copies, corpus.groups)
        families = _Families(corpus, numbers, seed)
        tried.append(_Attempt(kind, int(families.sizes[families.sizes > 1].sum()), choose(families)))
        if tried[-1].rows >= enough or not tried[-1].together:
            break
    place, best = max(enumerate(tried), key=lambda pair: pair[1].rows)
    if corpus.groups is not None and not best.rows:
        raise InputError("No group can be held out: they are too few, or each has a label to itself. Check --group.")
    if place:
        parted = tried[place - 1].kind
        say(f"So many documents are {parted} that some are on both sides of the split, which flatters the scores.")
    elif best.together:
        what = "near-copies" if corpus.groups is None else "their groups and near-copies"
        say(f"{best.together:,} documents stay on one side of the split with {what}.")
    return best.parts


def _copies(corpus: Corpus, largest: float) -> Iterator[tuple[str, Ints]]:
    """Texts that are alike in greater numbers than would be held out share boilerplate, and must be more alike."""
    texts = [document.text for document in corpus.documents]
    nearly: list[Callable[[list[str]], Ints]] = [partial(near_copies, least=least) for least in _LIKENESSES]
    yield "near-copies", _sets_within(largest, texts, [*nearly, exact_copies])
    yield "copies", _sets_within(largest, texts, [exact_copies])
    yield "", np.arange(len(texts))


def _sets_within(largest: float, texts: list[str], tests: list[Callable[[list[str]], Ints]]) -> Ints:
    """For each text, the first of its set. Those in a set that is too large go on to the next test, or stay alone."""
    firsts, crowd = np.arange(len(texts)), np.arange(len(texts))
    for test in tests:
        _, starts, sets = np.unique(test([texts[row] for row in crowd]), return_index=True, return_inverse=True)
        small = np.bincount(sets)[sets] <= max(largest, 2)
        firsts[crowd[small]], crowd = crowd[starts[sets]][small], crowd[~small]
        if not len(crowd):
            break
    return firsts
