"""Counting n-grams once, and fitting on them for held-out scores, then on every document."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.digests import digest
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.models import Fit, split_within_cap
from wholedoc.models.linear.chain import MAX_CHAIN_LABELS, fit_chain
from wholedoc.models.linear.model import LinearModel, WordReader
from wholedoc.models.linear.shortlist import SHORTLISTED_ABOVE, one_per_label_on_shortlists
from wholedoc.models.linear.solving import Solver, one_per_label
from wholedoc.models.linear.tree import Tree, fit_tree, learned_parents
from wholedoc.text.ngrams import NgramCounts, Tfidf

MOST_FEATURES = 500_000
MOST_WEIGHTS = 100_000_000  # features times labels: 400 MB
MOST_DENSE_LABELS = 1000  # with more, that leaves too few features


def check(spec: Spec, labels: Labels) -> None:
    if spec.head == "chain" and len(labels) > MAX_CHAIN_LABELS:
        raise InputError(
            f"A chain links every pair of labels, and takes {MAX_CHAIN_LABELS:,} at most. "
            f"There are {len(labels):,}: use --model linear or label-tree."
        )


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    """Hybrid models build on it, so a split remembers it."""
    settings = digest(spec.head, spec.solver, spec.label_tree, spec.max_tokens, spec.seed)
    return split.once(settings, partial(_fit, spec, split, deadline))


def _fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    split = split_within_cap(split, WordReader(), spec)
    _counts(split)  # before the clock starts
    clock, turns = Deadline(), split.turns(spec.seed) or [np.zeros(0, int)]
    held_out: list[Floats] = []
    for turn in turns:
        settled, model, features = _fit_without(turn, split, spec)
        held_out.append(model.scores_of(features[turn]))
        if len(turns) > 1 and not by_clock("Another fold", deadline.left > 2 * clock.elapsed / len(held_out)):
            break
    if split.refit and len(split.valid) and by_clock("Refitting", deadline.left > clock.elapsed / len(held_out)):
        _, model, _ = _fit_without(np.zeros(0, int), split, settled, lambda: model.scores_of(features))
    return Fit(settled, model, np.concatenate(turns[: len(held_out)]), np.concatenate(held_out), clock.elapsed)


def features_without(held_out: Ints, split: Split, dense: bool = True) -> tuple[Tfidf, sparse.csr_array]:
    """A vocabulary of the other rows of `split.labelled`, and the features of them all."""
    rows = np.delete(np.arange(len(split.labelled)), held_out)
    return fit_tfidf(_counts(split), rows, split.labelled.labels, dense)


def fit_tfidf(
    counts: NgramCounts, rows: Ints | slice, labels: Labels, dense: bool = True
) -> tuple[Tfidf, sparse.csr_array]:
    """`dense` is whether there will be a weight for every feature under every label."""
    tfidf, features = Tfidf.fit(counts, rows, min(MOST_FEATURES, MOST_WEIGHTS // (len(labels) if dense else 1)))
    if not tfidf.words:
        raise InputError("The training texts have no words in them. Check that the text column is the right one.")
    return tfidf, features


def _counts(split: Split) -> NgramCounts:
    return split.once(NgramCounts, lambda: NgramCounts.of([document.text for document in split.labelled.documents]))


def _fit_without(
    held_out: Ints, split: Split, spec: Spec, guesses: Callable[[], Floats] | None = None
) -> tuple[Spec, LinearModel, sparse.csr_array]:
    """The spec with any learned tree, a model of the other rows, and the features of them all."""
    names = split.labelled.labels.names
    tfidf, features = features_without(held_out, split, dense=spec.head != "linear" or len(names) <= MOST_DENSE_LABELS)
    rows = np.delete(np.arange(len(split.labelled)), held_out)
    solver, taught = Solver(features[rows], spec), split.labelled.targets[rows].tocsc()
    if spec.head == "chain":
        model = LinearModel(tfidf, *fit_chain(solver, taught))
    elif spec.head == "label-tree":
        spec = replace(spec, label_tree=spec.label_tree or learned_parents(solver.features, taught, names, spec.seed))
        tree = Tree.of(spec.label_tree or {}, names)
        model = LinearModel(tfidf, *fit_tree(solver, taught, tree), tree)
    elif len(names) > SHORTLISTED_ABOVE:
        model = LinearModel(tfidf, *one_per_label_on_shortlists(solver, taught))
    else:
        model = LinearModel(tfidf, *one_per_label(solver, taught, guesses()[rows] if guesses else None))
    return spec, model, features
