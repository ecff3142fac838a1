"""Classifier chains (Read et al. 2011): each label also sees the answers for the labels before it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats, Ints
from wholedoc.models.linear.solving import Line, Solver, column_of, solve_each

MAX_CHAIN_LABELS = 5000

# An answer's size beside a text's features, whose row has length one. Training sees only right answers,
# so at full size a label would lean on them too hard.
_ANSWER = 0.25


@dataclass(frozen=True)
class Chain:
    order: Ints  # [labels]: commonest first, since those are the surest
    links: Floats  # [labels, labels]: what giving the row's label adds to the column's margin

    def scores(self, margins: Floats) -> Floats:
        scores = margins.copy()
        for label in self.order:
            scores[scores[:, label] > 0] += self.links[label]
        return scores


def fit_chain(solver: Solver, targets: sparse.csc_array) -> tuple[Floats, Floats, Chain]:
    features, labels = solver.features.shape[1], targets.shape[1]
    order = np.argsort(-targets.sum(axis=0), kind="stable")
    places, links = np.argsort(order), np.zeros((labels, labels), np.float32)

    def solve(label: int) -> Line:
        earlier = order[: places[label]]
        rows, columns = (indices.astype(np.int32) for indices in targets[:, earlier].nonzero())
        answers = sparse.csr_array((np.full(len(rows), _ANSWER), (rows, columns)), (targets.shape[0], len(earlier)))
        weights, bias = solver(column_of(targets, label), beside=answers)
        links[earlier, label] = weights[features:] * _ANSWER
        return weights[:features], bias

    return *solve_each(solve, order, (features, labels)), Chain(order, links)
