"""Which predictions go to a person: the unsure ones, and those for text unlike the training data."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from wholedoc.core.arrays import Bools, Floats
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import listing
from wholedoc.core.folder import read_json, write_json
from wholedoc.core.labels import Labels
from wholedoc.data.copies import prints_of
from wholedoc.data.splits import Split
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.metrics.review import NEVER, RISK, confidence, fewest_to_show, is_right, own_threshold, shared_threshold
from wholedoc.text.familiarity import Familiarity

_FILE = "review.json"


@dataclass(frozen=True)
class ReviewQueue:
    target: float
    thresholds: list[float]  # for each label, or one for all the options of a choice
    of_no_label: float
    familiarity: Familiarity
    held_out: int
    automated: float = 0  # their share

    @classmethod
    def fit(cls, target: float, rule: DecisionRule, scores: Floats, held_out: Corpus, split: Split) -> Self:
        """`scores` must be of documents that the model did not learn from."""
        familiarity = Familiarity.fit(*([d.text for d in part.documents] for part in (split.train, split.valid)))
        # A copy of a document is no further trial.
        distinct = np.isin(np.arange(len(held_out)), np.unique(prints_of(held_out), return_index=True)[1])
        held_out, scores = held_out.select(distinct), scores[distinct.repeat(held_out.answers)]
        truth, chosen = held_out.truth, rule.choose(probabilities := rule.probabilities(scores))
        sureness, right, given = confidence(probabilities, chosen), is_right(truth, chosen), chosen.any(axis=1)
        # Apart, or the many easy documents that have no label would hide the errors among the labels.
        shared, of_no_label = (shared_threshold(sureness[rows], right[rows], target) for rows in (given, ~given))
        of_labels = (
            own_threshold(probabilities[rows, column], truth[rows, column], target, shared)
            for column, rows in enumerate(chosen.T)
        )
        thresholds = [shared] if held_out.task == "choice" else [*of_labels]
        queue = cls(target, thresholds, of_no_label, familiarity, len(truth))
        reviewed = queue.is_unsure(probabilities, chosen) | queue.is_unfamiliar(held_out)
        return replace(queue, automated=float((~reviewed).sum() / max(len(truth), 1)))

    def is_unsure(self, probabilities: Floats, chosen: Bools) -> Bools:
        doubted = (chosen & (probabilities < self.thresholds)).any(axis=1)
        return np.where(chosen.any(axis=1), doubted, confidence(probabilities, chosen) < self.of_no_label)

    def is_unfamiliar(self, corpus: Corpus) -> Bools:
        """For each row of its predictions."""
        strange = self.familiarity.finds_strange([document.text for document in corpus.documents])
        return (strange & ~corpus.empty).repeat(corpus.answers)

    def out_of_reach(self, labels: Labels) -> list[str]:
        """The labels that always go to review."""
        return [labels.names[n] for n in np.flatnonzero(np.resize(self.thresholds, len(labels)) == NEVER)]

    def verdict(self, labels: Labels, most_named: int = 8) -> str:
        target, barred = f"a precision of {100 * self.target:g}%", self.out_of_reach(labels)
        advice = (
            f"Showing it takes {fewest_to_show(self.target):,} sure decisions with no error, or many more with a few. "
            "Give more data, a better model or a lower --target-precision."
        )
        if not self.automated:
            return f"Every document goes to review: {self.held_out:,} held-out decisions do not show {target}. {advice}"
        said = (
            f"About {self.automated:.0%} of documents are decided automatically, with {target} or more "
            f"({1 - RISK:.0%} confidence, from {self.held_out:,} held-out decisions). The rest go to review."
        )
        if len(barred) == len(labels):
            return f"{said} That is every document that gets a label. {advice}"
        return said + f" These labels cannot reach it, and always do: {listing(barred, most_named)}." * bool(barred)

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / _FILE)
        return cls(**saved | {"familiarity": Familiarity(**saved["familiarity"])})
