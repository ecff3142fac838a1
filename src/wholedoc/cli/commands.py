"""The commands and their flags. Each imports what it needs when it runs, so that `--help` is quick."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from wholedoc.cli.delivery import deliver
from wholedoc.cli.encoder_commands import embed, pretrain
from wholedoc.cli.flags import (
    COLUMNS,
    HARDWARE,
    PLAIN,
    TRAINING,
    WORKERS,
    ColumnFlags,
    Data,
    Hardware,
    TrainingFlags,
    Workers,
)
from wholedoc.cli.shipping_commands import export, serve
from wholedoc.cli.training_commands import audit, compare, train
from wholedoc.core.progress import log
from wholedoc.core.spec import PASSAGES, Task
from wholedoc.core.team import alone, current_team

if TYPE_CHECKING:
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.streaming import Stream

app = App(
    name="wholedoc",
    help="Classify whole documents, however long they are.",
    help_format="plaintext",
    default_parameter=PLAIN,
    suppress_keyboard_interrupt=False,
)


app.command(train, sort_key=1)
app.command(compare, sort_key=6)
app.command(audit, sort_key=7)
app.command(embed, sort_key=8)
app.command(pretrain, sort_key=9)
app.command(export, sort_key=10)
app.command(serve, sort_key=11)


@app.command(sort_key=2)
def predict(
    model: str,
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    columns: ColumnFlags = COLUMNS,
    hardware: Workers = WORKERS,
) -> None:
    """Label documents.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        data: A table, a folder of tables or of documents, or - for standard input.
        output: A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file.
            By default, a table on a terminal and JSON Lines in a pipe.
    """
    from wholedoc.cli.tables import print_predictions
    from wholedoc.data.writing import check_output
    from wholedoc.models.trained import TrainedModel

    if output is not None:
        check_output(output, source=data)
    stream = _stream(hardware.opened(model), data, columns)
    deliver(hardware.results(TrainedModel.predict, stream, model), output, print_predictions)
    if output is not None:
        log.info(f"Wrote the predictions for {stream.done:,} documents to {output}.")


@app.command(sort_key=3)
def evaluate(
    model: str,
    data: Data,
    /,
    *,
    json: bool = False,
    report: Path | None = None,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Score a model on labelled documents.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        data: A table, a folder of tables or of documents, or - for standard input.
        json: Print the figures as JSON.
        report: Also write an .html file, with baselines, charts and the worst errors.
    """
    from wholedoc.cli.tables import print_evaluation
    from wholedoc.data.reading import read_corpus
    from wholedoc.data.writing import PAGE_FORMATS, check_output
    from wholedoc.workflows.evaluate import Evaluation

    if report is not None:
        check_output(report, PAGE_FORMATS, data)
    trained = hardware.opened(model)
    corpus = read_corpus(data, trained.spec.task, **asdict(columns), known=trained.labels, remembered=trained.columns)
    evaluation = Evaluation.of(trained, corpus)
    if not current_team().leads:
        return
    if json:
        print(json_module.dumps(evaluation.figures, indent=2))
    else:
        print_evaluation(evaluation.figures)
    if report is not None:
        from wholedoc.report.evaluation import write_report

        with alone():
            write_report(evaluation, report)
        log.info(f"Wrote {report}.")


@app.command(sort_key=4)
def explain(
    model: str,
    data: Data,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    passages: int = PASSAGES,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Show the sentences that each predicted label rests on.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        data: A table, a folder of documents, or - for standard input.
        output: An .html file, or any that predict writes. By default, a terminal gets highlights, a pipe JSON Lines.
        passages: The most to give for a label. By default 5.
    """
    from wholedoc.cli.tables import print_explanations
    from wholedoc.data.files import ending_of
    from wholedoc.data.writing import FORMATS, PAGE_FORMATS, check_output
    from wholedoc.report.pages import write_explanations
    from wholedoc.workflows.explain import explain

    if output is not None:
        check_output(output, (*PAGE_FORMATS, *FORMATS), data)
    stream = _stream(trained := hardware.opened(model), data, columns)
    pieces = (explain(trained, corpus, passages) for corpus in stream)
    if output is not None and ending_of(output)[0] in PAGE_FORMATS:
        write_explanations(pieces, output)
    else:
        deliver(pieces, output, print_explanations)
    if output is not None:
        log.info(f"Wrote the evidence for {stream.done:,} documents to {output}.")


def _stream(trained: TrainedModel, data: Path, columns: ColumnFlags) -> Stream:
    from wholedoc.data.reading import Reading
    from wholedoc.workflows.streaming import Stream

    reading = Reading(data, trained.spec.task, **asdict(columns), labelled=False, remembered=trained.columns)
    return Stream(reading, trained, width=len(trained.labels))


@app.command(sort_key=5)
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


@app.command(sort_key=12)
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


@app.command(sort_key=13)
def label_graph(model: str, /, *, output: Annotated[Path, Parameter(alias="-o")], overwrite: bool = False) -> None:
    """Write what a magnet head learned about the labels, as arrays and plots.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        output: A folder for label_graph.npz, adjacency.png and label_vectors.png.
        overwrite: Replace those files.
    """
    from wholedoc.core.hub import located
    from wholedoc.models.trained import saved_label_graph
    from wholedoc.report.label_plots import write_label_graph

    write_label_graph(saved_label_graph(located(model)), output, overwrite)
