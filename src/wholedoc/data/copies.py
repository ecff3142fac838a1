"""Which texts are copies of each other: exactly, but for letter case and spacing; or nearly (Broder 1997)."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wholedoc.core.arrays import Ints, filled
from wholedoc.core.corpus import Corpus

NEAR = 0.4  # the share of their phrases that two texts have in common, from which they are near-copies

_BANDS, _IN_A_BAND = 24, 2  # of hashes. Texts that agree on a whole band are compared
_PHRASE = 12  # bytes, from the start of each word
_BYTES_AT_ONCE = 1_000_000
_FOLDED = bytes(code if code > 127 else ord(chr(code).lower() if chr(code).isalnum() else " ") for code in range(256))
_ODD = np.random.default_rng(0).integers(2**63, size=3 + _BANDS * _IN_A_BAND, dtype=np.uint64) * 2 + 1

Prints = NDArray[np.uint64]


def fingerprints(texts: Sequence[str]) -> Prints:
    """Equal for exact copies."""
    plain = (" ".join(text.casefold().split()).encode() for text in texts)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in plain), "<u8")


def exact_copies(texts: Sequence[str]) -> Ints:
    """A number for each text, which its copies share. An empty text is a copy of none."""
    numbers = np.unique(fingerprints(texts), return_inverse=True)[1]
    return np.where([not text.strip() for text in texts], len(texts) + np.arange(len(texts)), numbers)


def near_copies(texts: Sequence[str], least: float = NEAR) -> Ints:
    """The same, for texts that are linked by a chain of near-copies."""
    parts = filled([len(text) + 100 for text in texts], _BYTES_AT_ONCE)
    signatures = np.concatenate([_signatures(texts[part]) for part in parts])
    worded, links = np.flatnonzero(signatures.any(axis=1)), []
    for band in np.split(signatures[worded], _BANDS, axis=1):
        _, firsts, buckets = np.unique(band @ _ODD[:_IN_A_BAND], return_index=True, return_inverse=True)
        pairs = np.stack([worded, worded[firsts[buckets]]])
        pairs = pairs[:, pairs[0] != pairs[1]]
        links.append(pairs[:, (signatures[pairs[0]] == signatures[pairs[1]]).mean(axis=1) >= least])
    return _components(len(texts), np.concatenate(links, axis=1))


def joined(*groupings: Ints) -> Ints:
    """Together, wherever any of them has two items together."""
    items = np.arange(len(groupings[0]))
    firsts = (np.unique(groups, return_index=True, return_inverse=True)[1:] for groups in groupings)
    return _components(len(items), np.concatenate([[items, first[own]] for first, own in firsts], axis=1))


def _components(count: int, links: Ints) -> Ints:
    from scipy.sparse.csgraph import connected_components

    return connected_components(sparse.coo_array((np.ones(links.shape[1], bool), (*links,)), (count, count)), False)[1]


def _signatures(texts: Sequence[str]) -> NDArray[Any]:
    """[texts, hashes]: under each, the least of the text's phrases. A text with no words has zeros."""
    # Each ends in a phrase's length of spaces, so that none of its phrases reaches the next.
    pieces = [b" ".join(text.encode().translate(_FOLDED).split()) + b" " * _PHRASE for text in texts]
    content = np.frombuffer(b"".join([b" ", *pieces]), np.uint8)
    # In the scripts of three bytes a character, which may have no spaces, every character starts a phrase.
    starts = 1 + np.flatnonzero(((content[:-1] == 32) & (content[1:] != 32)) | (content[1:] >= 0xE0))
    eights = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    mixed = eights[starts] * _ODD[0] + (eights[starts + _PHRASE - 8] >> np.uint64(32)) * _ODD[1]
    phrases = ((mixed ^ (mixed >> np.uint64(32))) * _ODD[2] >> np.uint64(32)).astype(np.uint32)
    firsts = np.searchsorted(starts, 1 + np.cumsum([0, *map(len, pieces)]))
    signatures, worded = np.zeros((_BANDS * _IN_A_BAND, len(texts)), np.uint32), np.diff(firsts) > 0
    if worded.any():
        for row, factor in zip(signatures, _ODD[3:].astype(np.uint32), strict=True):
            row[worded] = np.minimum.reduceat(phrases * factor, firsts[:-1][worded])
    return signatures.T


def prints_of(corpus: Corpus) -> Prints:
    return fingerprints(
        [f"{d.text}\0{d.query}\0{sorted(d.options)}" if d.query or d.options else d.text for d in corpus.documents]
    )
