"""What a Python caller gives, as a corpus: lists of their own, or a source to read."""

from dataclasses import fields, replace
from typing import Any

from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import warn_of_lookalikes
from wholedoc.core.spec import Task
from wholedoc.core.tasks import corpus_for
from wholedoc.data.reading import Reading
from wholedoc.data.sources import is_source

_LISTS = "text", "label", "options"
_OURS = {"data", "task", "labelled", "known", "remembered"}
_COLUMN_OPTIONS = [field.name for field in fields(Reading) if field.name not in _OURS]


def as_flags_give(how: dict[str, Any]) -> dict[str, Any]:
    """A frame's columns may be named by numbers, and one name may stand for a list."""

    def named(option: str, value: Any) -> Any:
        if option in _LISTS:
            return [*map(str, [value] if isinstance(value, str | int) else value)]
        return str(value) if type(value) is int else value

    return {option: named(option, value) for option, value in how.items() if value is not None}


def corpus_from(texts: Any, labels: Any, task: Task, labelled: bool, **how: Any) -> Corpus:
    """With a source, `labels` may be left out, or be the name of a column. `how` is as for a `Reading`."""
    if unknown := how.keys() - {*_COLUMN_OPTIONS, *_OURS}:
        raise InputError(f"There is no option {listing(sorted(unknown))}. There are {', '.join(_COLUMN_OPTIONS)}.")
    if getattr(texts, "shape", (1,))[:1] == (0,):  # a frame with no rows, which a file may not be
        return corpus_for(task, [], labels if labels is None else [])
    if not is_source(texts):
        if idle := how.keys() - _OURS:
            raise InputError(f"{listing(sorted(idle))} is for a data frame or a Path, and these texts are neither.")
        warn_of_lookalikes("The labels", (corpus := corpus_for(task, texts, labels)).labels)
        return corpus
    if isinstance(labels, str):
        how, labels = how | {"label": labels}, None
    read = Reading(texts, task, labelled=labelled and labels is None, **as_flags_give(how)).whole()
    if labels is None:
        return read
    given = corpus_from(read.documents, labels, task, labelled)
    return replace(read, labels=given.labels, targets=given.targets, labelled=given.labelled)
