"""The commands that make an encoder, and that give its vectors."""

import json as json_module
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wholedoc.cli.delivery import deliver
from wholedoc.cli.flags import COLUMNS, TEXT, WORKERS, ColumnFlags, Data, TextFlags, Workers
from wholedoc.core.pretraining import Pretraining
from wholedoc.core.progress import log
from wholedoc.core.team import current_team

_PRETRAINING = Pretraining()
_USUAL_WIDTH = 768


def embed(
    model: str,
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    segments: bool = False,
    columns: ColumnFlags = COLUMNS,
    hardware: Workers = WORKERS,
) -> None:
    """Write a vector for each document.

    Args:
        model: A model folder, or its name on the Hugging Face Hub. TF-IDF models have no vectors.
        data: A table, a folder of tables or of documents, or - for standard input.
        output: A .npz or .npy file, or any that predict writes.
        segments: Write one for each segment instead, with its start and end.
    """
    from wholedoc.data.reading import Reading
    from wholedoc.data.writing import EMBEDDING_FORMATS, check_output
    from wholedoc.workflows.embed import embed
    from wholedoc.workflows.streaming import Stream

    check_output(output, EMBEDDING_FORMATS, data)
    trained = hardware.opened(model)
    task = trained.spec.task if trained.spec.task == "segments" else "document"
    reading = Reading(data, task, **asdict(columns), labelled=False, remembered=trained.columns)
    stream = Stream(reading, trained, width=_USUAL_WIDTH)
    deliver(hardware.results(partial(embed, segments=segments), stream, model), output)
    log.info(f"Wrote the vectors of {stream.done:,} documents to {output}.")


def pretrain(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    overwrite: bool = False,
    resume: bool = False,
    json: bool = False,
    settings: Annotated[Pretraining, Parameter(name="*", group="Encoder")] = _PRETRAINING,
    columns: TextFlags = TEXT,
) -> None:
    """Adapt an encoder to unlabelled text, or train one from scratch.

    Args:
        data: A table of any size, a folder of tables or of documents, or - for standard input.
        output: The folder to make, for --encoder.
        overwrite: Replace the encoder in that folder.
        resume: Go on with the same command, which was cut short.
        json: Print the held-out figures as JSON.
    """
    from wholedoc.data.reading import stream_documents
    from wholedoc.workflows.pretrain import pretrain

    outcome = pretrain(settings, stream_documents(data, **asdict(columns)), output, overwrite, resume)
    if current_team().leads:
        print(json_module.dumps(asdict(outcome), indent=2) if json else outcome)
