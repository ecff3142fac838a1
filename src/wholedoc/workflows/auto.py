"""`--model auto`: climbs from the quickest candidate to the slowest that there is time for, and blends the best."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial

import numpy as np

from wholedoc.core.arrays import Bools, Ints
from wholedoc.core.errors import EncoderUnavailableError
from wholedoc.core.plan import Step, by_clock, following
from wholedoc.core.presets import fitted_to
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Spec, flag
from wholedoc.data.splits import Split
from wholedoc.metrics.bootstrap import interval
from wholedoc.metrics.decisions import majority_answer
from wholedoc.metrics.scores import Tally
from wholedoc.models import Fit, family_of
from wholedoc.models.blend import Blend, Member
from wholedoc.models.card import Standing
from wholedoc.workflows.ladder import Ladder, speed_on
from wholedoc.workflows.selection import Candidate, Judge, Team, blended, speed_of

_FOR_CLIMBING = 0.97  # of the time. The rest is for choosing, checking the precision and saving
_ENOUGH_TO_COMPARE = 100  # held-out documents


@dataclass(frozen=True)
class Climb:
    spec: Spec
    split: Split
    tried: list[Candidate] = field(default_factory=list)

    def run(self, deadline: Deadline, planned: list[Step]) -> None:
        """Takes the planned steps if there are any."""
        deadline, sample = Deadline(deadline.left * _FOR_CLIMBING), cache(partial(self.split.sample, self.spec.seed))
        steps: Iterable[Step] = planned or Ladder(self.spec, self.split, deadline, self.tried)
        for step in steps:
            try:
                candidate = self._taken(step, sample(step.documents) if step.documents else self.split, deadline)
            except EncoderUnavailableError as error:
                if planned:
                    raise
                log.warning(f"Going on without {step.settings['model']}. {error}")
                continue
            if len(candidate.fit.held_out) < min(len(self.split.valid) / 2, _ENOUGH_TO_COMPARE):
                log.info(f"Not keeping {candidate.name}: it was validated on too few documents. Give more --time.")
            else:  # and takes the place of the same model of a sample
                self.tried[:] = [*(c for c in self.tried if c.step.settings != step.settings), candidate]
        if self.split.unlabelled and not any(candidate.fit.spec.graph for candidate in self.tried):
            log.warning(f"The {len(self.split.unlabelled):,} unlabelled documents are left out: bertg was not tried.")

    def _taken(self, step: Step, split: Split, deadline: Deadline) -> Candidate:
        spec, clock = fitted_to(self.spec, step.settings), Deadline()
        if others := [flag(name) for name, value in asdict(self.spec).items() if value and not getattr(spec, name)]:
            log.info(f"{spec.model} is tried without {', '.join(others)}. Name a --model to insist on a part.")
        with following(step.choices):
            # Hybrid builds on the linear model, which must therefore be a finished one.
            fit = family_of(spec).fit(spec, split, Deadline() if spec.model == "linear" else deadline)
            seconds, speed = clock.elapsed, by_clock("Characters a second", speed_on(fit.model, split.labelled))
        return Candidate(step, fit, seconds, speed)

    def best(self) -> tuple[Fit, list[Standing]]:
        """With a table: the majority baseline, each candidate, and the choice among them."""
        judge = Judge(self.split.labelled, self.spec.metric)
        rows = judge.rows(team := judge.best(self.tried))
        weights, fit = judge.weights(team, rows), team[0].fit
        if len(team) > 1:
            blend = Blend([Member(c.fit.spec, c.fit.model, w) for c, w in zip(team, weights.tolist(), strict=True)])
            fit = Fit(self.spec, blend, rows, blended(team, weights, rows))
        return fit, self._table(judge, team) if len(judge.rows(self.tried)) else []

    def _table(self, judge: Judge, team: Team) -> list[Standing]:
        rows, corpus = judge.rows(self.tried), self.split.labelled

        def standing(name: str, among: Team, members: Team) -> Standing:
            costs = sum(candidate.seconds for candidate in among), speed_of(members) / corpus.lengths.mean()
            scored = self._scored(name, rows, judge.fair_answers(among, rows))
            return replace(scored, seconds=costs[0], documents_per_second=costs[1], kept=members[0] in team)

        majority = np.tile(majority_answer(corpus.label_counts / len(corpus)), (len(rows), 1))
        each = [standing(candidate.name, [candidate], [candidate]) for candidate in self.tried]
        choice = standing("auto's choice", self.tried, team)
        return [self._scored("majority baseline", rows, majority), *each, replace(choice, kept=False)]

    def _scored(self, name: str, rows: Ints, answers: Bools) -> Standing:
        task = self.split.labelled.targets[rows].toarray(), answers, self.split.labelled.labels.multi_label
        return Standing(name, len(rows), Tally.of(*task).score(self.spec.metric), interval(*task, self.spec.metric))
