"""One yes-or-no question, answered by a linear model."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.progress import progress
from wholedoc.core.spec import Spec
from wholedoc.models.gate import has_any

Line = tuple[Floats, float]  # weights and a bias

_LOGISTIC_C = 30
# liblinear stops when its worst document is fitted, which among very many is long after the model has settled.
_MANY_DOCUMENTS, _PASSES_OVER_MANY = 50_000, 10
_NEAR = 1.05  # an SVM has no loss on a document whose margin is over 1
_OVERLOOKED = 0.02  # the loss of the documents that it was not fitted to, as a share of the others'


@dataclass(frozen=True)
class Solver:
    features: sparse.csr_array  # [documents, features]
    spec: Spec

    @cached_property
    def _frequency(self) -> Ints:
        return np.bincount(self.features.indices, minlength=self.features.shape[1])

    @cached_property
    def _squares(self) -> Floats:
        return self.features.power(2).sum(axis=0)

    def __call__(self, positive: Bools, beside: sparse.csr_array | None = None, guess: Floats | None = None) -> Line:
        """The columns `beside` the features are taken as they are, and their weights come last.

        A `guess` at the documents' scores only saves time.
        """
        features = self.features if beside is None else sparse.hstack([self.features, beside], "csr")
        if positive.all() or not positive.any():
            return np.zeros(features.shape[1]), 1 if positive.any() else -1
        counts = np.bincount(self.features[positive].indices, minlength=len(self._frequency))
        scale = relevance(counts, self._frequency, int(positive.sum()), len(positive))
        scale /= np.sqrt(self._squares @ np.square(scale) / len(positive)) or 1  # rows stay at length one
        scale = np.pad(scale, (0, features.shape[1] - len(scale)), constant_values=1)
        if self.spec.solver == "logistic":
            return self._solve(features, scale, positive)

        # An SVM rests on the few documents near its boundary, so it is fitted to those, until the rest agree.
        signs = np.where(positive, 1, -1)
        near = _first_sample(positive) if guess is None else signs * guess < _NEAR
        for turn in count():
            near[[positive.argmax(), positive.argmin()]] = True
            weights, bias = self._solve(features[near], scale, positive[near])
            margins = signs * (features @ weights + bias)
            losses = np.square(np.maximum(1 - margins, 0))
            if losses[~near].sum() <= _OVERLOOKED * losses[near].sum():
                break
            # The first choice was a guess. After it documents are only added, so this ends.
            near = near | (margins < _NEAR) if turn else margins < _NEAR
        return weights, bias

    def _solve(self, features: sparse.csr_array, scale: Floats, positive: Bools) -> Line:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        # scikit-learn's own tolerance is thousands of times tighter, and no more accurate.
        settings = {"dual": True, "tol": 0.3, "random_state": self.spec.seed}
        if len(positive) > _MANY_DOCUMENTS:
            settings["max_iter"] = _PASSES_OVER_MANY
        logistic = self.spec.solver == "logistic"
        model = LogisticRegression(C=_LOGISTIC_C, solver="liblinear", **settings) if logistic else LinearSVC(**settings)
        # Without the columns that these documents lack, the weights stay in cache.
        used = np.bincount(features.indices, minlength=len(scale)) > 0
        used[0] = True
        columns = (np.cumsum(used, dtype=np.int32) - 1)[features.indices]
        arrays = features.data * scale[features.indices], columns, features.indptr
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", FutureWarning)  # liblinear is to go, but the other solvers are far slower
            model.fit(sparse.csr_array(arrays, (len(positive), used.sum())), positive)
        weights = np.zeros(len(scale), np.float32)
        weights[used] = model.coef_[0] * scale[used]
        return weights, model.intercept_[0]


def relevance(counts: Ints, frequency: Ints, examples: int, documents: int) -> Floats:
    """How strongly the presence of each n-gram correlates with a label, either way. `counts` are among its examples.

    Scaled by it, one deciding phrase is not drowned by the thousands of other words in a long document.
    Wang and Manning (2012) scale by naive Bayes ratios to the same end.
    """
    excess = counts - frequency * (examples / documents)
    return (np.abs(excess) + 1e-3) / np.sqrt((frequency + 2) * (1 - frequency / (documents + 1)))


def _first_sample(positive: Bools) -> Bools:
    """The rarer side, and at least twice as many of the other."""
    rare = positive == (positive.mean() < 0.5)
    return rare | (np.arange(len(rare)) % np.clip((~rare).sum() // (2 * rare.sum()), 1, 16) == 0)


def solve_each(solve: Callable[[int], Line], columns: Iterable[int], shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Weights of that shape and their biases, a column at a time.

    Not in threads: they would share liblinear's one random generator, and a seed would no longer fix the model.
    """
    weights, bias = np.zeros(shape, np.float32), np.zeros(shape[1], np.float32)
    with progress("Fitting the linear model") as advance:
        for done, column in enumerate(columns, 1):
            weights[:, column], bias[column] = solve(column)
            advance(done / shape[1])
    return weights, bias


def column_of(targets: sparse.csc_array, label: int) -> Bools:
    return targets[:, [label]].toarray().ravel()


def one_per_label(solver: Solver, targets: sparse.csc_array, guesses: Floats | None = None) -> tuple[Floats, Floats]:
    def solve(label: int) -> Line:
        return solver(column_of(targets, label), guess=None if guesses is None else guesses[:, label])

    features, labels = solver.features.shape[1], targets.shape[1]
    if labels == 2 and (targets.sum(axis=1) == 1).all():  # two classes, mirrored
        weights, bias = solve(0)
        return np.outer(weights, [1, -1]).astype(np.float32), np.array([bias, -bias], np.float32)
    return solve_each(solve, range(labels), (features, labels))


def one_per_label_behind_a_gate(solver: Solver, targets: sparse.csc_array) -> tuple[Floats, Floats]:
    some = has_any(targets)
    weights, bias = one_per_label(replace(solver, features=solver.features[some]), targets[some])
    of_gate, bias_of_gate = solver(some)
    return np.column_stack([weights, of_gate]).astype(np.float32), np.append(bias, bias_of_gate).astype(np.float32)
