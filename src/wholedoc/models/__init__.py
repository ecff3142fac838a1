"""Model families. Each is a module with `check`, `fit` and `load`, and is imported only when it is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

import numpy as np

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.labels import Labels
from wholedoc.core.presets import AUTO, PRESETS
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Dtype, Spec
from wholedoc.data.splits import Split

EXPORTED = "exported.json"  # in the folder of a model whose networks are ONNX graphs


class Reader(Protocol):
    def ends_of_first(self, count: int, documents: Sequence[Document]) -> list[int]:
        """For each document, the character offset before which it has at most `count` of this model's tokens."""


class Model(Protocol):
    """Always fitted. A row of scores depends on its own document alone."""

    @property
    def reader(self) -> Reader: ...

    @property
    def contents(self) -> str:
        """What the saved files hold, for the model card."""

    def scores(self, documents: Sequence[Document]) -> Floats:
        """[documents, labels], higher for likelier. The decision rule makes probabilities of them."""

    def save(self, folder: Path) -> None: ...


@runtime_checkable
class Rounded(Model, Protocol):
    """A model that may compute in less than full precision."""

    @property
    def formats(self) -> Sequence[Dtype]:
        """Those that its device has, fastest first. The last is fp32."""

    def in_format(self, dtype: Dtype) -> Self: ...


@dataclass(frozen=True)
class Fit:
    spec: Spec  # with the choices that training made filled in
    model: Model
    held_out: Ints  # the rows of `Split.labelled` that were scored: of its validation part, unless cross-validated
    scores: Floats  # [held_out, labels], from a model that did not learn from them
    seconds: float = 0  # of solving, where another model plans by it

    def scores_for(self, rows: Ints) -> Floats:
        """Which must be among the held-out ones."""
        order = np.argsort(self.held_out)
        return self.scores[order[np.searchsorted(self.held_out, rows, sorter=order)]]


class Family(Protocol):
    def check(self, spec: Spec, labels: Labels) -> None:
        """Refuses settings that `fit` would refuse, so that no other model is trained first."""

    def fit(self, spec: Spec, split: Split, deadline: Deadline) -> Fit: ...

    def load(self, folder: Path, spec: Spec, labels: Labels) -> Model: ...


def family_of(spec: Spec) -> Family:
    """A model that is saved as auto is a blend, which can only be loaded."""
    return import_module(f"wholedoc.models.{'blend' if spec.model == AUTO else PRESETS[spec.model].family}")


def load_model(folder: Path, spec: Spec, labels: Labels) -> Model:
    family = import_module("wholedoc.models.exported") if (folder / EXPORTED).exists() else family_of(spec)
    return family.load(folder, spec, labels)


def capped(documents: Sequence[Document], reader: Reader, spec: Spec) -> Sequence[Document]:
    """As far as the user's `max_tokens` lets them be read, in training and in prediction alike."""
    if spec.max_tokens is None or not documents:
        return documents
    return [*map(Document.up_to, documents, reader.ends_of_first(spec.max_tokens, documents), strict=True)]


def within_cap(corpus: Corpus, reader: Reader, spec: Spec) -> Corpus:
    """The same for a corpus, with a word on what is left unread."""
    read = replace(corpus, documents=capped(corpus.documents, reader, spec))
    if spec.max_tokens and (unread := corpus.lengths - read.lengths).any():
        log.warning(
            f"The model reads the first {spec.max_tokens:,} tokens: of {len(corpus):,} documents, "
            f"{(unread > 0).sum():,} were cut short, and {unread.sum() / corpus.lengths.sum():.0%} "
            "of the text is unread."
        )
    return read


def split_within_cap(split: Split, reader: Reader, spec: Spec) -> Split:
    if spec.max_tokens is None:
        return split  # with all that it remembers
    return replace(split, train=within_cap(split.train, reader, spec), valid=within_cap(split.valid, reader, spec))
