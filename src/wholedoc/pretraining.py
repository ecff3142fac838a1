"""`wholedoc pretrain`, for Python."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from wholedoc.core.corpus import as_document
from wholedoc.core.errors import InputError, listing
from wholedoc.core.pretraining import Pretraining
from wholedoc.core.progress import speaking_by_default
from wholedoc.workflows import pretrain as workflow


def pretrain(
    texts: Iterable[Any], folder: str | PathLike[str], overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    """Saves an encoder to `folder`, and gives its held-out figures. `texts` are gone through once, and may be lazy.

    The options are those of `wholedoc pretrain`, with underscores.
    """
    if isinstance(texts, str | bytes | PathLike | Mapping) or len(getattr(texts, "shape", ())) > 1:
        raise InputError(f"The texts must be a list of them or a generator, not a {type(texts).__name__}.")
    if unknown := options.keys() - (known := [field.name for field in fields(Pretraining)]):
        raise InputError(f"pretrain has no option {listing(sorted(unknown))}. It has {', '.join(known)}.")
    documents = (as_document(text, f"Text {number}") for number, text in enumerate(texts, 1))
    with speaking_by_default():
        return asdict(workflow.pretrain(Pretraining(**options), documents, Path(folder), overwrite))
