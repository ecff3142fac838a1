"""With hundreds of labels, each looks only at its most telling n-grams, and at documents that have them.

Time then grows with the data and not with documents times labels, and the weights are sparse.
"""

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Floats
from wholedoc.core.progress import progress
from wholedoc.models.linear.solving import Solver, relevance

SHORTLISTED_ABOVE = 200  # labels

_FEWEST, _FOR_EACH_EXAMPLE = 1000, 10  # n-grams on a label's shortlist
_FEWEST_RIVALS, _RIVALS_OF_EACH = 1000, 30  # documents that share the most telling of them
_OTHERS = 500  # documents, to show what those without any of them are like
_FITTED_AT_ONCE = 10_000  # documents. Among fewer, finding those near the boundary takes longer than it saves


def one_per_label_on_shortlists(solver: Solver, targets: sparse.csc_array) -> tuple[sparse.csr_array, Floats]:
    """[features, labels] weights, and the biases."""
    features, (documents, labels) = solver.features, targets.shape
    by_ngram = features.tocsc()
    frequency, others = np.diff(by_ngram.indptr), np.random.default_rng(solver.spec.seed).permutation(documents)
    columns, bias = [], np.zeros(labels, np.float32)
    with progress("Fitting the linear model") as advance:
        for label in range(labels):
            examples = targets.indices[targets.indptr[label] : targets.indptr[label + 1]]
            ngrams, counts = np.unique(np.concatenate([features[examples].indices, [0]]), return_counts=True)
            telling = np.argsort(-relevance(counts, frequency[ngrams], len(examples), documents), kind="stable")
            ngrams = ngrams[telling[: max(_FEWEST, _FOR_EACH_EXAMPLE * len(examples))]]
            # The documents that are likeliest to be mistaken for examples. A common word would bring in them all.
            leads = ngrams[frequency[ngrams] <= (most := max(_FEWEST_RIVALS, _RIVALS_OF_EACH * len(examples)))]
            rivals = by_ngram[:, leads[np.cumsum(frequency[leads]) <= most]].indices
            rows, ngrams = np.unique(np.concatenate([rivals, examples, others[:_OTHERS]])), np.sort(ngrams)
            own = features[rows][:, ngrams]
            all_near = np.zeros(len(rows)) if len(rows) <= _FITTED_AT_ONCE else None
            weights, bias[label] = Solver(own, solver.spec)(np.isin(rows, examples), guess=all_near)
            columns.append(sparse.csc_array((weights, ngrams, [0, len(ngrams)]), (len(frequency), 1), np.float32))
            advance((label + 1) / labels)
    return sparse.hstack(columns, "csc").tocsr(), bias
