"""Classify whole documents, however long they are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wholedoc.classifier import Classifier, load
    from wholedoc.core.document import Document
    from wholedoc.core.errors import InputError
    from wholedoc.pretraining import pretrain

__all__ = ["Classifier", "Document", "InputError", "load", "pretrain"]

# Imported on first use, so that `wholedoc --help` does not wait for numpy.
_HOMES = {
    "Classifier": "classifier",
    "load": "classifier",
    "pretrain": "pretraining",
    "Document": "core.document",
    "InputError": "core.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wholedoc' has no attribute {name!r}")
    return getattr(import_module(f"wholedoc.{_HOMES[name]}"), name)
