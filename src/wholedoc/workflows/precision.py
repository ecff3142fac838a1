"""A trained model predicts in less than full precision only where that is shown to leave its decisions alone."""

from dataclasses import replace

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.progress import Deadline, log
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.models import Rounded
from wholedoc.models.trained import TrainedModel

UNCHANGED = 0.995

_FEWEST_DOCUMENTS, _MOST_DOCUMENTS = 16, 64
_MOST_CHARACTERS = 3000  # of each. Errors average out over a longer text, so its opening is the harder test
_MOST_SCORES = 200_000


def in_safe_format(trained: TrainedModel, corpus: Corpus, held_out: Floats, deadline: Deadline) -> TrainedModel:
    """In the coarsest format that keeps enough of fp32's decisions, unless the user named one.

    `held_out` are the model's scores for documents that it did not learn from.
    """
    model = trained.model
    if not isinstance(model, Rounded) or model.formats == ["fp32"]:
        return trained
    documents, exact = _scored_sample(trained, model.in_format("fp32"), corpus, deadline)
    margins = np.concatenate([exact, held_out])[: max(_MOST_SCORES // len(trained.labels), len(exact))]
    for dtype in model.formats[:-1]:
        rounded = model.in_format(dtype)
        share = unchanged_share(trained.rule, margins, rounded.scores(documents)[:, : exact.shape[1]] - exact)
        log.info(f"{dtype} keeps {share:.2%} of the decisions that fp32 makes, and {UNCHANGED:.1%} are needed.")
        if share >= UNCHANGED:
            summary = replace(trained.summary, coarsest=dtype)
            return replace(trained, model=rounded if trained.spec.dtype == "auto" else model, summary=summary)
    return replace(trained, model=model.in_format("fp32")) if trained.spec.dtype == "auto" else trained


def unchanged_share(rule: DecisionRule, scores: Floats, errors: Floats) -> float:
    """Of the documents whose label, or whole set of labels, stays the same.

    Counting changes directly would take thousands of documents. So each error that was measured on one document
    is tried on the scores of all, which show how many lie close to a decision.
    """
    if not np.isfinite(errors).all():
        return 0
    errors = errors[np.linspace(0, len(errors) - 1, min(len(errors), _MOST_DOCUMENTS)).astype(int)]
    before = rule.choose(rule.probabilities(scores))
    return float(np.mean([(rule.choose(rule.probabilities(scores + e)) == before).all(axis=1) for e in errors]))


def _scored_sample(
    trained: TrainedModel, model: Rounded, corpus: Corpus, deadline: Deadline
) -> tuple[list[Document], Floats]:
    """As many documents as there is time for."""
    rows = np.random.default_rng(trained.spec.seed).permutation(len(corpus))[:_MOST_DOCUMENTS]
    waiting = [corpus.documents[row].up_to(_MOST_CHARACTERS) for row in rows]
    if trained.spec.max_tokens:
        waiting = [*map(Document.up_to, waiting, model.reader.ends_of_first(trained.spec.max_tokens, waiting))]
    clock, scores = Deadline(), []
    for first in range(0, len(waiting), _FEWEST_DOCUMENTS):
        scores.append(model.scores(waiting[first : first + _FEWEST_DOCUMENTS])[:, : len(trained.labels)])
        if deadline.left < 2 * clock.elapsed:
            break
    return waiting[: len(scores) * _FEWEST_DOCUMENTS], np.concatenate(scores)
