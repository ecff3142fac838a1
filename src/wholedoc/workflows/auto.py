"""`--model auto`: tries each candidate while there is time, and compares them on the same held-out documents."""

from dataclasses import asdict
from functools import reduce

import numpy as np

from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import EncoderUnavailableError
from wholedoc.core.presets import candidates
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec, flag
from wholedoc.data.splits import Split
from wholedoc.metrics.decisions import Validation
from wholedoc.models import Fit, family_of

_SECONDS_TO_START_A_NETWORK = 10
_ENOUGH_TO_COMPARE = 100  # held-out documents


def best_fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    fits = _fits_in_time(spec, split, deadline)
    if len(fits) == 1:
        log.info(f"auto keeps {fits[0].spec.model}.")
        return fits[0]

    common = reduce(np.intersect1d, (fit.held_out for fit in fits))
    truth, multi_label = split.valid.truth[common], split.valid.labels.multi_label
    results = [
        Validation.of(fit.scores[np.isin(fit.held_out, common)], truth, multi_label, spec.metric) for fit in fits
    ]
    best = max(zip(fits, results, strict=True), key=lambda pair: pair[1].rank)[0]
    table = ", ".join(
        f"{fit.spec.model} {result.score:.3f} ({'constant, ' * result.constant}log loss {result.loss:.3f})"
        for fit, result in zip(fits, results, strict=True)
    )
    log.info(f"auto keeps {best.spec.model} after {duration(deadline.elapsed)}. Held-out {spec.metric}: {table}.")
    return best


def _fits_in_time(spec: Spec, split: Split, deadline: Deadline) -> list[Fit]:
    fits: list[Fit] = []
    for candidate in candidates(spec):
        if others := [flag(name) for name, value in asdict(spec).items() if value and not getattr(candidate, name)]:
            log.info(f"{candidate.model} is tried without {', '.join(others)}. Name a --model to insist on a part.")
        if fits and (reason := _reason_to_stop(fits[-1], split.valid, deadline)):
            log.info(f"Not trying {candidate.model}: {reason}.")
            continue
        try:
            fit = family_of(candidate).fit(candidate, split, deadline)
        except EncoderUnavailableError as error:
            log.warning(f"Not trying {candidate.model}. {error}")
            continue
        if len(fit.held_out) < min(len(split.valid) / 2, _ENOUGH_TO_COMPARE):
            log.info(
                f"Not keeping {candidate.model}: it was validated on too few documents to trust. Give more --time."
            )
            continue
        fits.append(fit)
    return fits


def _reason_to_stop(fit: Fit, valid: Corpus, deadline: Deadline) -> str | None:
    if not len(valid):
        return "there are too few documents to compare models on"
    if deadline.left < _SECONDS_TO_START_A_NETWORK:
        return "there is no time left"
    result = Validation.of(fit.scores, valid.truth[fit.held_out], valid.labels.multi_label, fit.spec.metric)
    return f"{fit.spec.model} gets every held-out document right" if result.score == 1 else None
