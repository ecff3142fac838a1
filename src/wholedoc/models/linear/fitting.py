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
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.metrics.decisions import Validation
from wholedoc.models import Fit, split_within_cap
from wholedoc.models.gate import has_any
from wholedoc.models.linear.chain import MAX_CHAIN_LABELS, fit_chain
from wholedoc.models.linear.model import GATE, LinearModel, WordReader
from wholedoc.models.linear.shortlist import SHORTLISTED_ABOVE, one_per_label_on_shortlists
from wholedoc.models.linear.solving import Solver, one_per_label, one_per_label_behind_a_gate
from wholedoc.models.linear.tree import Tree, fit_tree, learned_parents
from wholedoc.text.ngrams import NgramCounts, Tfidf

MOST_FEATURES = 500_000
MOST_WEIGHTS = 100_000_000  # features times labels: 400 MB
MOST_DENSE_LABELS = 1000  # with more, that leaves too few features

_FEWEST_TO_TRY_A_GATE = 30  # held-out documents with a label, and as many with none
_GATED_LOSS = 0.95  # at most, as a share of the loss without one


def check(spec: Spec, labels: Labels) -> None:
    if spec.head == "chain" and len(labels) > MAX_CHAIN_LABELS:
        raise InputError(
            f"A chain links every pair of labels, and takes {MAX_CHAIN_LABELS:,} at most. "
            f"There are {len(labels):,}: use --model linear or label-tree."
        )


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    """Hybrid models build on it, so a split remembers it."""
    settings = digest(spec.model, spec.head, spec.solver, spec.label_tree, spec.max_tokens, spec.seed)
    return split.once(settings, partial(_fit, spec, split, deadline))


def _fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    split = split_within_cap(split, WordReader(), spec)
    _counts(split)  # before the clock starts
    clock, turns = Deadline(), split.turns(spec.seed) or [np.zeros(0, int)]
    held_out: list[Floats] = []
    gated = False
    for turn in turns:
        settled, model, features = _fit_without(turn, split, spec, gated)
        if not held_out and _may_gate(turn, split, spec) and by_clock("A gate", deadline.left > clock.elapsed):
            model = _gated_if_better(model, features, turn, split, spec)
            gated = model.head is GATE
        held_out.append(model.scores_of(features[turn]))
        could_stop = len(turns) > 1 and split.is_enough(sum(map(len, held_out)))
        if could_stop and not by_clock("Another fold", deadline.left > 2 * clock.elapsed / len(held_out)):
            break
    if split.refit and len(split.valid) and by_clock("Refitting", deadline.left > clock.elapsed / len(held_out)):
        _, model, _ = _fit_without(np.zeros(0, int), split, settled, gated, lambda: model.scores_of(features))
    return Fit(settled, model, np.concatenate(turns[: len(held_out)]), np.concatenate(held_out), clock.elapsed)


def _may_gate(held_out: Ints, split: Split, spec: Spec) -> bool:
    some = has_any(split.labelled.targets[held_out])
    enough = int(min(some.sum(), (~some).sum())) >= _FEWEST_TO_TRY_A_GATE
    plain_svms = (spec.model, spec.head, spec.solver) == ("linear", "linear", "svm")
    return enough and plain_svms and 1 < len(split.labelled.labels) <= SHORTLISTED_ABOVE


def _gated_if_better(
    plain: LinearModel, features: sparse.csr_array, held_out: Ints, split: Split, spec: Spec
) -> LinearModel:
    """It is worse where "no label" only means another topic."""
    gated = LinearModel(plain.tfidf, *one_per_label_behind_a_gate(*_lesson(features, held_out, split, spec)), GATE)
    task = split.labelled.select(held_out).truth, True, spec.metric
    with_it, without = (Validation.of(model.scores_of(features[held_out]), *task).loss for model in (gated, plain))
    log.debug(f"The held-out loss is {with_it:.3f} with a gate, and {without:.3f} without.")
    return gated if with_it < _GATED_LOSS * without else plain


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


def _lesson(features: sparse.csr_array, held_out: Ints, split: Split, spec: Spec) -> tuple[Solver, sparse.csc_array]:
    """A solver and targets, of the other rows."""
    rows = np.delete(np.arange(len(split.labelled)), held_out)
    return Solver(features[rows], spec), split.labelled.targets[rows].tocsc()


def _fit_without(
    held_out: Ints, split: Split, spec: Spec, gated: bool, guesses: Callable[[], Floats] | None = None
) -> tuple[Spec, LinearModel, sparse.csr_array]:
    """The spec with any learned tree, a model of the other rows, and the features of them all.

    `guesses` gives scores for those other rows.
    """
    names = split.labelled.labels.names
    tfidf, features = features_without(held_out, split, dense=spec.head != "linear" or len(names) <= MOST_DENSE_LABELS)
    solver, taught = _lesson(features, held_out, split, spec)
    if gated:
        model = LinearModel(tfidf, *one_per_label_behind_a_gate(solver, taught), GATE)
    elif spec.head == "chain":
        model = LinearModel(tfidf, *fit_chain(solver, taught))
    elif spec.head == "label-tree":
        spec = replace(spec, label_tree=spec.label_tree or learned_parents(solver.features, taught, names, spec.seed))
        tree = Tree.of(spec.label_tree or {}, names)
        model = LinearModel(tfidf, *fit_tree(solver, taught, tree), tree)
    elif len(names) > SHORTLISTED_ABOVE:
        model = LinearModel(tfidf, *one_per_label_on_shortlists(solver, taught))
    else:
        model = LinearModel(tfidf, *one_per_label(solver, taught, guesses() if guesses else None))
    return spec, model, features
