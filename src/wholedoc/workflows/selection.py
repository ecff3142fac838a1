"""Choosing and weighting `auto`'s candidates on held-out documents, and scoring that choice fairly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import numpy as np

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.plan import Step
from wholedoc.core.spec import Metric
from wholedoc.data.splits import interleaved_folds
from wholedoc.metrics.calibration import fit_weights
from wholedoc.metrics.decisions import DecisionRule, Validation
from wholedoc.models import Fit

_PRICE_OF_TIME = 0.005  # ten times the time must cut the loss by 1.2%, or raise the score by as many points
_PRICE_OF_DOUBT = 1.0  # in standard errors, so that luck on a few documents does not oust a well-tested member
_MOST_SCORES, _FEWEST_ROWS = 100_000, 300
_SLIGHT_LOSS = 0.05  # so that halving next to nothing does not count as much


@dataclass(frozen=True, eq=False)
class Candidate:
    step: Step
    fit: Fit
    seconds: float  # that it trained for
    speed: float  # of prediction, in characters a second
    score: float | None = None  # on all that it held out

    @property
    def name(self) -> str:
        spec = self.fit.spec
        encoder = Path(spec.encoder).name if spec.encoder and spec.model != "linear" else None
        return ", ".join(filter(None, (spec.model, "magnet" * (spec.head == "magnet"), encoder)))


Lineup = Sequence[Candidate]


def held_out_by_all(lineup: Lineup) -> Ints:
    return reduce(np.intersect1d, (member.fit.held_out for member in lineup))


def held_out_by_most_tested(lineup: Lineup) -> Ints:
    return max((member.fit.held_out for member in lineup), key=len)


def speed_of(lineup: Lineup) -> float:
    return 1 / sum(1 / member.speed for member in lineup)


@dataclass(frozen=True)
class Judge:
    corpus: Corpus  # whose rows the candidates' held-out ones are
    metric: Metric
    hidden: Sequence[int] | Ints = ()  # rows that no choice may depend on

    def rows(self, lineup: Lineup) -> Ints:
        """Those to compare its members on."""
        return self._sample(held_out_by_all(lineup))

    def best(self, candidates: Lineup) -> Lineup:
        """Each in turn may join the lineup, take a member's place, or replace them all. With no evidence, the last."""
        lineup = candidates[:1]
        for new in candidates[1:]:
            if not len(rows := self.rows([*lineup, new])):
                lineup = [new]
                continue
            swaps = (
                [[*(member for member in lineup if member is not old), new] for old in lineup]
                if len(lineup) > 1
                else []
            )
            lineup = min([lineup, [new], *swaps, [*lineup, new]], key=partial(self._cost, rows=rows))
        return lineup

    def weighed(self, lineup: Lineup) -> tuple[Floats, Ints]:
        """Each member's weight, and the held-out rows to fit the lineup's decision rule on.

        Cross-validated members held out more rows than a fine-tuned one. Unless it outweighs them, all those count.
        """
        shared, most = held_out_by_all(lineup), held_out_by_most_tested(lineup)
        if len(lineup) == 1:
            return np.ones(1), most
        weights = self._weights(lineup, rows := self._sample(shared))
        say = weights * _stack(lineup, rows).std(axis=1).mean(axis=1)
        if len(most) == len(shared) or say @ [len(m.fit.held_out) == len(most) for m in lineup] < say.sum() / 2:
            return weights, shared
        return self._weights(lineup, self._sample(most)), most

    def fair_answers(self, candidates: Lineup, rows: Ints) -> Bools:
        """[rows, labels]: each row's from a lineup, weights and a decision rule that were all chosen without it."""
        answers = np.zeros((len(rows), len(self.corpus.labels)), bool)
        for fold in interleaved_folds(len(rows)):
            blind = Judge(self.corpus, self.metric, hidden=rows[fold])
            weights, held_out = blind.weighed(lineup := blind.best(candidates))
            seen = blind._sample(held_out)
            rule = DecisionRule.fit(blended(lineup, weights, seen), *self._task(seen), self.metric)
            answers[fold] = rule.choose(rule.probabilities(blended(lineup, weights, rows[fold])))
        return answers

    def _cost(self, lineup: Lineup, rows: Ints) -> tuple[bool, float]:
        """On few documents the metric alone is mostly luck. Each member's weight flatters the loss by one in all."""
        result = Validation.of(blended(lineup, self.weighed(lineup)[0], rows), *self._task(rows), self.metric)
        loss = result.loss + len(lineup) / len(rows) + _SLIGHT_LOSS
        doubt = _PRICE_OF_DOUBT / math.sqrt(len(held_out_by_most_tested(lineup)))
        return result.constant, math.log(loss) - result.score + doubt - _PRICE_OF_TIME * math.log(speed_of(lineup))

    def _weights(self, lineup: Lineup, rows: Ints) -> Floats:
        return fit_weights(_stack(lineup, rows), *self._task(rows))

    def _sample(self, rows: Ints) -> Ints:
        """Not all when there are many labels, since choosing takes dozens of calibrations."""
        most = max(_MOST_SCORES // len(self.corpus.labels), _FEWEST_ROWS)
        return np.setdiff1d(np.random.default_rng(0).permutation(np.sort(rows))[:most], self.hidden)

    def _task(self, rows: Ints) -> tuple[Bools, bool]:
        return self.corpus.targets[rows].toarray(), self.corpus.labels.multi_label


def blended(lineup: Lineup, weights: Floats, rows: Ints) -> Floats:
    return np.tensordot(weights, _stack(lineup, rows), 1)


def _stack(lineup: Lineup, rows: Ints) -> Floats:
    """[members, rows, labels]."""
    complete = [member.fit for member in lineup if np.isin(rows, member.fit.held_out).all()]
    return np.stack([_completed(member.fit, complete, rows) for member in lineup])


def _completed(fit: Fit, others: Sequence[Fit], rows: Ints) -> Floats:
    """Its scores. For the rows that it learned from, they are estimated from the others', by least squares."""
    if (own := np.isin(rows, fit.held_out)).all():
        return fit.scores_for(rows)
    shared = reduce(np.intersect1d, (each.held_out for each in (fit, *others)))
    known, given = fit.scores_for(shared), np.stack([other.scores_for(shared) for other in others], axis=-1)
    centre = given.mean(axis=0)
    slopes = np.linalg.lstsq((given - centre).reshape(known.size, -1), known.ravel(), rcond=None)[0]
    scores = (np.stack([other.scores_for(rows) for other in others], axis=-1) - centre) @ slopes + known.mean(axis=0)
    scores[own] = fit.scores_for(rows[own])
    return scores
