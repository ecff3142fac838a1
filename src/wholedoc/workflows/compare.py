"""Several models, trained on one split and scored on documents that none of them has seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wholedoc.core.arrays import Bools
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Metric, Spec
from wholedoc.data.splits import FEWEST_TO_SPLIT, hold_out
from wholedoc.metrics.bootstrap import interval
from wholedoc.metrics.decisions import majority_answer
from wholedoc.metrics.scores import Tally
from wholedoc.models.trained import TrainedModel
from wholedoc.workflows.evaluate import scorable, widened
from wholedoc.workflows.train import not_in, prepared, set_apart, train_prepared


@dataclass(frozen=True)
class Row:
    model: str
    score: float
    interval: tuple[float, float]
    macro_f1: float
    training_seconds: float | None = None
    documents_per_second: float | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    documents: int
    rows: list[Row]  # best first
    failed: dict[str, str]  # models that could not be trained, and why


def compare(
    specs: Mapping[str, Spec],
    common: Spec,
    corpus: Corpus,
    valid: Corpus | None = None,
    test: Corpus | None = None,
    unlabelled: Sequence[Document] = (),
) -> Comparison:
    """The scored documents are not the validation ones, which guide training. `common` gives the seed and metric."""
    corpus, unlabelled = set_apart(corpus, unlabelled, specs.values())
    if test is None:
        split = hold_out(corpus, common.seed)
        corpus, test = split.train, split.valid
        if not len(test):
            raise InputError(
                f"There are too few documents to set any aside: give {FEWEST_TO_SPLIT} or more, or --test."
            )
    test = scorable(test, corpus.labels)
    unlabelled = not_in(test, unlabelled)
    specs = {name: prepared(spec, corpus) for name, spec in specs.items()}

    def scored(name: str, chosen: Bools, *costs: float) -> Row:
        task = test.truth, widened(chosen, test.labels), corpus.labels.multi_label
        tally = Tally.of(*task)
        return Row(
            name, tally.score(common.metric), interval(*task, common.metric, common.seed), tally.macro_f1, *costs
        )

    rows, failed = [], {}
    for number, (name, spec) in enumerate(specs.items(), 1):
        log.info(f"\n{name} ({number} of {len(specs)})")
        training = Deadline()
        try:
            model = train_prepared(spec, corpus, valid, unlabelled)
        except InputError as error:  # such as an encoder that cannot be downloaded
            log.warning(f"{name} could not be trained. {error}")
            failed[name] = str(error)
            continue
        seconds, predicting = training.elapsed, Deadline()
        chosen = model.predict(test).chosen
        rows.append(scored(name, chosen, seconds, len(test) / predicting.elapsed, _megabytes(model)))
        log.info(f"{name} scores {rows[-1].score:.3f}.")  # so that an interrupted run leaves its figures
    if not rows:
        raise InputError("None of the models could be trained.")
    majority = np.tile(majority_answer(corpus.label_counts / corpus.answers.sum()), (test.targets.shape[0], 1))
    rows.append(scored("majority baseline", majority))
    return Comparison(common.metric, len(test), sorted(rows, key=lambda row: -row.score), failed)


def _megabytes(model: TrainedModel) -> float:
    with TemporaryDirectory() as scratch:
        model.save(folder := Path(scratch) / "model")
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
