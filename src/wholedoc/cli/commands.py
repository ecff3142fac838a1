"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import json as json_module
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from wholedoc.cli.encoder_commands import embed, pretrain
from wholedoc.cli.flags import COLUMNS, HARDWARE, PLAIN, TRAINING, ColumnFlags, Data, Hardware, TrainingFlags
from wholedoc.cli.training_commands import compare, train
from wholedoc.core.progress import log
from wholedoc.core.spec import Task

app = App(
    name="wholedoc",
    help="Classify whole documents, however long they are.",
    help_format="plaintext",
    default_parameter=PLAIN,
    suppress_keyboard_interrupt=False,
)


app.command(train, sort_key=1)
app.command(compare, sort_key=5)
app.command(embed, sort_key=6)
app.command(pretrain, sort_key=7)


@app.command(sort_key=2)
def predict(
    model: Path,
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Label documents.

    Args:
        model: A model folder.
        data: A table, a folder of documents, or - for standard input.
        output: A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file.
            By default, a table on a terminal and JSON Lines in a pipe.
    """
    from wholedoc.cli.tables import print_predictions
    from wholedoc.data.reading import Reading
    from wholedoc.data.writing import check_output, write_json_lines, write_results
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.streaming import Stream

    if output is not None:
        check_output(output, source=data)
    trained = TrainedModel.load(model, **asdict(hardware))
    reading = Reading(data, trained.spec.task, **asdict(columns), labelled=False, remembered=trained.columns)
    pieces = map(trained.predict, stream := Stream(reading, trained, width=len(trained.labels)))
    if output is not None:
        write_results(pieces, output)
        log.info(f"Wrote the predictions for {stream.done:,} documents to {output}.")
    elif sys.stdout.isatty():
        for predictions in pieces:
            print_predictions(predictions)
    else:
        write_json_lines(pieces, sys.stdout)


@app.command(sort_key=3)
def evaluate(
    model: Path,
    data: Data,
    /,
    *,
    json: bool = False,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Score a model on labelled documents.

    Args:
        model: A model folder.
        data: A table, a folder of documents, or - for standard input.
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
def inspect(data: Data, /, *, task: Task = "document", json: bool = False, columns: TrainingFlags = TRAINING) -> None:
    """Show how data is read, and what is in it.

    Args:
        data: A table, a folder of documents, or - for standard input.
        task: As for train.
        json: Print the figures as JSON.
    """
    from wholedoc.cli.tables import print_inspection
    from wholedoc.data.reading import read_corpus
    from wholedoc.workflows.inspection import inspect

    figures = inspect(read_corpus(data, task, **asdict(columns), labelled=None))
    if json:
        print(json_module.dumps(figures, indent=2))
    else:
        print_inspection(figures)


@app.command(sort_key=8)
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


@app.command(sort_key=9)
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
