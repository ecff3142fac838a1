"""A model predicts in less than full precision only where that is shown to leave its decisions alone.

Rounding can only turn a close call, so those documents are read again more finely. Here "close" is measured.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wholedoc.core.arrays import Floats, filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, log
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.models import Rounded, capped
from wholedoc.models.trained import TrainedModel

FEWEST_UNCHANGED = 0.995
MOST_READ_AGAIN = 0.2  # beyond it, a finer format is faster

_FEWEST_HELD_OUT = 15
_MOST_DOCUMENTS = 64
_MOST_CHARACTERS = 3000  # of each. Errors average out over a longer text, so its opening is the harder test
_MOST_SCORES = 100_000
_ERRORS_COVERED = 0.9


class Trial(NamedTuple):
    close: float  # the margin under which a document is read again
    read_again: float  # shares of the decisions
    unchanged: float


def in_safe_format(trained: TrainedModel, corpus: Corpus, held_out: Floats, deadline: Deadline) -> TrainedModel:
    """`held_out` are the model's scores for documents that it did not learn from."""
    model = trained.model
    if not isinstance(model, Rounded) or len(model.formats) == 1 or len(held_out) < _FEWEST_HELD_OUT:
        return trained.in_fastest_safe_format()
    documents, exact = _scored_sample(trained, model.in_format("fp32"), corpus, deadline)
    others = held_out[: _MOST_SCORES // len(trained.labels)]
    close_calls, unchanged = {}, 1.0
    for dtype in reversed(model.formats[:-1]):  # close calls go on to the next finer, and so its changes count too
        trial = tried(trained.rule, exact, model.in_format(dtype).scores(documents)[:, : exact.shape[1]], others)
        read_again = 1 - (1 - trial.read_again) ** corpus.answers.mean()  # a document may hold several decisions
        if unchanged * trial.unchanged >= FEWEST_UNCHANGED and read_again <= MOST_READ_AGAIN:
            close_calls[dtype], unchanged = trial.close, unchanged * trial.unchanged
    if trained.spec.dtype == "auto":
        log.info(f"It predicts in {['fp32', *close_calls][-1]}, and keeps about {unchanged:.1%} of fp32's decisions.")
    return replace(trained, summary=replace(trained.summary, close_calls=close_calls)).in_fastest_safe_format()


def tried(rule: DecisionRule, exact: Floats, rounded: Floats, scores: Floats) -> Trial:
    """A decision is a label, or a whole set of labels.

    Counting the changed ones directly would take thousands of documents. So each error that was measured on one is
    tried on all the held-out `scores`, which show how many lie near a decision.
    """
    if not np.isfinite(rounded).all():
        return Trial(0, 0, 0)
    close = float(np.quantile(np.abs(rule.margins(rounded) - rule.margins(exact)), _ERRORS_COVERED))
    before, again, unchanged = rule.choose(rule.probabilities(scores)), [], []
    for error in (rounded - exact)[:: max(len(exact) // _MOST_DOCUMENTS, 1)]:
        again.append(rule.margins(scores + error) < close)
        unchanged.append(again[-1] | (rule.choose(rule.probabilities(scores + error)) == before).all(axis=1))
    return Trial(close, float(np.mean(again)), float(np.mean(unchanged)))


def _scored_sample(
    trained: TrainedModel, model: Rounded, corpus: Corpus, deadline: Deadline
) -> tuple[Sequence[Document], Floats]:
    """As many documents as there is time for, here and in the other formats."""
    rows = np.random.default_rng(trained.spec.seed).permutation(len(corpus))[:_MOST_DOCUMENTS].tolist()
    waiting = capped([corpus.documents[row].up_to(_MOST_CHARACTERS) for row in rows], model.reader, trained.spec)
    clock, scores = Deadline(), []
    for part in filled([document.size for document in waiting], 8 * _MOST_CHARACTERS):
        scores.append(model.scores(waiting[part])[:, : len(trained.labels)])
        if not by_clock("Precision tried on more", deadline.left > 3 * clock.elapsed):
            break
    return waiting[: part.stop], np.concatenate(scores)
