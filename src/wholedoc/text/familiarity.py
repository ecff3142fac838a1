"""Whether a text is like the training ones, going by how common its words were in them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Self

import numpy as np

from wholedoc.core.arrays import Bools, Floats, filled
from wholedoc.text.ngrams import words

_MOST_WORDS = 50_000
_MOST_CHARACTERS = 20_000_000
_USUAL = 0.99  # of held-out texts
_LEAST_GAP = 0.75  # nats above their median. Without it, a corpus of one template would find any new name strange
_MOST_GAP = 0.8  # of the way from there to a text of unknown words. Rows of junk must not make everything familiar


@dataclass(frozen=True)
class Familiarity:
    surprises: dict[str, float]  # for each word that several texts have: -log(their share)
    unknown: float  # for any other
    most: float  # for the mean over a familiar text

    @classmethod
    def fit(cls, training: Sequence[str], held_out: Sequence[str]) -> Self:
        shuffled = [training[row] for row in np.random.default_rng(0).permutation(len(training)).tolist()]
        sample = shuffled[next(filled([*map(len, shuffled)], _MOST_CHARACTERS))]
        counts = Counter(word for text in sample for word in dict.fromkeys(words(text)))
        # In alphabetical order: in order of first appearance they would spell out the texts.
        shared = {word: round(math.log(len(sample) / n), 3) for word, n in counts.most_common(_MOST_WORDS) if n > 1}
        fitted = cls(dict(sorted(shared.items())), math.log(len(sample)), most=0)
        middle = np.median(usual := fitted.surprise(held_out or sample))
        ceiling = middle + _MOST_GAP * (fitted.unknown - middle)
        most = max(np.quantile(usual[usual <= max(ceiling, middle)], _USUAL), middle + _LEAST_GAP)
        return replace(fitted, most=float(min(most, ceiling) + 1e-9))

    def surprise(self, texts: Sequence[str]) -> Floats:
        each = (words(text) or [""] for text in texts)
        return np.array([sum(map(self.surprises.get, some, repeat(self.unknown))) / len(some) for some in each])

    def finds_strange(self, texts: Sequence[str]) -> Bools:
        return self.surprise(texts) > self.most
