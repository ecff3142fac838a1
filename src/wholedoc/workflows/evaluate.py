"""How well a model does on labelled documents."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wholedoc.core.arrays import Bools
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Labels
from wholedoc.core.predictions import Predictions
from wholedoc.core.progress import log
from wholedoc.metrics.review import is_right
from wholedoc.metrics.scores import Tally, calibration_error
from wholedoc.models.trained import TrainedModel


def scorable(corpus: Corpus, known: Labels) -> Corpus:
    """The labelled documents, with a model's labels as their first columns."""
    if not corpus.labelled.any():
        raise InputError("None of the documents is labelled, so there is nothing to evaluate against.")
    if unlabelled := int((~corpus.labelled).sum()):
        log.warning(f"{unlabelled:,} documents are not labelled and are left out.")
    corpus = corpus.select(corpus.labelled).aligned_with(known)
    if unseen := corpus.labels.names[len(known) :]:
        log.warning(f"The model never saw these labels, so they count as missed: {listing(unseen)}.")
    return corpus


@dataclass(frozen=True)
class Evaluation:
    """A label that the model never saw counts as missed."""

    model: TrainedModel
    corpus: Corpus  # whose first label columns are the model's
    predictions: Predictions

    @classmethod
    def of(cls, model: TrainedModel, corpus: Corpus) -> Self:
        corpus = scorable(corpus, model.labels_for(corpus))
        return cls(model, corpus, model.predict(corpus))

    @cached_property
    def truth(self) -> Bools:
        return self.corpus.truth

    @cached_property
    def chosen(self) -> Bools:
        return widened(self.predictions.chosen, self.corpus.labels)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Those of `wholedoc evaluate --json`."""
        corpus, truth, known = self.corpus, self.truth, len(self.predictions.labels)
        tally = Tally.of(truth, self.chosen, multi_label := self.model.labels.multi_label)
        figures = {"precision": tally.precision, "recall": tally.recall, "f1": tally.f1, "support": tally.support}
        return {
            "documents": len(corpus),
            **({"segments": len(truth)} if corpus.task == "segments" else {}),
            "accuracy": tally.accuracy,
            "micro_f1": tally.micro_f1,
            "macro_f1": tally.macro_f1,
            "precision": tally.macro(tally.precision),
            "recall": tally.macro(tally.recall),
            "ece": calibration_error(truth[:, :known], self.predictions.probabilities, multi_label),
            **self._of_review(),
            "per_label": {
                name: {figure: values[column].item() for figure, values in figures.items()}
                for column, name in enumerate(corpus.labels.names)
            },
            "unseen_labels": corpus.labels.names[known:],
            "also_in_training": self._also_in_training(),
        }

    def _of_review(self) -> dict[str, Any]:
        if (review := self.predictions.review) is None:
            return {}
        right = is_right(self.truth, self.chosen)[~review]
        precision, target = float(right.mean()) if len(right) else None, self.model.spec.target_precision
        return {"target_precision": target, "automated": len(right) / len(review), "automated_precision": precision}

    def _also_in_training(self) -> int | None:
        if (known := self.model.trained_on(self.corpus)).any():
            new, metric = (~known).repeat(self.corpus.answers), self.model.spec.metric
            said = f"{known.sum():,} of the {len(known):,} documents were also in training, which flatters the scores."
            if new.any():
                tally = Tally.of(self.truth[new], self.chosen[new], self.model.labels.multi_label)
                said += f" On the others, {metric} is {tally.score(metric):.3f}."
            log.warning(said)
        return None if self.model.seen is None else int(known.sum())


def widened[Cell: np.generic](cells: NDArray[Cell], labels: Labels) -> NDArray[Cell]:
    """With a column for each label that the model never saw."""
    return np.pad(cells, ((0, 0), (0, len(labels) - cells.shape[1])))
