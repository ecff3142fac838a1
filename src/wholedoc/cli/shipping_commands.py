"""The commands that put a model to work elsewhere."""

import json as json_module
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from wholedoc.cli.flags import COLUMNS, HARDWARE, ColumnFlags, Hardware
from wholedoc.core.errors import InputError
from wholedoc.core.progress import log

_CHECKED_ON = {"shapes": "made-up documents of 1 to 513 segments", "documents": "of your documents"}


def export(
    model: str,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    int8: Annotated[bool, Parameter(name="--int8")] = False,
    check: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
    columns: ColumnFlags = COLUMNS,
) -> None:
    """Write a model with its networks as ONNX, which runs without torch.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        output: The folder to make.
        int8: Round the encoder's matrices to 8 bits, which is smaller and faster.
        check: Documents to compare the two models on, with labels if you have them.
        overwrite: Replace the model in that folder.
        json: Print how the two agree as JSON.
    """
    from wholedoc.core.hub import located
    from wholedoc.data.reading import read_corpus
    from wholedoc.models.trained import TrainedModel
    from wholedoc.workflows.export import export

    trained = TrainedModel.load(source := located(model), "cpu", "fp32")
    if output.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{output} is the model, which would be lost, or is inside it. Choose another place.")
    alike = {"labelled": None, "known": trained.labels, "remembered": trained.columns}
    corpus = None if check is None else read_corpus(check, trained.spec.task, **asdict(columns) | alike)
    agreements = export(trained, output, int8, corpus, overwrite)
    if json:
        print(json_module.dumps({name: asdict(each) for name, each in agreements.items()}, indent=2))
    else:
        for name, each in agreements.items():
            print(f"On {each.documents:,} {_CHECKED_ON[name]}: {each}")
    log.info(f"Saved {output}." + " --check FILE measures what int8 does to real documents." * (int8 and not check))


def serve(
    model: str,
    /,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    api_key: Annotated[str | None, Parameter(env_var="WHOLEDOC_API_KEY")] = None,
    queue: int = 128,
    hardware: Hardware = HARDWARE,
) -> None:
    """Answer over HTTP, with a page to try the model on.

    Args:
        model: A model folder, or its name on the Hugging Face Hub.
        port: By default 8000. 0 takes any that is free.
        host: The address to listen on. By default 127.0.0.1, which only this machine can reach.
        api_key: What a request must give. Other users of the machine can see a flag, but not the variable.
        queue: How many requests may wait. By default 128, and the next gets a 503.
    """
    from wholedoc.server import serve

    if queue < 1:
        raise InputError(f"--queue must be 1 or more, not {queue}.")
    if api_key is not None and not (api_key.isascii() and api_key.strip() == api_key != ""):
        raise InputError("The API key must be ASCII, not blank, and without spaces around it.")
    serve(hardware.opened(model), host, port, api_key, queue)
