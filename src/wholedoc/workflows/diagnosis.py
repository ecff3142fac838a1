"""Where a model goes wrong, and how it stands beside the baselines: the figures of `evaluate --report`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np
from scipy import sparse

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.evidence import Explanations
from wholedoc.core.spec import Metric
from wholedoc.metrics.bootstrap import intervals
from wholedoc.metrics.decisions import majority_answer
from wholedoc.metrics.review import confidence, is_right, precision_by_coverage
from wholedoc.metrics.scores import Tally, calibration_bins
from wholedoc.workflows.evaluate import Evaluation, widened
from wholedoc.workflows.explain import explain

MODEL, LINEAR, MAJORITY = "This model", "Linear baseline", "Majority baseline"

_LENGTH_BANDS = 5
_WORST, _PASSAGES = 12, 3


class Estimate(NamedTuple):
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class Diagnosis:
    evaluation: Evaluation

    @cached_property
    def answers(self) -> dict[str, Bools]:
        """The model's and the baselines', each [rows, labels]."""
        model, corpus = self.evaluation.model, self.evaluation.corpus
        answers = {MODEL: self.evaluation.chosen}
        if baseline := model.baseline:
            linear = replace(model, **vars(baseline), review=None, finer=())
            answers[LINEAR] = linear.predict(corpus).chosen
        answers[MAJORITY] = np.tile(majority_answer(np.array(model.summary.frequencies)), (corpus.targets.shape[0], 1))
        return {name: widened(chosen, corpus.labels) for name, chosen in answers.items()}

    def tally(self, name: str, rows: Bools | slice = slice(None)) -> Tally:
        return Tally.of(self.evaluation.truth[rows], self.answers[name][rows], self._multi_label)

    def estimates(self, name: str) -> dict[Metric, Estimate]:
        metrics, tally = get_args(Metric), self.tally(name)
        ranges = intervals(self.evaluation.truth, self.answers[name], self._multi_label, metrics)
        return {metric: Estimate(tally.score(metric), *ends) for metric, ends in zip(metrics, ranges, strict=True)}

    def confusions(self) -> sparse.csr_array:
        """[labels, labels]: how often the row's label was missed where the column's was wrongly given."""
        truth, chosen = self.evaluation.truth, self.evaluation.chosen
        missed, added = (sparse.csr_array(cells).astype(int) for cells in (truth & ~chosen, chosen & ~truth))
        return (missed.T @ added).tocsr()

    def calibration(self) -> tuple[Ints, Floats, Floats]:
        """For each bin that has any: its probabilities' number and mean, and the share that came true."""
        probabilities = self.evaluation.predictions.probabilities
        truth = self.evaluation.truth[:, : probabilities.shape[1]]
        counts, expected, right = calibration_bins(truth, probabilities, self._multi_label)
        used = counts > 0
        return counts[used], expected[used] / counts[used], right[used] / counts[used]

    def length_bands(self) -> dict[int, Bools]:
        """The rows of the shortest fifth of the documents and so on, each under its greatest length."""
        corpus = self.evaluation.corpus
        lengths = corpus.lengths.repeat(corpus.answers)
        ends = np.unique(np.quantile(lengths, np.linspace(0, 1, _LENGTH_BANDS + 1)[1:], method="lower"))
        return {int(end): np.searchsorted(ends, lengths) == band for band, end in enumerate(ends)}

    def coverage(self) -> tuple[Floats, Floats]:
        predictions = self.evaluation.predictions
        right = is_right(self.evaluation.truth, self.evaluation.chosen)
        return precision_by_coverage(confidence(predictions.probabilities, predictions.chosen), right)

    def worst_errors(self) -> tuple[Explanations, list[list[str]]]:
        """Those that the model was surest of, with their true labels."""
        corpus, truth = self.evaluation.corpus, self.evaluation.truth
        gaps = np.abs(truth - widened(self.evaluation.predictions.probabilities, corpus.labels))
        wrong = truth != self.evaluation.chosen
        of_rows = (gaps * wrong).sum(axis=1) if not self._multi_label else (gaps * wrong).max(axis=1)
        badness = np.maximum.reduceat(of_rows, np.cumsum(corpus.answers) - corpus.answers)
        worst = corpus.select(np.argsort(-badness, kind="stable")[: min(_WORST, np.count_nonzero(badness))])
        names = [[corpus.labels.names[column] for column in row] for row in worst.document_targets.tolil().rows]
        return explain(self.evaluation.model, worst, _PASSAGES), names

    @property
    def _multi_label(self) -> bool:
        return self.evaluation.model.labels.multi_label
