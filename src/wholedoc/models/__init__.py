"""Model families. Each is a module with `check`, `fit` and `load`, and is imported only when it is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.labels import Labels
from wholedoc.core.presets import PRESETS
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Dtype, Spec
from wholedoc.data.splits import Split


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


class Family(Protocol):
    def check(self, spec: Spec, labels: Labels) -> None:
        """Refuses settings that `fit` would refuse, so that no other model is trained first."""

    def fit(self, spec: Spec, split: Split, deadline: Deadline) -> Fit: ...

    def load(self, folder: Path, spec: Spec, labels: Labels) -> Model: ...


def family_of(spec: Spec) -> Family:
    return import_module(f"wholedoc.models.{PRESETS[spec.model].family}")


def within_cap(corpus: Corpus, reader: Reader, spec: Spec) -> Corpus:
    """The corpus as far as the user's `max_tokens` lets it be read, in training and in prediction alike."""
    if spec.max_tokens is None or not len(corpus):
        return corpus
    ends = reader.ends_of_first(spec.max_tokens, corpus.documents)
    if unread := (corpus.lengths - ends).sum():
        log.warning(
            f"The model reads the first {spec.max_tokens:,} tokens: of {len(corpus):,} documents, "
            f"{(corpus.lengths > ends).sum():,} were cut short, and {unread / corpus.lengths.sum():.0%} "
            "of the text is unread."
        )
    return replace(corpus, documents=[d.up_to(end) for d, end in zip(corpus.documents, ends, strict=True)])
