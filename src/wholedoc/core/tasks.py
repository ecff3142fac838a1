"""The caller's values as a corpus for each task: a label for a document, for each segment, for a pair, or a choice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from wholedoc.core.corpus import Corpus, Id, as_document, as_label, as_list, is_missing
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Label, Labels, name_of
from wholedoc.core.spec import Task

_FORMS = {"pair": "(text, hypothesis)", "choice": "(text, question, options)"}


def corpus_for(task: Task, texts: Any, labels: Any = None, ids: Sequence[Id] | None = None) -> Corpus:
    if task == "document":
        corpus = Corpus.of(texts, labels, ids)
        if any(document.query or document.options for document in corpus.documents):
            raise InputError("A query or options need a model whose task is pair or choice.")
        return corpus
    documents = []
    for number, item in enumerate(as_list(texts, "texts"), 1):
        try:
            documents.append(document_for(task, item))
        except InputError as error:
            raise InputError(f"Text {number}: {error}") from error
    if task == "pair":
        return replace(Corpus.of(documents, labels, ids), task=task)
    given = [None] * len(documents) if labels is None else as_list(labels, "labels", per_text=len(documents))
    ids = range(len(documents)) if ids is None else ids
    return _of_choices(documents, given, ids) if task == "choice" else _of_segments(documents, given, ids)


def document_for(task: Task, item: Any) -> Document:
    document = as_document(item, "It") if task == "segments" or isinstance(item, Document) else _asked(task, item)
    if task == "pair" and not document.query:
        raise InputError("The hypothesis is blank. Give one.")
    if task == "choice" and not document.options:
        raise InputError("There are no options. Give two or more.")
    if (document.options and task != "choice") or (document.query and task == "segments"):
        raise InputError(f"A model whose task is {task} has no use for its query or options.")
    return document


def _asked(task: Task, item: Any) -> Document:
    if not isinstance(item, list | tuple) or len(item) != (2 if task == "pair" else 3):
        raise InputError(f"Give it as {_FORMS[task]}.")
    text, query, options = (*item, ())[:3]
    options = [as_label(option, "An option") for option in as_list(options, "options")]
    while options and options[-1] is None:  # a table has columns for the longest list of them
        options.pop()
    if not all(isinstance(option, Label) for option in options):
        raise InputError("An option is blank or a list. Give each as text.")
    query = as_document(query, "The query").text.strip()
    return replace(as_document(text, "It"), query=query, options=tuple(map(name_of, options)))


def _of_segments(documents: list[Document], labels: list[Any], ids: Sequence[Id]) -> Corpus:
    counts, flat = np.array([len(document.parts) for document in documents], dtype=int), []
    for identifier, count, given in zip(ids, counts, labels, strict=True):
        if not is_missing(given) and (not isinstance(given, list | tuple | np.ndarray) or len(given) != count):
            raise InputError(f"Document {identifier} has {count:,} segment(s). Give a list with a label for each.")
        flat += [None] * count if is_missing(given) else [*given]
    rows = Corpus.of([""] * len(flat), flat)
    labelled = np.bincount(np.arange(len(counts)).repeat(counts), rows.labelled, minlength=len(counts))
    for row in np.flatnonzero(labelled % counts).tolist():
        raise InputError(
            f"Document {ids[row]} has labels for only some of its segments. Give the others one too, such as 'other'."
        )
    return replace(rows, documents=documents, ids=ids, labelled=labelled > 0, task="segments")


def _of_choices(documents: list[Document], labels: list[Any], ids: Sequence[Id]) -> Corpus:
    given = {row: label for row, value in enumerate(labels) if (label := as_label(value, "An answer")) is not None}
    for row, label in given.items():
        if label not in range(len(documents[row].options)):
            raise InputError(f"Text {row + 1} has the answer {label!r:.60}. Give an option's number, counted from 0.")
    labelled, columns = np.isin(np.arange(len(documents)), [*given]), option_numbers(documents)
    places = np.array([[*given], [*given.values()]], dtype=int)
    targets = sparse.csr_array((np.ones(len(given), bool), (*places,)), (len(documents), len(columns)))
    return Corpus(documents, ids, columns, targets, labelled, task="choice")


def option_numbers(documents: Sequence[Document], fewest: int = 2) -> Labels:
    """The labels of a choice."""
    return Labels(tuple(range(max([fewest, *(len(document.options) for document in documents)]))))


def with_options_shuffled(corpus: Corpus) -> Corpus:
    """Files often have the right option first, which nothing should be able to learn. All must be labelled."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(document.options)).tolist() for document in corpus.documents]
    documents = [
        replace(d, options=tuple(d.options[n] for n in o)) for d, o in zip(corpus.documents, orders, strict=True)
    ]
    answers = [order.index(answer) for order, answer in zip(orders, corpus.targets.indices, strict=True)]
    targets = sparse.csr_array((corpus.targets.data, answers, corpus.targets.indptr), corpus.targets.shape)
    return replace(corpus, documents=documents, targets=targets)
