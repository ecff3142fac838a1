"""Counting n-grams once, and fitting on them twice: for held-out scores, then on every document."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.models import Fit, within_cap
from wholedoc.models.linear.chain import MAX_CHAIN_LABELS, fit_chain
from wholedoc.models.linear.model import LinearModel, WordReader
from wholedoc.models.linear.solving import Solver, one_per_label
from wholedoc.models.linear.tree import Tree, fit_tree, learned_parents
from wholedoc.text.ngrams import NgramCounts, Tfidf

MOST_FEATURES = 500_000
MOST_WEIGHTS = 100_000_000  # features times labels: 400 MB


def check(spec: Spec, labels: Labels) -> None:
    if spec.head == "chain" and len(labels) > MAX_CHAIN_LABELS:
        raise InputError(
            f"A chain links every pair of labels, and takes {MAX_CHAIN_LABELS:,} at most. "
            f"There are {len(labels):,}: use --model linear or label-tree."
        )


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    train, valid = (within_cap(part, WordReader(), spec) for part in (split.train, split.valid))
    both = train.followed_by(valid)
    counts, targets = NgramCounts.of([document.text for document in both.documents]), both.targets

    solving = Deadline()
    spec, model, features = _fit_first(len(train), counts, targets, train.labels, spec)
    scores = model.scores_of(features)
    if split.refit and len(valid) and deadline.left > solving.elapsed:
        _, model, _ = _fit_first(len(train) + len(valid), counts, targets, train.labels, spec, scores)
    return Fit(spec, model, np.arange(len(valid)), scores[len(train) :])


def fit_tfidf(counts: NgramCounts, rows: slice, labels: Labels) -> tuple[Tfidf, sparse.csr_array]:
    tfidf, features = Tfidf.fit(counts, rows, min(MOST_FEATURES, MOST_WEIGHTS // len(labels)))
    if not tfidf.words:
        raise InputError("The training texts have no words in them. Check that the text column is the right one.")
    return tfidf, features


def _fit_first(
    size: int, counts: NgramCounts, targets: sparse.csr_array, labels: Labels, spec: Spec, guesses: Floats | None = None
) -> tuple[Spec, LinearModel, sparse.csr_array]:
    """The spec with any learned tree, a model of the first `size` documents, and its features for all of them."""
    tfidf, features = fit_tfidf(counts, slice(size), labels)
    solver, taught = Solver(features[:size], spec), targets[:size].tocsc()
    if spec.head == "chain":
        return spec, LinearModel(tfidf, *fit_chain(solver, taught)), features
    if spec.head == "label-tree":
        parents = spec.label_tree or learned_parents(solver.features, taught, labels.names, spec.seed)
        tree = Tree.of(parents, labels.names)
        return replace(spec, label_tree=parents), LinearModel(tfidf, *fit_tree(solver, taught, tree), tree), features
    return spec, LinearModel(tfidf, *one_per_label(solver, taught, guesses)), features
