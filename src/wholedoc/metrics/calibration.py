"""Scores to probabilities: a slope shared by all labels and an offset for each, fitted on held-out scores."""

import numpy as np

from wholedoc.core.arrays import ABSENT, Bools, Floats

# Gaussian priors, as precisions. They are what is left to go on when few documents were held out.
_SLOPE_PRIOR = 0.1  # on the logarithm
_SHARED_OFFSET_PRIOR = 0.1
_LABEL_OFFSET_PRIOR = {True: 1.0, False: 10.0}  # by multi_label; a class's offset can change the top class


def log_probabilities(logits: Floats, multi_label: bool) -> Floats:
    if multi_label:
        return -np.logaddexp(0, -logits)
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def log_loss(logits: Floats, truth: Bools | Floats, multi_label: bool) -> float:
    """Summed over documents and labels."""
    loss = -(truth * log_probabilities(logits, multi_label)).sum()
    return float(loss - ((1 - truth) * log_probabilities(-logits, True)).sum() if multi_label else loss)


def fit_calibration(scores: Floats, truth: Bools, multi_label: bool) -> tuple[float, Floats]:
    """The slope is positive, so a higher score is always a higher probability."""
    from scipy.optimize import minimize

    # Platt's smoothing: n held-out documents, even if all are right, do not show certainty.
    doubt = 1 / (truth.size + 2 if multi_label else len(truth) + 2)
    present = scores > ABSENT
    targets = truth * (1 - 2 * doubt) + 2 * doubt * (0.5 if multi_label else present / present.sum(1, keepdims=True))
    priors = np.array([_SLOPE_PRIOR, _SHARED_OFFSET_PRIOR, *[_LABEL_OFFSET_PRIOR[multi_label]] * truth.shape[1]])

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * scores * present
        logits = np.where(present, scaled + parameters[1] + parameters[2:], ABSENT)
        errors = np.exp(log_probabilities(logits, multi_label)) - targets
        gradient = np.array([(errors * scaled).sum(), errors.sum(), *errors.sum(axis=0)])
        penalty = priors * parameters
        return log_loss(logits, targets, multi_label) + (penalty * parameters).sum() / 2, gradient + penalty

    bounds = [(-12, 6), *[(None, None)] * (len(priors) - 1)]
    fitted = minimize(loss_and_gradient, np.zeros(len(priors)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(np.exp(fitted[0])), fitted[1] + fitted[2:]
