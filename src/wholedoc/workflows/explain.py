"""Which sentences a label rests on. The model itself reads each one alone, so this serves every kind of model.

Deleting each in turn would take a reading of the document for every sentence. This takes one reading more in all.
"""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints, filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.evidence import Evidence, Explanations, Passage
from wholedoc.core.predictions import Predictions
from wholedoc.core.spec import PASSAGES
from wholedoc.metrics.calibration import log_probabilities
from wholedoc.models.trained import TrainedModel
from wholedoc.text.passages import passages

_FAINTEST = 0.2  # of the strongest passage's weight
_MOST_MARKED, _ALWAYS_ROOM = 0.2, 300  # a share of the text, or characters. Much more would point at nothing
_LEAST_LIFT = 0.2  # in log odds. Words that the model never saw get about so much from its offsets
_AT_ONCE = 20_000_000  # characters and scores


def explain(trained: TrainedModel, corpus: Corpus, most: int = PASSAGES) -> Explanations:
    """For each predicted label, that many passages at most."""
    if most < 1:
        raise InputError(f"--passages must be 1 or more, not {most}.")
    predictions = trained.predict(corpus)
    return Explanations(predictions, corpus.documents, _evidence(trained, corpus.documents, predictions, most))


def _evidence(
    trained: TrainedModel, documents: Sequence[Document], predictions: Predictions, most: int
) -> list[Evidence]:
    names, chosen = predictions.labels.names, predictions.chosen
    evidence: list[Evidence] = [
        {names[column]: [] for column in np.flatnonzero(chosen[rows.start : rows.stop].any(axis=0))}
        for rows in predictions.documents
    ]
    if not len(spans := _spans(documents, predictions)):
        return evidence
    places, columns, odds = _odds_alone(trained, documents, spans, chosen)
    owners, _, starts, ends = spans[places].T
    # From here on a group is one label of one document.
    _, groups = np.unique(owners * len(names) + columns, return_inverse=True)
    # A passage must beat the label's base rate, or else the document's median one: most of a long text says nothing.
    priors = np.clip(_base_rates(trained, documents, owners, columns), 1e-6, 1 - 1e-6)
    lifts = odds - np.minimum(np.log(priors / (1 - priors)), _medians(odds, groups))
    # Alone, three words sway a model as far as thirty do. In the document they would not.
    support = (lifts - _LEAST_LIFT).clip(min=0) * np.sqrt(ends - starts)
    order = np.lexsort((-support, groups))
    firsts = np.searchsorted(groups[order], groups[order])
    ranks, lengths = np.arange(len(order)) - firsts, (ends - starts)[order]
    totals = np.cumsum(lengths)
    marked = totals - (totals - lengths)[firsts]  # by this passage and the stronger ones
    room = np.array([max(_MOST_MARKED * len(document.text), _ALWAYS_ROOM) for document in documents])[owners[order]]
    strong = support[order] > _FAINTEST * support[order[firsts]]
    kept = order[strong & (ranks < most) & ((marked <= room) | (ranks == 0))]
    weights = support[kept] / np.bincount(groups, support)[groups[kept]]
    found = (each.tolist() for each in (owners[kept], columns[kept], starts[kept], ends[kept], weights))
    for owner, column, *passage in zip(*found, strict=True):
        evidence[owner][names[column]].append(Passage(*passage))
    return evidence


def _spans(documents: Sequence[Document], predictions: Predictions) -> Ints:
    """[passages, 4]: each one's document, row of the predictions, start and end. Only where a label was given."""
    spans: list[tuple[int, int, int, int]] = []
    labelled, unread = predictions.chosen.sum(axis=1).tolist(), predictions.unread.tolist()
    for owner, (document, rows) in enumerate(zip(documents, predictions.documents, strict=True)):
        if any(labelled[rows.start : rows.stop]):
            read = document.up_to(len(document.text) - unread[rows[0]]) if unread[rows[0]] else document
            parts = document.boundaries if len(rows) > 1 else ()
            spans += [(owner, rows[bisect_right(parts, start)], start, end) for start, end in passages(read)]
    return np.array(spans, dtype=int)


def _odds_alone(
    trained: TrainedModel, documents: Sequence[Document], spans: Ints, chosen: Bools
) -> tuple[Ints, Ints, Floats]:
    """For each passage and each label that was given where it stands: its number, the column, and the log odds."""
    found, labels = [], chosen.shape[1]
    for part in filled(spans[:, 3] - spans[:, 2] + labels + 100, _AT_ONCE):
        alone = [
            Document(documents[owner].text[start:end], (), documents[owner].query, documents[owner].options)
            for owner, _, start, end in spans[part].tolist()
        ]
        logits = trained.rule.logits(trained.model.scores(alone)[:, :labels])
        places, columns = chosen[spans[part, 1]].nonzero()
        likely = log_probabilities(logits, trained.labels.multi_label)[places, columns]
        found.append((places + part.start, columns, likely - np.log(-np.expm1(likely.clip(max=-1e-15)))))
    places, columns, odds = map(np.concatenate, zip(*found, strict=True))
    return places, columns, odds


def _base_rates(trained: TrainedModel, documents: Sequence[Document], owners: Ints, columns: Ints) -> Floats:
    if trained.spec.task == "choice":
        return 1 / np.array([len(document.options) for document in documents])[owners]
    return np.array(trained.summary.frequencies)[columns]


def _medians(values: Floats, groups: Ints) -> Floats:
    """For each value, its group's. Of an even number, the lower of the middle two."""
    sizes = np.bincount(groups)
    return values[np.lexsort((values, groups))][np.cumsum(sizes) - sizes // 2 - 1][groups]
