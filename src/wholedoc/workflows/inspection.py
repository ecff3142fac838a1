"""What is in a corpus, before any model is trained on it."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
import regex

from wholedoc.core.arrays import Ints
from wholedoc.core.corpus import Corpus
from wholedoc.data.copies import exact_copies, near_copies

WINDOW = 512

# About what WordPiece makes of a text, with no tokenizer to download: a mark, a few digits, or a short run of letters.
_TOKEN = regex.compile(r"[A-Za-z]{1,9}|[0-9]{1,3}|[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}]{1,3}|\S")
_COUNTED_CHARACTERS = 2_000_000  # the rest are taken to have tokens as long as these do
_QUANTILES = {"least": 0, "median": 0.5, "90%": 0.9, "most": 1}


def inspect(corpus: Corpus) -> dict[str, Any]:
    """The figures of `wholedoc inspect --json`."""
    texts, empty = [document.text for document in corpus.documents], corpus.empty
    tokens, exact = _tokens(texts, corpus.lengths), exact_copies(texts)
    lost = np.maximum(tokens - (WINDOW - 2), 0)
    asked = [(copy, d.query, d.options) for copy, d in zip(exact.tolist(), corpus.documents, strict=True)]
    return {
        "documents": len(corpus),
        "labelled": int(corpus.labelled.sum()),
        "multi_label": corpus.labels.multi_label,
        "labels": dict(zip(corpus.labels.names, corpus.label_counts.tolist(), strict=True)),
        "no_label_applies": int((corpus.labelled & (np.diff(corpus.document_targets.indptr) == 0)).sum()),
        "similar_labels": corpus.labels.lookalikes,
        "columns": {role: names for role, names in asdict(corpus.columns).items() if names},
        "characters": _spread(corpus.lengths),
        "tokens": _spread(tokens),
        "longer_than_512": int((lost > 0).sum()),
        "lost_at_512": float(lost.sum() / max(int(tokens.sum()), 1)),
        "empty": [corpus.ids[row] for row in np.flatnonzero(empty).tolist()],
        "duplicates": len(asked) - len(set(asked)),
        "near_duplicates": max(len(set(exact.tolist())) - len(set(near_copies(texts).tolist())), 0),
        "conflicts": _conflicts(corpus, asked),
    }


def _tokens(texts: list[str], lengths: Ints) -> Ints:
    """Each text's opening is counted, and stands for the rest of it."""
    each = max(_COUNTED_CHARACTERS // len(texts), 200)
    counted = np.array([len(_TOKEN.findall(text[:each])) for text in texts])
    return np.rint(counted * np.maximum(lengths / each, 1)).astype(int)


def _spread(sizes: Ints) -> dict[str, int]:
    return {name: int(np.quantile(sizes, share, method="nearest")) for name, share in _QUANTILES.items()}


def _conflicts(corpus: Corpus, keys: list[Any]) -> list[list[dict[str, Any]]]:
    """For each text whose copies are labelled differently, the id and the labels of each."""
    copies, targets = defaultdict(list), corpus.document_targets
    for row in np.flatnonzero(corpus.labelled).tolist():
        copies[keys[row]].append(row)

    def labels(row: int) -> list[str]:
        return [
            corpus.labels.names[column] for column in targets.indices[targets.indptr[row] : targets.indptr[row + 1]]
        ]

    repeated = (
        [{"id": corpus.ids[row], "labels": labels(row)} for row in rows] for rows in copies.values() if rows[1:]
    )
    return [rows for rows in repeated if any(row["labels"] != rows[0]["labels"] for row in rows)]
