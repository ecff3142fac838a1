"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import json as json_module
import sys
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from wholedoc.cli.encoder_commands import embed, pretrain
from wholedoc.cli.flags import (
    COLUMNS,
    DEFAULT_SPEC,
    HARDWARE,
    PLAIN,
    ColumnFlags,
    CommonSpec,
    Hardware,
    ModelFlags,
    specs_of,
)
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.presets import with_defaults
from wholedoc.core.progress import Deadline, duration, log

if TYPE_CHECKING:
    from wholedoc.core.corpus import Corpus
    from wholedoc.models.trained import TrainedModel

app = App(
    name="wholedoc",
    help="Classify whole documents, however long they are.",
    help_format="plaintext",
    default_parameter=PLAIN,
    suppress_keyboard_interrupt=False,
)


app.command(embed, sort_key=5)
app.command(pretrain, sort_key=6)

_COMMON = CommonSpec()


@app.command(sort_key=1)
def train(
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    valid: Path | None = None,
    unlabelled: Path | None = None,
    plan: Path | None = None,
    overwrite: bool = False,
    spec: ModelFlags = DEFAULT_SPEC,
    columns: ColumnFlags = COLUMNS,
) -> None:
    """Train a classifier on labelled documents.

    Args:
        data: A CSV or JSON Lines file, which may be compressed.
        output: The model folder to make.
        valid: Documents to validate on. By default, some of DATA are held out.
        unlabelled: More documents, for auto, bertg and gcn to learn from. Rows of DATA with no label count too.
        plan: A model folder, whose training is repeated, however long it takes.
        overwrite: Replace the model in that folder.
    """
    clock = Deadline()
    from wholedoc.core.folder import check_destination
    from wholedoc.core.plan import planned
    from wholedoc.data.reading import read_corpus
    from wholedoc.workflows.train import Interrupted, train

    spec, repeated = planned(spec, plan)
    spec = with_defaults(spec)
    check_destination(output, overwrite)
    corpus = read_corpus(data, spec.task, **asdict(columns))
    others = _read_like(corpus, valid), _texts_like(corpus, unlabelled)
    try:
        trained = train(spec, corpus, *others, clock.elapsed, repeated)
    except Interrupted as stop:
        log.warning(f"The best model so far is in {_saved_safely(stop.trained, output)}.")
        raise
    try:
        trained.save(output, overwrite)
    except InputError as error:  # something took the place while the model trained
        raise InputError(f"{error} The new model is safe in {_saved_safely(trained, output)}.") from error
    except KeyboardInterrupt:
        log.warning(f"The model is in {_saved_safely(trained, output)}.")
        raise
    log.info(f"Saved {output} after {duration(clock.elapsed)}.")


@app.command(sort_key=2)
def predict(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Label documents.

    Args:
        model: A model folder.
        data: A CSV or JSON Lines file, which may be compressed.
        output: A .csv, .tsv or .jsonl file. By default, a table on a terminal and JSON Lines in a pipe.
    """
    from wholedoc.cli.tables import print_predictions
    from wholedoc.data.reading import read_corpus
    from wholedoc.data.writing import check_output, write_json_lines, write_predictions
    from wholedoc.models.trained import TrainedModel

    if output is not None:
        check_output(output, source=data)
    trained = TrainedModel.load(model, **asdict(hardware))
    corpus = read_corpus(data, trained.spec.task, **asdict(columns), labelled=False, remembered=trained.columns)
    predictions = trained.predict(corpus)
    if output is not None:
        write_predictions(predictions, output)
        log.info(f"Wrote {len(predictions):,} predictions to {output}.")
    elif sys.stdout.isatty():
        print_predictions(predictions)
    else:
        write_json_lines(predictions, sys.stdout)


@app.command(sort_key=3)
def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    json: bool = False,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Score a model on labelled documents.

    Args:
        model: A model folder.
        data: A CSV or JSON Lines file, which may be compressed.
        json: Print the figures as JSON.
    """
    from wholedoc.cli.tables import print_evaluation
    from wholedoc.data.reading import read_corpus
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.evaluate import evaluate

    trained = TrainedModel.load(model, **asdict(hardware))
    corpus = read_corpus(data, trained.spec.task, **asdict(columns), known=trained.labels, remembered=trained.columns)
    figures = evaluate(trained, corpus)
    if json:
        print(json_module.dumps(figures, indent=2))
    else:
        print_evaluation(figures)


@app.command(sort_key=4)
def compare(
    data: Path,
    /,
    *,
    models: Annotated[list[str], Parameter(name="--model", consume_multiple=False, json_list=False)],
    valid: Path | None = None,
    unlabelled: Path | None = None,
    test: Path | None = None,
    json: bool = False,
    spec: Annotated[CommonSpec, Parameter(name="*", group="For every model that they fit")] = _COMMON,
    columns: ColumnFlags = COLUMNS,
) -> None:
    """Train several models on one split, and print one table.

    Args:
        data: A CSV or JSON Lines file, which may be compressed.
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


@app.command(sort_key=7)
def models(*, json: bool = False) -> None:
    """List the named models, and the parts that can be swapped.

    Args:
        json: Print them as JSON.
    """
    from wholedoc.cli.catalogue import catalogue
    from wholedoc.cli.tables import print_catalogue

    if json:
        print(json_module.dumps(catalogue(), indent=2))
    else:
        print_catalogue(catalogue())


@app.command(sort_key=8)
def label_graph(model: Path, /, *, output: Annotated[Path, Parameter(alias="-o")], overwrite: bool = False) -> None:
    """Write what a magnet head learned about the labels, as arrays and plots.

    Args:
        model: A model folder.
        output: A folder for label_graph.npz, adjacency.png and label_vectors.png.
        overwrite: Replace those files.
    """
    from wholedoc.models.trained import saved_label_graph
    from wholedoc.report.label_plots import write_label_graph

    write_label_graph(saved_label_graph(model), output, overwrite)


def _saved_safely(trained: "TrainedModel", folder: Path) -> Path:
    """In the folder if it is free, or else in model-2, model-3 and so on beside it."""
    places = chain([folder], (folder.with_name(f"{folder.name}-{number}") for number in count(2)))
    trained.save(place := next(place for place in places if not place.exists()))
    return place


def _read_like(corpus: "Corpus", path: Path | None) -> "Corpus | None":
    from wholedoc.data.reading import read_corpus

    return None if path is None else read_corpus(path, corpus.task, known=corpus.labels, remembered=corpus.columns)


def _texts_like(corpus: "Corpus", path: Path | None) -> list[Document]:
    from wholedoc.data.reading import read_corpus

    return [] if path is None else [*read_corpus(path, labelled=False, remembered=corpus.columns).documents]
