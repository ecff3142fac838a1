"""Fitting the linear model beside another, so that no model loses to TF-IDF without saying so."""

from dataclasses import replace

from wholedoc.core.arrays import Bools
from wholedoc.core.errors import InputError
from wholedoc.core.presets import PRESETS, fitted_to
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.metrics.decisions import DecisionRule, Validation
from wholedoc.models import Fit, linear
from wholedoc.models.baseline import Baseline
from wholedoc.models.linear.model import LinearModel
from wholedoc.workflows.ladder import linear_speed

_MOST_OF_BUDGET = 0.1
_SECONDS_TO_START, _SECONDS_A_LABEL = 2, 0.015


def linear_if_cheap(spec: Spec, split: Split) -> Fit | None:
    seconds = _SECONDS_TO_START + split.labelled.lengths.sum() / linear_speed(split.labelled)
    seconds += _SECONDS_A_LABEL * len(split.labelled.labels)
    costly = spec.seconds is not None and seconds > _MOST_OF_BUDGET * spec.seconds
    if costly or spec.task != "document" or PRESETS[spec.model].family == "linear":
        return None
    try:
        fit = linear.fit(fitted_to(replace(spec, max_tokens=None), {"model": "linear"}), split, Deadline())
    except InputError:  # the texts have no words, which an encoder may do without
        return None
    if len(fit.held_out):
        score = Validation.of(fit.scores, *_task(fit, split), spec.metric).score
        log.info(f"To beat: linear's {spec.metric} is {score:.3f} on {len(fit.held_out):,} held-out documents.")
    return fit


def baseline_beside(kept: Fit, fit: Fit | None, split: Split) -> Baseline | None:
    if fit is None or isinstance(kept.model, LinearModel):
        return None
    return Baseline(fit.spec, fit.model, DecisionRule.fit(fit.scores, *_task(fit, split), fit.spec.metric))


def _task(fit: Fit, split: Split) -> tuple[Bools, bool]:
    return split.labelled.select(fit.held_out).truth, split.labelled.labels.multi_label
