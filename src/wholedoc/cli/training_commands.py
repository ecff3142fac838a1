"""The commands that train classifiers."""

import json as json_module
import tempfile
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from wholedoc.cli.delivery import deliver
from wholedoc.cli.flags import DEFAULT_SPEC, TRAINING, CommonSpec, Data, ModelFlags, TrainingFlags, specs_of
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.presets import with_defaults
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import TO_LABEL, Spec
from wholedoc.core.team import current_team

if TYPE_CHECKING:
    from wholedoc.core.corpus import Corpus
    from wholedoc.core.journal import Journal
    from wholedoc.models.trained import TrainedModel

_COMMON = CommonSpec()


def train(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    valid: Path | None = None,
    unlabelled: Path | None = None,
    plan: Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    spec: ModelFlags = DEFAULT_SPEC,
    columns: TrainingFlags = TRAINING,
) -> None:
    """Train a classifier on labelled documents.

    Args:
        data: A table, a folder with a folder of documents for each label, or - for standard input.
        output: The model folder to make.
        valid: Documents to validate on. By default, some of DATA are held out.
        unlabelled: More documents, for auto, bertg and gcn to learn from. Rows of DATA with no label count too.
        plan: A model folder, whose training is repeated, however long it takes.
        overwrite: Replace the model in that folder.
        resume: Go on with the same command, which was cut short.
    """
    clock = Deadline()
    from wholedoc.core.folder import check_destination
    from wholedoc.core.journal import checkpoint_of, journalled
    from wholedoc.core.plan import planned
    from wholedoc.data.reading import read_corpus
    from wholedoc.workflows.train import Interrupted, train

    spec, repeated = planned(spec, plan)
    spec = with_defaults(spec)

    def fitted() -> TrainedModel:
        corpus = read_corpus(data, spec.task, **asdict(columns))
        return train(spec, corpus, _read_like(corpus, valid), _texts_like(corpus, unlabelled), clock.elapsed, repeated)

    if not current_team().leads:
        fitted()
        return
    with journalled(checkpoint_of(output), resume, overwrite) as journal:
        check_destination(output, overwrite or journal.has_interim(output))
        try:
            trained = fitted()
        except Interrupted as stop:
            log.warning(f"The best model so far is in {_saved_meanwhile(stop.trained, output, journal)}.")
            raise
        try:
            trained.save(output, overwrite or (journal.has_interim(output) and journal.caught_up))
        except InputError as error:  # the disk is full, or something took the place while the model trained
            raise InputError(f"{error} The new model is safe in {_saved_safely(trained, output)}.") from error
        except KeyboardInterrupt:
            log.warning(f"The model is in {_saved_safely(trained, output)}.")
            raise
    log.info(f"Saved {output} after {duration(clock.elapsed)}.")


def compare(
    data: Data,
    /,
    *,
    models: Annotated[list[str], Parameter(name="--model", consume_multiple=False, json_list=False)],
    valid: Path | None = None,
    unlabelled: Path | None = None,
    test: Path | None = None,
    json: bool = False,
    spec: Annotated[CommonSpec, Parameter(name="*", group="For every model that they fit")] = _COMMON,
    columns: TrainingFlags = TRAINING,
) -> None:
    """Train several models on one split, and print one table.

    Args:
        data: A table, a folder with a folder of documents for each label, or - for standard input.
        models: A model's name. Repeat it. In quotes it can have flags of its own: 'hat --head magnet'.
        valid: Documents to validate on. By default, some of DATA are held out.
        unlabelled: More documents, for auto, bertg and gcn to learn from. Rows of DATA with no label count too.
        test: Documents to score on. By default, others of DATA are set aside.
        json: Print the table as JSON.
    """
    from wholedoc.cli.tables import print_comparison
    from wholedoc.data.reading import read_corpus
    from wholedoc.workflows.compare import compare

    specs = specs_of(models, spec)
    corpus = read_corpus(data, spec.task, **asdict(columns))
    others = _read_like(corpus, valid), _read_like(corpus, test), _texts_like(corpus, unlabelled)
    comparison = compare(specs, spec, corpus, *others)
    if json:
        print(json_module.dumps(asdict(comparison), indent=2))
    else:
        print_comparison(comparison)


def audit(
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    model: str | None = None,
    unlabelled: Path | None = None,
    to_label: Annotated[int, Parameter(name="--next")] = TO_LABEL,
    spec: Annotated[CommonSpec, Parameter(name="*", group="Model")] = _COMMON,
    columns: TrainingFlags = TRAINING,
) -> None:
    """List the labels that are likely wrong, and the documents to label next.

    Args:
        data: A table, a folder with a folder of documents for each label, or - for standard input.
        output: An .xlsx file, or any that predict writes. By default, a table on a terminal and JSON Lines in a pipe.
        model: The model that judges, which is trained five times. By default linear. --time is for all five.
        unlabelled: More documents to choose from. Rows of DATA with no label count too.
        to_label: How many of those to list. By default 100.
    """
    from wholedoc.cli.tables import print_findings
    from wholedoc.data.reading import read_corpus
    from wholedoc.data.writing import check_output
    from wholedoc.workflows.audit import audit

    if output is not None:
        for source in data, unlabelled:
            check_output(output, source=source)
    corpus = read_corpus(data, spec.task, **asdict(columns))
    more = read_corpus(unlabelled, spec.task, labelled=False, remembered=corpus.columns) if unlabelled else None
    judge = replace(Spec(**asdict(spec)), model=model or ("linear" if spec.task == "document" else "hat"))
    deliver([audit(judge, corpus, more, to_label)], output, print_findings)
    if output is not None:
        log.info(f"Wrote {output}.")


def _saved_meanwhile(trained: TrainedModel, folder: Path, journal: Journal) -> Path:
    """It replaces only a model that an earlier Ctrl-C left, and only if it has had all the same work."""
    if not journal.has_interim(folder):
        place = _saved_safely(trained, folder)
    else:
        place = folder
        if journal.caught_up:
            trained.save(folder, overwrite=True)
    if place == folder:
        journal.note_interim(folder)
    return place


def _saved_safely(trained: TrainedModel, folder: Path) -> Path:
    """In the folder if it is free, or else in model-2 and so on beside it. Failing that, among temporary files."""
    places = chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in count(2)))
    place = next(place for place in places if not place.exists())
    try:
        trained.save(place)
    except InputError as error:
        with suppress(InputError, OSError):
            trained.save(place := Path(tempfile.mkdtemp(prefix="wholedoc-")) / folder.name)
            return place
        raise error
    return place


def _read_like(corpus: Corpus, path: Path | None) -> Corpus | None:
    from wholedoc.data.reading import read_corpus

    return None if path is None else read_corpus(path, corpus.task, known=corpus.labels, remembered=corpus.columns)


def _texts_like(corpus: Corpus, path: Path | None) -> list[Document]:
    from wholedoc.data.reading import read_corpus

    return [] if path is None else [*read_corpus(path, labelled=False, remembered=corpus.columns).documents]
