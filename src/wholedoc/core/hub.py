"""Finding a model folder: on this machine, or on the Hugging Face Hub."""

import os
import re
from pathlib import Path

from wholedoc.core.errors import InputError
from wholedoc.core.folder import MANIFEST
from wholedoc.core.progress import log

_HUB_ID = re.compile(r"(?P<name>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(?:@(?P<revision>[\w./-]+))?", re.ASCII)
_OUR_FILES = ["*.json", "*.safetensors", "*.onnx", "README.md"]


def located(model: str | os.PathLike[str]) -> Path:
    """A string such as `owner/name` or `owner/name@revision` is downloaded, unless `owner` is a folder here.

    Otherwise a mistyped `models/best` could open a stranger's model.
    """
    found = _HUB_ID.fullmatch(model) if isinstance(model, str) else None
    if not found or os.path.lexists(found["owner"]):
        return Path(model)
    from huggingface_hub import hf_hub_download, snapshot_download

    log.info(f"There is no folder {model}, so it is taken from the Hugging Face Hub.")
    try:
        hf_hub_download(found["name"], MANIFEST, revision=found["revision"])  # first: it may be a model of another kind
        return Path(snapshot_download(found["name"], revision=found["revision"], allow_patterns=_OUR_FILES))
    except Exception as error:  # the HTTP client's own errors share no narrower base
        raise InputError(
            f"{model} is not a model folder, and no wholedoc model of that name could be downloaded from the "
            f"Hugging Face Hub ({type(error).__name__}). Check the name, the network, and `hf auth login`."
        ) from error
