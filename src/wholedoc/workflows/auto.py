"""`--model auto`: climbs from the quickest candidate to the slowest that there is time for, and blends the best."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from wholedoc.core.arrays import Bools
from wholedoc.core.errors import InputError
from wholedoc.core.journal import current_journal
from wholedoc.core.plan import Step, by_clock, following
from wholedoc.core.presets import fitted_to
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec, flag
from wholedoc.core.team import current_team
from wholedoc.data.splits import Split
from wholedoc.metrics.bootstrap import interval
from wholedoc.metrics.decisions import Validation, majority_answer
from wholedoc.metrics.scores import Tally
from wholedoc.models import Fit, family_of
from wholedoc.models.blend import Blend, Member
from wholedoc.models.card import Standing
from wholedoc.workflows.ladder import FAILURES, Ladder, characters_read, speed_on
from wholedoc.workflows.selection import Candidate, Judge, Lineup, blended, speed_of

# Choosing, checking the precision and saving get these seconds, within these shares of the time.
_TO_FINISH, _LEAST_SHARE, _MOST_SHARE = 10, 0.03, 0.15


@dataclass(frozen=True)
class Climb:
    spec: Spec
    split: Split
    tried: list[Candidate] = field(default_factory=list)

    def run(self, deadline: Deadline, planned: list[Step]) -> None:
        """Takes the planned steps if there are any."""
        finishing = min(max(_TO_FINISH, _LEAST_SHARE * deadline.left), _MOST_SHARE * deadline.left)
        deadline = Deadline(deadline.left - finishing)
        steps: Iterable[Step] = planned or Ladder(self.spec, self.split, deadline, self.tried)
        for step in steps:
            try:
                candidate = self._taken(step, deadline)
            except FAILURES as error:
                if planned or not self.tried:
                    raise
                current_team().gathered("a failure", error)  # which ends the run, unless it is everyone's
                log.warning(f"Going on without that {step.settings['model']} model. {error}")
                continue
            if not self.split.is_enough(len(candidate.fit.held_out)):
                log.info(f"Not keeping {candidate.name}: it was validated on too few documents. Give more --time.")
            elif candidate.fit.spec.model == step.settings["model"]:  # and not the linear one that hybrid fell back on
                others = (earlier for earlier in self.tried if earlier.step.settings != step.settings)
                self.tried[:] = [*others, candidate]  # in place of the same model of a smaller sample
        if self.split.unlabelled and not any(candidate.fit.spec.graph for candidate in self.tried):
            log.warning(f"{len(self.split.unlabelled):,} unlabelled documents are left out. --model bertg uses them.")

    def _taken(self, step: Step, deadline: Deadline) -> Candidate:
        split = self.split.sample(self.spec.seed, step.documents) if step.documents else self.split
        spec, clock = fitted_to(self.spec, step.settings), Deadline()
        if others := [flag(name) for name, value in asdict(self.spec).items() if value and not getattr(spec, name)]:
            log.info(f"{spec.model} is tried without {', '.join(others)}. Name a --model to insist on a part.")
        seconds = deadline.left / (2 if spec.model == "bertg" else 1)  # a graph would take any time that it is given
        with following(step.choices, step.name):
            fit = family_of(spec).fit(spec, split, Deadline(seconds))
            speed = by_clock("Characters a second", speed_on(fit.model, split.labelled))
        if journal := current_journal():
            journal.reach(step.name)
        if not np.isfinite(fit.scores).all():
            raise InputError("Its scores are not finite.")
        task = split.labelled.select(fit.held_out).truth, split.labelled.labels.multi_label
        score = Validation.of(fit.scores, *task, spec.metric).score if len(fit.held_out) else None
        candidate = Candidate(step, fit, clock.elapsed, speed, current_team().agreed("Score", score))
        log.info(f"{candidate.name} took {duration(clock.elapsed)}{f': {spec.metric} {score:.3f}' if score else ''}.")
        return candidate

    @property
    def linear(self) -> Fit | None:
        return next((candidate.fit for candidate in self.tried if candidate.fit.spec.model == "linear"), None)

    def best(self) -> tuple[Fit, list[Standing]]:
        """With a table: the majority baseline, each candidate, and the choice among them."""
        judge = Judge(self.split.labelled, self.spec.metric)
        lineup = judge.best(self.tried)
        (weights, rows), fit = judge.weighed(lineup), lineup[0].fit
        if len(lineup) > 1:
            blend = Blend([Member(c.fit.spec, c.fit.model, w) for c, w in zip(lineup, weights.tolist(), strict=True)])
            fit = Fit(self.spec, blend, rows, blended(lineup, weights, rows))
        return fit, self._table(judge, lineup) if len(judge.rows(self.tried)) else []

    def _table(self, judge: Judge, lineup: Lineup) -> list[Standing]:
        rows, corpus = judge.rows(self.tried), self.split.labelled
        truth, length = corpus.select(rows).truth, characters_read(self.spec, corpus) / len(corpus)

        def standing(name: str, answers: Bools, *rest: Any) -> Standing:
            task = truth, answers, corpus.labels.multi_label
            return Standing(name, len(rows), Tally.of(*task).score(judge.metric), interval(*task, judge.metric), *rest)

        majority = np.tile(majority_answer(corpus.label_counts / len(corpus)), (len(rows), 1))
        costs = sum(candidate.seconds for candidate in self.tried), speed_of(lineup) / length
        return [
            standing("majority baseline", majority),
            *(
                standing(c.name, judge.fair_answers([c], rows), c.seconds, c.speed / length, c in lineup)
                for c in self.tried
            ),
            standing("auto's choice", judge.fair_answers(self.tried, rows), *costs),
        ]
