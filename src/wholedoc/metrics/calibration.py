"""Scores to probabilities: a slope shared by all labels and an offset for each, fitted on held-out scores."""

import numpy as np

from wholedoc.core.arrays import ABSENT, Bools, Floats

# Gaussian priors, as precisions. They are what is left to go on when few documents were held out.
_SLOPE_PRIOR = 0.1  # on the logarithm
_MODEL_SLOPE_PRIOR = 1.0  # on how far it departs from the others' in a blend
_SHARED_OFFSET_PRIOR = 0.1
_LABEL_OFFSET_PRIOR = {True: 1.0, False: 10.0}  # by multi_label; a class's offset can change the top class
_MOST_SCORES = 2_100_000  # more, as from thousands of labels, would take minutes and settle little


def log_probabilities(logits: Floats, multi_label: bool) -> Floats:
    if multi_label:
        return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))  # logaddexp is not vectorised
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def log_loss(logits: Floats, truth: Bools | Floats, multi_label: bool) -> float:
    """Summed over documents and labels."""
    likely = log_probabilities(logits, multi_label)
    return -float((likely - (1 - truth) * logits if multi_label else truth * likely).sum())


def fit_calibration(scores: Floats, truth: Bools, multi_label: bool) -> tuple[float, Floats]:
    """The slope is positive, so a higher score is always a higher probability."""
    slopes, offsets = _fitted(scores[None], truth, multi_label)
    return float(slopes[0]), offsets


def fit_weights(scores: Floats, truth: Bools, multi_label: bool) -> Floats:
    """A slope for each of [models, documents, labels], under which their sum is calibrated."""
    return _fitted(scores.astype(np.float64), truth, multi_label)[0]


def _fitted(scores: Floats, truth: Bools, multi_label: bool) -> tuple[Floats, Floats]:
    from scipy.optimize import minimize

    step = truth.size // _MOST_SCORES + 1
    scores, truth = scores[:, ::step], truth[::step]
    # Platt's smoothing: n held-out documents, even if all are right, do not show certainty.
    doubt = 1 / (truth.size + 2 if multi_label else len(truth) + 2)
    models, present = len(scores), (scores > ABSENT).all(axis=0)
    targets = truth * (1 - 2 * doubt) + 2 * doubt * (0.5 if multi_label else present / present.sum(1, keepdims=True))
    of_labels = [_LABEL_OFFSET_PRIOR[multi_label]] * truth.shape[1]
    priors = np.array([_SLOPE_PRIOR, *[_MODEL_SLOPE_PRIOR] * models, _SHARED_OFFSET_PRIOR, *of_labels])
    scores = scores * present

    def unpacked(parameters: Floats) -> tuple[Floats, Floats]:
        shared, own, offset, offsets = np.split(parameters, [1, models + 1, models + 2])
        return np.exp(shared + own - own.mean()) / models, offset + offsets

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        slopes, offsets = unpacked(parameters)
        # By einsum, since numpy's BLAS threads would fight with those of scipy's optimiser.
        logits = np.where(present, np.einsum("m,mdl->dl", slopes, scores) + offsets, ABSENT)
        errors = np.exp(log_probabilities(logits, multi_label)) - targets
        pulls = slopes * np.einsum("mdl,dl->m", scores, errors)
        gradient = np.array([pulls.sum(), *(pulls - pulls.mean()), errors.sum(), *errors.sum(axis=0)])
        penalty = priors * parameters
        return log_loss(logits, targets, multi_label) + (penalty * parameters).sum() / 2, gradient + penalty

    bounds = [(-12, 6), *[(-6, 6)] * models, *[(None, None)] * (1 + truth.shape[1])]
    return unpacked(minimize(loss_and_gradient, np.zeros(len(priors)), jac=True, method="L-BFGS-B", bounds=bounds).x)
