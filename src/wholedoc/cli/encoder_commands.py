"""The commands that make an encoder, and that give its vectors."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wholedoc.cli.flags import COLUMNS, HARDWARE, ColumnFlags, Hardware
from wholedoc.core.pretraining import Pretraining
from wholedoc.core.progress import log

_PRETRAINING = Pretraining()


def embed(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    segments: bool = False,
    columns: ColumnFlags = COLUMNS,
    hardware: Hardware = HARDWARE,
) -> None:
    """Write a vector for each document.

    Args:
        model: A model folder. TF-IDF models have no vectors.
        data: A CSV or JSON Lines file, which may be compressed.
        output: A .npz, .npy, .jsonl, .csv or .tsv file.
        segments: Write one for each segment instead, with its start and end.
    """
    from wholedoc.data.reading import read_corpus
    from wholedoc.data.writing import EMBEDDING_FORMATS, check_output, write_embeddings
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.embed import embed

    check_output(output, EMBEDDING_FORMATS, data)
    trained = TrainedModel.load(model, **asdict(hardware))
    task = trained.spec.task if trained.spec.task == "segments" else "document"
    corpus = read_corpus(data, task, **asdict(columns), labelled=False, remembered=trained.columns)
    write_embeddings(embeddings := embed(trained, corpus, segments), output)
    log.info("Wrote {:,} vectors of {:,} numbers to {}.".format(*embeddings.vectors.shape, output))


def pretrain(
    data: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    text: Annotated[tuple[str, ...], Parameter(consume_multiple=False)] = (),
    overwrite: bool = False,
    json: bool = False,
    settings: Annotated[Pretraining, Parameter(name="*", group="Encoder")] = _PRETRAINING,
) -> None:
    """Adapt an encoder to unlabelled text, or train one from scratch.

    Args:
        data: A CSV or JSON Lines file of any size, which may be compressed.
        output: The folder to make, for --encoder.
        text: Column that holds the text. Repeat it to join several. By default, it is found by name.
        overwrite: Replace the encoder in that folder.
        json: Print the held-out figures as JSON.
    """
    from wholedoc.data.reading import stream_documents
    from wholedoc.workflows.pretrain import pretrain

    outcome = pretrain(settings, stream_documents(data, text), output, overwrite)
    print(json_module.dumps(asdict(outcome), indent=2) if json else outcome)
