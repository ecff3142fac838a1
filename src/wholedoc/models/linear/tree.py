"""The hierarchical SVM: a tree over the labels, and at each node a model that knows only its parent's documents."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints
from wholedoc.models.linear.solving import Line, Solver, column_of, solve_each

_ROOT = -1
_SHARPNESS = 4
_CERTAIN = 10.0  # the margin of a node that all of its parent's documents reach


@dataclass(frozen=True)
class Tree:
    """Node j is label j, and the groups follow. A label with children is both a group and a leaf of that group."""

    parents: Ints  # [nodes]
    paths: sparse.csr_array  # [labels, nodes]: those from each label up to the root

    @classmethod
    def of(cls, parent_of: Mapping[str, str], names: list[str]) -> Self:
        """A name with no parent, or a blank one, hangs from the root."""
        inner = set(parent_of.values())
        groups: dict[str, int] = {}
        parents: dict[int, int] = {}
        steps = []
        for label, name in enumerate(names):
            path, above = [label], name if name in inner else parent_of.get(name)
            while above:
                path.append(groups.setdefault(above, len(names) + len(groups)))
                above = parent_of.get(above)
            parents |= dict(zip(path, [*path[1:], _ROOT], strict=True))
            steps += [(label, node) for node in path]
        paths = sparse.csr_array((np.ones(len(steps), bool), tuple(np.array(steps).T)))
        return cls(np.array([parents[node] for node in range(len(parents))]), paths)

    def scores(self, margins: Floats) -> Floats:
        """A label is as likely as the weakest step on its path. The minimum is soft, so that siblings do not tie."""
        doubts = np.exp(-_SHARPNESS * margins.astype(np.float64).clip(-100, 100))
        return -np.log(doubts @ self.paths.T) / _SHARPNESS


def fit_tree(solver: Solver, targets: sparse.csc_array, tree: Tree) -> tuple[Floats, Floats]:
    reached = (targets @ tree.paths).tocsc()  # [documents, nodes]

    @lru_cache(maxsize=1)  # siblings are solved together
    def under(parent: int) -> tuple[Ints, Solver]:
        rows = np.arange(targets.shape[0]) if parent == _ROOT else np.flatnonzero(column_of(reached, parent))
        return rows, replace(solver, features=solver.features[rows])

    def solve(node: int) -> Line:
        rows, among_them = under(int(tree.parents[node]))
        positive = column_of(reached, node)[rows]
        weights, bias = among_them(positive)
        return weights, _CERTAIN if len(rows) and positive.all() else bias

    return solve_each(solve, np.argsort(tree.parents), (solver.features.shape[1], len(tree.parents)))


def learned_parents(
    features: sparse.csr_array, targets: sparse.csc_array, names: list[str], seed: int
) -> dict[str, str]:
    """Two levels: about the square root of the labels as groups, by k-means on each label's mean document."""
    from sklearn.cluster import k_means
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    count = round(len(names) ** 0.5)
    means = normalize(targets.T.astype(np.float32) @ features)
    axes, lengths, _ = randomized_svd(means, min(2 * count, *means.shape), random_state=seed)
    points = normalize(axes * lengths).round(4)
    groups = k_means(points, min(count, len(np.unique(points, axis=0))), n_init=4, random_state=seed)[1]
    prefix = "group "
    while any(name.startswith(prefix) for name in names):
        prefix = "_" + prefix
    return {name: f"{prefix}{group + 1}" for name, group in zip(names, groups, strict=True)}
