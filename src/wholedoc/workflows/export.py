"""A model with its networks as ONNX. It is saved only if it answers as the original does."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError
from wholedoc.core.folder import check_destination
from wholedoc.core.labels import Labels
from wholedoc.core.progress import log, saying_only
from wholedoc.core.spec import Spec
from wholedoc.core.tasks import corpus_for
from wholedoc.metrics.scores import Tally
from wholedoc.models import Model, load_model
from wholedoc.models.blend import Blend
from wholedoc.models.exported.model import ExportedModel
from wholedoc.models.linear.model import LinearModel
from wholedoc.models.trained import TrainedModel
from wholedoc.text.segments import SECTION_SEGMENTS, Segmenter
from wholedoc.workflows.evaluate import scorable, widened

MOST_ERROR = 1e-3  # in any probability, in fp32
MOST_MEAN_ERROR = 0.02  # in a document's most changed probability, in int8
MOST_CHANGED, MOST_F1_LOST = 0.02, 0.01  # on the user's documents. One decision is always allowed

_SEGMENTS = 1, 3, 50
_SHORT_PROBES = 40
_COMMONEST_WORDS = 3000


@dataclass(frozen=True)
class Agreement:
    documents: int
    decisions: int
    changed: int
    largest_error: float
    mean_error: float
    f1_before: float  # without labels, the original's decisions are taken as right
    f1_after: float
    labelled: bool

    def __str__(self) -> str:
        f1 = f", and micro-F1 went from {self.f1_before:.3f} to {self.f1_after:.3f}" * self.labelled
        return (
            f"{self.changed:,} of {self.decisions:,} decisions changed{f1}. "
            f"Probabilities moved by {self.mean_error:.1e} on average and {self.largest_error:.1e} at most."
        )


def export(
    original: TrainedModel, folder: Path, int8: bool = False, check: Corpus | None = None, overwrite: bool = False
) -> dict[str, Agreement]:
    """How it agrees on made-up `shapes`, and on the user's `documents`. The original must be in fp32 on the CPU."""
    check_destination(folder, overwrite)
    with TemporaryDirectory(prefix="wholedoc-", ignore_cleanup_errors=True) as scratch:
        try:
            model = _converted(original.model, original.spec, original.labels, Path(scratch), int8)
            exported = replace(original, model=model, summary=replace(original.summary, close_calls={}), finer=())
            with saying_only(logging.ERROR):
                agreements = {"shapes": _agreement(original, exported, _probes(exported))}
        except InputError, MemoryError, OSError:
            raise
        except Exception as error:  # the exporter's and the runtime's errors share no narrower base
            raise InputError(f"This network cannot be written as ONNX ({error!s:.300}). Nothing was saved.") from error
        if check is not None:
            known = scorable(check, original.labels_for(check)) if check.labelled.any() else check
            agreements["documents"] = _agreement(original, exported, known)
        for name, agreement in agreements.items():
            if not _is_close(agreement, int8, real=name == "documents"):
                advice = "Export it without --int8." if int8 else "Use the original."
                raise InputError(f"The export differs too much, and was not saved. {agreement} {advice}")
        exported.save(folder, overwrite)
    return agreements


def _converted(model: Model, spec: Spec, labels: Labels, scratch: Path, int8: bool) -> Model:
    if isinstance(model, Blend):
        return Blend([m._replace(model=_converted(m.model, m.spec, labels, scratch, int8)) for m in model.members])
    if isinstance(model, LinearModel):
        log.info(f"{spec.model} has no network, needs no torch, and is kept as it is.")
        return model
    if isinstance(model, ExportedModel):
        raise InputError("This model is an export already. Give the original.")
    from wholedoc.models.exported.tracing import write_exported

    write_exported(model, folder := Path(mkdtemp(dir=scratch)), int8)  # type: ignore[arg-type]
    return load_model(folder, spec, labels)


def _agreement(original: TrainedModel, exported: TrainedModel, corpus: Corpus) -> Agreement:
    before, after = original.predict(corpus), exported.predict(corpus)
    errors, answers = np.abs(after.probabilities - before.probabilities).max(axis=1), [before.chosen, after.chosen]
    changed, truth = int((before.chosen != after.chosen).any(axis=1).sum()), before.chosen
    if labelled := bool(corpus.labelled.any()):
        truth, answers = corpus.truth, [widened(chosen, corpus.labels) for chosen in answers]
    old, new = (Tally.of(truth, each, True).micro_f1 if (truth | each).any() else 1.0 for each in answers)
    return Agreement(len(corpus), len(errors), changed, float(errors.max()), float(errors.mean()), old, new, labelled)


def _is_close(agreement: Agreement, int8: bool, real: bool) -> bool:
    """Made-up text lies near every boundary, so its changed decisions say little."""
    if not int8:
        return agreement.largest_error <= MOST_ERROR
    lost = agreement.f1_before - agreement.f1_after
    harmed = agreement.changed > 1 and (agreement.changed > MOST_CHANGED * agreement.decisions or lost > MOST_F1_LOST)
    return agreement.mean_error <= MOST_MEAN_ERROR and not (real and harmed)


def _probes(trained: TrainedModel) -> Corpus:
    """Documents of random words, in shapes that the tracer never saw."""
    members = [m.model for m in trained.model.members] if isinstance(trained.model, Blend) else [trained.model]
    reader = next((model.reader for model in members if isinstance(model, ExportedModel)), None)
    rng, task, words = np.random.default_rng(0), trained.spec.task, _words(reader) if reader else ["text"]

    def text(length: int) -> str:
        return " ".join(word + "." * (rng.random() < 0.1) for word in rng.choice(words, length).tolist())

    def texts() -> Iterator[list[str]]:
        room = reader.room if reader else 100
        yield from ([text(room * 4 // 5) for _ in range(segments)] for segments in _SEGMENTS)
        yield [text(1) for _ in range(SECTION_SEGMENTS + 1)]
        yield from ([text(1 + int(length))] for length in rng.exponential(30, _SHORT_PROBES))

    def asked(document: Document, number: int) -> Document:
        options = tuple(text(3) for _ in range(2 + number % 3)) if task == "choice" else ()
        return replace(document, query=text(8) if task in ("pair", "choice") else "", options=options)

    return corpus_for(task, [*map(asked, map(Document.from_segments, texts()), count())])


def _words(reader: Segmenter) -> list[str]:
    """A vocabulary starts with its commonest."""
    tokens = reader.tokenizer.decode_batch([[n] for n in range(min(reader.tokenizer.get_vocab_size(), 10_000))])
    return [token.strip() for token in tokens if token.strip().isalpha()][-_COMMONEST_WORDS:] or ["text"]
