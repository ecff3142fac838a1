"""How well a model does on labelled documents."""

from typing import Any

import numpy as np

from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Labels
from wholedoc.core.progress import log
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


def evaluate(model: TrainedModel, corpus: Corpus) -> dict[str, Any]:
    """The figures of `wholedoc evaluate --json`. A label that the model never saw counts as missed."""
    corpus = scorable(corpus, model.labels_for(corpus))
    predictions, truth, multi_label = model.predict(corpus), corpus.truth, model.labels.multi_label
    unseen = corpus.labels.names[len(predictions.labels) :]
    chosen, known = np.pad(predictions.chosen, ((0, 0), (0, len(unseen)))), model.trained_on(corpus)
    tally = Tally.of(truth, chosen, multi_label)
    if known.any():
        new, metric = (~known).repeat(corpus.answers), model.spec.metric
        said = f"{known.sum():,} of the {len(corpus):,} documents were also in training, which flatters the scores."
        if new.any():
            said += f" On the others, {metric} is {Tally.of(truth[new], chosen[new], multi_label).score(metric):.3f}."
        log.warning(said)
    figures = {"precision": tally.precision, "recall": tally.recall, "f1": tally.f1, "support": tally.support}
    return {
        "documents": len(corpus),
        **({"segments": len(truth)} if corpus.task == "segments" else {}),
        "accuracy": tally.accuracy,
        "micro_f1": tally.micro_f1,
        "macro_f1": tally.macro_f1,
        "precision": tally.macro(tally.precision),
        "recall": tally.macro(tally.recall),
        "ece": calibration_error(truth[:, : len(predictions.labels)], predictions.probabilities, multi_label),
        "per_label": {
            name: {figure: values[column].item() for figure, values in figures.items()}
            for column, name in enumerate(corpus.labels.names)
        },
        "unseen_labels": unseen,
        "also_in_training": None if model.seen is None else int(known.sum()),
    }
