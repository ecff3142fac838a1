"""TF-IDF over words and word pairs, in any script."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, pairwise, repeat
from typing import Any, Self

import numpy as np
import regex
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints, filled

# In scripts written without spaces a character is a word, so that pairs of them carry the meaning.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"[\w--[{_UNSPACED}]]+(?:\+\+|#)?|[{_UNSPACED}]\p{{M}}*|\p{{Extended_Pictographic}}", regex.VERSION1
)
_UNSPACED_WORD = regex.compile(f"[{_UNSPACED}]")
_TO_SPACES = bytes(code if code > 127 or regex.match(r"[\w+#]", chr(code)) else ord(" ") for code in range(256))
_PAIR = 1 << 32  # word i has the key i, and the pair (i, j) the key (i + 1) * _PAIR + j
_CHARACTERS_AT_ONCE = 3_000_000  # with a thousand added for each text, so that a cell fits in 64 bits


def words(text: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", text).casefold()
    # The pattern is slow, so the text is first split at ASCII punctuation, and it sees only the pieces that need it.
    pieces = folded.encode().translate(_TO_SPACES).decode().split()
    if folded.isascii() and "#" not in folded and "+" not in folded:
        return pieces
    return [word for p in pieces for word in ((p,) if p.isascii() and p.isalnum() else _WORD.findall(p))]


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
    def of(cls, texts: Sequence[str]) -> Self:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        parts = [*_counted(texts, lambda found: map(numbers.__getitem__, found))]
        keys, columns = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
        of_parts = np.split(columns.astype(np.int32), np.cumsum([len(keys) for keys, _ in parts]))
        matrices = [_renumbered(counts, own, len(keys)) for (_, counts), own in zip(parts, of_parts, strict=False)]
        return cls(list(numbers), keys, sparse.vstack(matrices, "csr"))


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
    def fit(cls, found: NgramCounts, rows: Ints | slice, most: int) -> tuple[Self, sparse.csr_array]:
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
        matrices = []
        for keys, counts in _counted(texts, lambda found: map(self._numbers.get, found, repeat(len(self.words)))):
            places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            known = np.flatnonzero(self.keys[places] == keys)
            matrices.append(_renumbered(counts[:, known], places[known].astype(np.int32), len(self.keys)))
        return self._scaled(*_weighted(sparse.vstack(matrices, "csr"), self.idf))

    def _scaled(self, rows: sparse.csr_array, norms: Floats) -> sparse.csr_array:
        rows.data /= np.minimum(norms, self.longest).repeat(np.diff(rows.indptr))
        return rows


def _weighted(counts: sparse.csr_array, idf: Floats) -> tuple[sparse.csr_array, Floats]:
    """The counts, weighted in place, and the length of each row."""
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return counts, np.sqrt(counts.power(2).sum(axis=1))


def _counted(
    texts: Sequence[str], numbered: Callable[[list[str]], Iterable[int]]
) -> Iterator[tuple[Ints, sparse.csc_array]]:
    """For some texts at a time, their distinct keys, rising, and [texts, those keys] counts."""
    for part in filled([len(text) + 1000 for text in texts], _CHARACTERS_AT_ONCE):
        some = [np.fromiter(numbered(words(text)), np.int64) for text in texts[part]]
        numbers, owners = np.concatenate(some), np.arange(len(some)).repeat([*map(len, some)])
        base, paired = numbers.max(initial=0) + 1, owners[1:] == owners[:-1]
        pairs = ((numbers[:-1] + 1) * base + numbers[1:])[paired]
        # With its text's row as the last digit, one sort both gathers and counts each n-gram.
        cells = np.concatenate([numbers * len(some) + owners, pairs * len(some) + owners[1:][paired]])
        cells, counts = np.unique(cells, return_counts=True)
        ngrams, rows = np.divmod(cells, len(some))
        starts = np.flatnonzero(np.diff(ngrams, prepend=-1, append=-2))  # of each n-gram's cells, and their end
        before, last = np.divmod(ngrams[starts[:-1]], base)
        # 32-bit indices, since liblinear takes no others.
        arrays = counts.astype(np.float32), rows.astype(np.int32), starts.astype(np.int32)
        yield before * _PAIR + last, sparse.csc_array(arrays, shape=(len(some), len(last)))


def _renumbered(counts: sparse.csc_array, columns: Ints, width: int) -> sparse.csr_array:
    rows = counts.tocsr()
    return sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), shape=(rows.shape[0], width))


def _alphabetical(all_words: list[str], keys: Ints) -> tuple[list[str], Ints]:
    """Numbers the words in use by spelling: in order of first appearance they would spell out the texts."""
    used = sorted(keys[keys < _PAIR].tolist(), key=all_words.__getitem__)
    renumbered = np.zeros(len(all_words) + 1, dtype=np.int64)  # offset by one, as the first of a pair is
    renumbered[np.array(used, dtype=np.int64) + 1] = np.arange(len(used)) + 1
    first, second = np.divmod(keys, _PAIR)
    return [all_words[number] for number in used], renumbered[first] * _PAIR + renumbered[second + 1] - 1
