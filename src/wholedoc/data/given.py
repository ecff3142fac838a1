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


def corpus_from(texts: Any, labels: Any, task: Task, labelled: bool, **how: Any) -> Corpus:
    """With a source, `labels` may be left out, or be the name of a column. `how` is as for a `Reading`."""
    if unknown := how.keys() - {*_COLUMN_OPTIONS, *_OURS}:
        raise InputError(f"There is no option {listing(sorted(unknown))}. There are {', '.join(_COLUMN_OPTIONS)}.")
    if not is_source(texts):
        if idle := how.keys() - _OURS:
            raise InputError(f"{listing(sorted(idle))} is for a data frame or a Path, and these texts are neither.")
        warn_of_lookalikes("The labels", (corpus := corpus_for(task, texts, labels)).labels)
        return corpus
    if isinstance(labels, str):
        how, labels = how | {"label": labels}, None
    how = {name: [value] if name in _LISTS and isinstance(value, str) else value for name, value in how.items()}
    read = Reading(texts, task, labelled=labelled and labels is None, **how).whole()
    if labels is None:
        return read
    given = corpus_from(read.documents, labels, task, labelled)
    return replace(read, labels=given.labels, targets=given.targets, labelled=given.labelled)
