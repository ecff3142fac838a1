"""TF-IDF over words and word pairs, in any script."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, pairwise, repeat
from typing import Any, Self

import numpy as np
import regex
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints

# In scripts written without spaces a character is a word, so that pairs of them carry the meaning.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"[\w--[{_UNSPACED}]]+(?:\+\+|#)?|[{_UNSPACED}]\p{{M}}*|\p{{Extended_Pictographic}}", regex.VERSION1
)
_UNSPACED_WORD = regex.compile(f"[{_UNSPACED}]")
_ASCII_WORD = regex.compile(r"\w+(?:\+\+|#)?", regex.ASCII)
_PAIR = 1 << 32  # word i has the key i, and the pair (i, j) the key (i + 1) * _PAIR + j


def words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def terms(text: str) -> list[str]:
    """The words, except that in scripts without spaces each character is joined with the next."""
    found = words(text)
    if not _UNSPACED_WORD.search(text):
        return found
    unspaced = _UNSPACED_WORD.match
    return [word + after if unspaced(word) and unspaced(after) else word for word, after in pairwise([*found, ""])]


def end_of_first(word_count: int, text: str) -> int:
    """The character offset before which the text has at most `word_count` words."""
    following = next(islice(_WORD.finditer(text), word_count, None), None)
    return following.start() if following else len(text)


@dataclass(frozen=True)
class NgramCounts:
    """Every word and word pair of some texts, counted once however many vocabularies are drawn from them."""

    words: list[str]
    keys: Ints  # [n-grams], rising
    counts: sparse.csr_array  # [texts, n-grams]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        rows = [_ngrams(map(numbers.__getitem__, words(text))) for text in texts]
        keys, columns = np.unique(np.concatenate([keys for keys, _ in rows]), return_inverse=True)
        return cls(list(numbers), keys, _matrix([counts for _, counts in rows], columns, len(keys)))


@dataclass(frozen=True)
class Tfidf:
    """Sublinear counts times smoothed inverse document frequency, with rows scaled to length one.

    No row is scaled down further than the longest 1% of training texts are, so boilerplate cannot wash a cue out.
    """

    words: list[str]
    keys: Ints  # [features], rising
    idf: Floats  # [features]
    longest: float

    @classmethod
    def fit(cls, found: NgramCounts, rows: slice, most: int) -> tuple[Self, sparse.csr_array]:
        """Learns from `rows` alone, and gives the features of all the texts."""
        seen = found.counts[rows]
        frequency = np.bincount(seen.indices, minlength=len(found.keys))
        # Pairs that only one text has teach nothing, and strung together they would give that text away.
        columns = np.flatnonzero(frequency > (found.keys >= _PAIR))
        # A word comes before the pairs that it is in, so it is kept whenever one of them is.
        columns = np.sort(columns[np.argsort(-frequency[columns], kind="stable")[:most]])
        vocabulary, keys = _alphabetical(found.words, found.keys[columns])
        order = np.argsort(keys)
        idf = 1 + np.log((1 + seen.shape[0]) / (1 + frequency[columns[order]]), dtype=np.float32)
        weighted, norms = _weighted(found.counts[:, columns[order]], idf)
        tfidf = cls(vocabulary, keys[order], idf, float(np.quantile(norms[rows], 0.99, method="higher")))
        return tfidf, tfidf._scaled(weighted, norms)

    @classmethod
    def of_arrays(cls, words: list[str], arrays: Mapping[str, Any]) -> Self:
        return cls(words, arrays["keys"], arrays["idf"], float(arrays["longest"]))

    @property
    def arrays(self) -> dict[str, Any]:
        """All but the words, for saving."""
        return {"keys": self.keys, "idf": self.idf, "longest": self.longest}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def __call__(self, texts: Sequence[str]) -> sparse.csr_array:
        counts, columns = [], []
        for text in texts:
            keys, times = _ngrams(map(self._numbers.get, words(text), repeat(len(self.words))))
            places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            known = self.keys[places] == keys
            counts.append(times[known])
            columns.append(places[known])
        return self._scaled(*_weighted(_matrix(counts, np.concatenate(columns), len(self.keys)), self.idf))

    def _scaled(self, rows: sparse.csr_array, norms: Floats) -> sparse.csr_array:
        rows.data /= np.minimum(norms, self.longest).repeat(np.diff(rows.indptr))
        return rows


def _weighted(counts: sparse.csr_array, idf: Floats) -> tuple[sparse.csr_array, Floats]:
    """The counts, weighted in place, and the length of each row."""
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return counts, np.sqrt(counts.power(2).sum(axis=1))


def _ngrams(word_numbers: Iterable[int]) -> tuple[Ints, Ints]:
    """The distinct keys in one text, and how often each occurs."""
    numbers = np.fromiter(word_numbers, np.int64)
    return np.unique(np.concatenate([numbers, (numbers[:-1] + 1) * _PAIR + numbers[1:]]), return_counts=True)


def _alphabetical(all_words: list[str], keys: Ints) -> tuple[list[str], Ints]:
    """Numbers the words in use by spelling: in order of first appearance they would spell out the texts."""
    used = sorted(keys[keys < _PAIR].tolist(), key=all_words.__getitem__)
    renumbered = np.zeros(len(all_words) + 1, dtype=np.int64)  # offset by one, as the first of a pair is
    renumbered[np.array(used, dtype=np.int64) + 1] = np.arange(len(used)) + 1
    first, second = np.divmod(keys, _PAIR)
    return [all_words[number] for number in used], renumbered[first] * _PAIR + renumbered[second + 1] - 1


def _matrix(counts: list[Ints], columns: Ints, width: int) -> sparse.csr_array:
    # 32-bit indices, since liblinear takes no others.
    starts = np.cumsum([0, *map(len, counts)], dtype=np.int32)
    values = np.concatenate(counts, dtype=np.float32)
    return sparse.csr_array((values, columns.astype(np.int32), starts), shape=(len(counts), width))
