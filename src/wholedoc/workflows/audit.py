"""Which labels are likely wrong, and which documents are most worth labelling next."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.findings import Finding, Findings
from wholedoc.core.labels import Label, Labels
from wholedoc.core.predictions import Predictions
from wholedoc.core.progress import log, progress, saying_only
from wholedoc.core.spec import TO_LABEL, Spec
from wholedoc.core.tasks import corpus_for
from wholedoc.data.copies import near_copies
from wholedoc.data.splits import FEWEST_TO_SPLIT, folds
from wholedoc.workflows.train import prepared, train_prepared, usable

_OPENING = 1000  # characters
_SHORTLIST = 10  # times as many as are wanted


def audit(spec: Spec, corpus: Corpus, more: Corpus | None = None, to_label: int = TO_LABEL) -> Findings:
    """Each labelled document is judged by a model that did not learn from it. `more` are taken as unlabelled."""
    if spec.task not in ("document", "pair"):
        raise InputError(f"An audit is for labels of documents or of pairs, not for --task {spec.task}.")
    if to_label < 0:
        raise InputError(f"--next must be 0 or more, not {to_label}.")
    (pool, own), corpus = _unlabelled(corpus, more), usable(corpus.select(corpus.labelled), "labelled")
    spec, parts = prepared(replace(spec, target_precision=None), corpus), [*filter(len, folds(corpus, spec.seed))]
    if len(corpus) < FEWEST_TO_SPLIT or not parts:
        raise InputError(f"An audit needs {FEWEST_TO_SPLIT} labelled documents at least, and several of each label.")
    spec = replace(spec, time=spec.seconds and spec.seconds / len(parts))
    doubted: list[Finding] = []
    log.info(f"Training {spec.model} {len(parts)} times, each without a part of the {len(corpus):,} documents.")
    with progress("Auditing") as advance:
        for done, rows in enumerate(parts, 1):
            rest, part = corpus.select(np.delete(np.arange(len(corpus)), rows)), corpus.select(rows)
            with saying_only(logging.ERROR):
                trained = train_prepared(spec, rest, part, pool.documents if spec.graph else ())
            doubted += _disagreements(part, trained.predict(part))
            advance(done / len(parts))
    unchecked = corpus.select(np.delete(np.arange(len(corpus)), np.concatenate(parts)))
    rare = [*_too_rare(unchecked, trained.predict(unchecked))] if len(unchecked) else []
    wanted = [*_most_telling(pool, own, trained.predict(pool), to_label)] if len(pool) and to_label else []
    log.info(
        f"The model disagrees with {len(doubted):,} labels, and {len(rare):,} are too rare to judge. "
        f"Of {len(pool):,} unlabelled documents, it lists {len(wanted):,}."
    )
    return Findings([finding for some in (doubted, rare) for finding in sorted(some, key=lambda f: -f.doubt)] + wanted)


def _unlabelled(corpus: Corpus, more: Corpus | None) -> tuple[Corpus, int]:
    """Those with text, and how many of them, at the start, are the corpus's own."""
    parts = [corpus.select(~corpus.labelled & ~corpus.empty), *([] if more is None else [more.select(~more.empty)])]
    documents, ids = [d for part in parts for d in part.documents], [id for part in parts for id in part.ids]
    return corpus_for(corpus.task, documents, ids=ids), len(parts[0])


def _disagreements(corpus: Corpus, predictions: Predictions) -> Iterator[Finding]:
    truth, chosen, probabilities = corpus.truth, predictions.chosen, predictions.probabilities
    if corpus.labels.multi_label:
        doubts = np.abs(truth - probabilities).max(axis=1)
    else:
        doubts = (probabilities[chosen] - probabilities[truth]).clip(min=0)
    for row in np.flatnonzero((truth != chosen).any(axis=1)).tolist():
        given, suggested = (_answer(corpus.labels, each[row]) for each in (truth, chosen))
        yield Finding(corpus.ids[row], "check", given, suggested, float(doubts[row]), _opening(corpus.documents[row]))


def _too_rare(corpus: Corpus, predictions: Predictions) -> Iterator[Finding]:
    """No model could learn their labels without them. Such a label is often a typo for the likeliest other one."""
    others = np.where(corpus.truth, 0, predictions.probabilities)
    for id, document, truth, row in zip(corpus.ids, corpus.documents, corpus.truth, others, strict=True):
        given, suggested = (_answer(corpus.labels, each) for each in (truth, np.arange(len(row)) == row.argmax()))
        yield Finding(id, "rare", given, suggested, float(row.max()), _opening(document))


def _most_telling(pool: Corpus, own: int, predictions: Predictions, count: int) -> Iterator[Finding]:
    """The closest calls, without near-copies, and from each likeliest label in turn, so that they are not all alike."""
    doubts = _closeness(predictions.probabilities, predictions.labels.multi_label)
    rows = np.argsort(-doubts, kind="stable")[: _SHORTLIST * count]
    rows = rows[_turns(near_copies([pool.documents[row].text for row in rows])) == 0]
    rows = rows[np.argsort(_turns(predictions.probabilities[rows].argmax(axis=1)), kind="stable")]
    for row in rows[:count].tolist():
        suggested = _answer(predictions.labels, predictions.chosen[row])
        finding = Finding(pool.ids[row], "label", None, suggested, float(doubts[row]), _opening(pool.documents[row]))
        yield finding if row < own else finding._replace(source="unlabelled")


def _closeness(probabilities: Floats, multi_label: bool) -> Floats:
    if multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(axis=1)
    second, best = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (best - second)


def _turns(kinds: Ints) -> Ints:
    """For each item, how many of its kind come before it."""
    order = np.argsort(kinds, kind="stable")
    return (np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order]))[np.argsort(order)]


def _answer(labels: Labels, chosen: Bools) -> Label | list[Label]:
    values = [labels.values[column] for column in np.flatnonzero(chosen)]
    return values if labels.multi_label else values[0]


def _opening(document: Document) -> str:
    text = f"{document.query}\n\n{document.text}" if document.query else document.text
    return text[:_OPENING] + "…" * (len(text) > _OPENING)
