"""One yes-or-no question, answered by a linear model."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.progress import progress
from wholedoc.core.spec import Spec

Line = tuple[Floats, float]  # weights and a bias

_LOGISTIC_C = 30


@dataclass(frozen=True)
class Solver:
    features: sparse.csr_array  # [documents, features]
    spec: Spec

    @cached_property
    def _frequency(self) -> Ints:
        return np.bincount(self.features.indices, minlength=self.features.shape[1])

    def __call__(self, positive: Bools, beside: sparse.csr_array | None = None) -> Line:
        """The columns `beside` the features are taken as they are, and their weights come last."""
        features = self.features
        if positive.all() or not positive.any():
            return np.zeros(features.shape[1] + (0 if beside is None else beside.shape[1])), 1 if positive.any() else -1
        scale = self._relevance(positive)
        scale /= (
            np.sqrt(np.square(features.data * scale[features.indices]).sum() / len(positive)) or 1
        )  # rows stay at length one
        scaled = sparse.csr_array(
            (features.data * scale[features.indices], features.indices, features.indptr), features.shape
        )
        weights, bias = self._solve(scaled if beside is None else sparse.hstack([scaled, beside], "csr"), positive)
        weights[: len(scale)] *= scale
        return weights, bias

    def _relevance(self, positive: Bools) -> Floats:
        """How strongly the presence of each n-gram correlates with the label, either way.

        Scaled by it, one deciding phrase is not drowned by the thousands of other words in a long document.
        Wang and Manning (2012) scale by naive Bayes ratios to the same end.
        """
        frequency = self._frequency
        excess = np.bincount(self.features[positive].indices, minlength=len(frequency)) - frequency * positive.mean()
        return (np.abs(excess) + 1e-3) / np.sqrt((frequency + 2) * (1 - frequency / (len(positive) + 1)))

    def _solve(self, features: sparse.csr_array, positive: Bools) -> Line:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import LinearSVC

        # The tolerance is liblinear's own. scikit-learn's is a thousand times tighter, and no more accurate.
        settings = {"dual": True, "tol": 0.1, "random_state": self.spec.seed}
        logistic = self.spec.solver == "logistic"
        model = LogisticRegression(C=_LOGISTIC_C, solver="liblinear", **settings) if logistic else LinearSVC(**settings)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(features, positive)
        return model.coef_[0], model.intercept_[0]


def solve_each(solve: Callable[[int], Line], columns: Iterable[int], shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Weights of that shape and their biases, a column at a time."""
    weights, bias = np.zeros(shape, np.float32), np.zeros(shape[1], np.float32)
    with progress("Fitting the linear model") as advance:
        for done, column in enumerate(columns, 1):
            weights[:, column], bias[column] = solve(column)
            advance(done / shape[1])
    return weights, bias


def column_of(targets: sparse.csc_array, label: int) -> Bools:
    return targets[:, [label]].toarray().ravel()


def one_per_label(solver: Solver, targets: sparse.csc_array) -> tuple[Floats, Floats]:
    features, labels = solver.features.shape[1], targets.shape[1]
    if labels == 2 and (targets.sum(axis=1) == 1).all():  # two classes, mirrored
        weights, bias = solver(column_of(targets, 0))
        return np.outer(weights, [1, -1]).astype(np.float32), np.array([bias, -bias], np.float32)
    return solve_each(lambda label: solver(column_of(targets, label)), range(labels), (features, labels))
