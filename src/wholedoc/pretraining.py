"""`wholedoc pretrain`, for Python."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from wholedoc.core.corpus import as_document
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError, listing
from wholedoc.core.pretraining import Pretraining
from wholedoc.core.progress import speaking_by_default
from wholedoc.data.given import as_flags_give
from wholedoc.data.reading import stream_documents
from wholedoc.data.sources import is_source
from wholedoc.workflows import pretrain as workflow
from wholedoc.workflows.launch import together


def pretrain(
    texts: Any, folder: str | PathLike[str], overwrite: bool = False, resume: bool = False, **options: Any
) -> dict[str, Any]:
    """Saves an encoder to `folder`, and gives its held-out figures. `texts` are gone through once, and may be lazy.

    They may also be a Path or a data frame. The options are those of `wholedoc pretrain`, with underscores.
    """
    if is_source(texts):
        how = {name: options.pop(name, None) for name in ("text", "sheet", "format", "literal")}
        return pretrain(_lazily(texts, how), folder, overwrite, resume, **options)
    if isinstance(texts, str | bytes | Mapping) or len(getattr(texts, "shape", ())) > 1:
        raise InputError(f"The texts must be a list of them or a generator, not a {type(texts).__name__}.")
    if unknown := options.keys() - (known := [field.name for field in fields(Pretraining)]):
        raise InputError(f"pretrain has no option {listing(sorted(unknown))}. It has {', '.join(known)}.")
    documents = (as_document(text, f"Text {number}") for number, text in enumerate(texts, 1))
    settings = Pretraining(**options)
    with speaking_by_default(), together(settings.device):
        return asdict(workflow.pretrain(settings, documents, Path(folder), overwrite, resume))


def _lazily(source: Any, how: dict[str, Any]) -> Iterator[Document]:
    """So that what is said about it comes once the log is shown."""
    yield from stream_documents(source, **as_flags_give(how))
