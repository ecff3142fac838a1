"""A model of any family with its labels and decision rule: what is saved, loaded and asked for predictions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file

from wholedoc.core.arrays import Bools, Floats
from wholedoc.core.corpus import Columns, Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.folder import check_intact, new_folder, read_manifest, reading, write_arrays
from wholedoc.core.label_graph import LABEL_GRAPH, LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.plan import Plan
from wholedoc.core.predictions import Predictions
from wholedoc.core.progress import log
from wholedoc.core.spec import Device, Dtype, Spec
from wholedoc.core.tasks import option_numbers
from wholedoc.core.team import current_team
from wholedoc.data.copies import Prints, prints_of
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.models import Model, Rounded, load_model, within_cap
from wholedoc.models.baseline import Baseline
from wholedoc.models.card import Summary, model_card
from wholedoc.models.review import ReviewQueue

_SEEN = "seen.safetensors"


@dataclass(frozen=True)
class TrainedModel:
    spec: Spec
    labels: Labels
    model: Model
    rule: DecisionRule
    summary: Summary
    columns: Columns
    plan: Plan | None
    seen: Prints | None  # of the training documents, sorted
    review: ReviewQueue | None = None
    baseline: Baseline | None = None
    # For close calls: the model in ever finer formats, each with the margin under which a document goes on to it.
    finer: Sequence[tuple[float, Model]] = ()

    def in_fastest_safe_format(self) -> Self:
        """Unless the user named one."""
        if self.spec.dtype != "auto" or not isinstance(self.model, Rounded):
            return self
        close = self.summary.close_calls
        safe = [dtype for dtype in self.model.formats if dtype in close or dtype == "fp32"]
        finer = [(close[before], self.model.in_format(dtype)) for before, dtype in pairwise(safe)]
        return replace(self, model=self.model.in_format(safe[0]), finer=finer)

    def labels_for(self, corpus: Corpus) -> Labels:
        """A choice may have more options than any in training had."""
        return option_numbers(corpus.documents, len(self.labels)) if self.spec.task == "choice" else self.labels

    def predict(self, corpus: Corpus) -> Predictions:
        readable, labels = within_cap(corpus, self.model.reader, self.spec), self.labels_for(corpus)
        empty, owners = readable.empty, np.arange(len(corpus)).repeat(corpus.answers)
        probabilities: Floats = np.zeros((len(owners), len(labels)))
        if empty.any():
            log.warning(f"{empty.sum():,} of the documents have no text, and get the labels' training frequencies.")
            probabilities[empty[owners]] = self.summary.frequencies
        if not empty.all():
            probabilities[~empty[owners]] = self.rule.probabilities(self._scores(readable.select(~empty), len(labels)))
        chosen, review, unfamiliar = self.rule.choose(probabilities), None, None
        if self.review:
            unfamiliar = self.review.is_unfamiliar(corpus)
            lacking = empty | np.array([document.partial for document in corpus.documents], bool)
            review = self.review.is_unsure(probabilities, chosen) | unfamiliar | lacking[owners]
        return Predictions(
            [corpus.ids[row] for row in owners.tolist()],
            labels,
            probabilities,
            chosen,
            empty[owners],
            (corpus.lengths - readable.lengths)[owners],
            np.arange(len(owners)) - np.searchsorted(owners, owners) if self.spec.task == "segments" else None,
            [document.options for document in corpus.documents] if self.spec.task == "choice" else None,
            self.spec.max_tokens is not None,
            review,
            unfamiliar,
        )

    def trained_on(self, corpus: Corpus) -> Bools:
        return np.isin(prints_of(corpus), [] if self.seen is None else self.seen) & ~corpus.empty

    def _scores(self, corpus: Corpus, labels: int) -> Floats:
        scores = self.model.scores(corpus.documents)[:, :labels]
        close, answers = np.ones(len(corpus), bool), corpus.answers
        for margin, model in self.finer:
            close &= np.logical_or.reduceat(self.rule.margins(scores) < margin, np.cumsum(answers) - answers)
            if not close.any():
                break
            scores[close.repeat(answers)] = model.scores(corpus.select(close).documents)[:, :labels]
        return scores

    def save(self, folder: Path, overwrite: bool = False) -> None:
        manifest = {
            "spec": asdict(self.spec),
            "labels": asdict(self.labels),
            "decision_rule": self.rule.to_json(),
            "summary": asdict(self.summary),
            "columns": asdict(self.columns),
        }
        with new_folder(folder, manifest, overwrite) as draft:
            self.model.save(draft)
            if self.plan:
                self.plan.save(draft)
            if self.seen is not None:
                write_arrays(draft / _SEEN, {"fingerprints": self.seen})
            if self.review:
                self.review.save(draft)
            if self.baseline:
                self.baseline.save(draft, beside=self.model)
            card = model_card(self.spec, self.labels, self.summary, self.model.contents, self.review, draft)
            (draft / "README.md").write_text(card, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, device: Device = "auto", dtype: Dtype = "auto") -> Self:
        manifest = _manifest(folder)
        current_team().check_same("model", manifest)
        with reading(folder):
            spec = replace(Spec(**manifest["spec"]), device=device, dtype=dtype)
            labels, summary = _labels(manifest), Summary.from_json(**manifest["summary"])
            rule = DecisionRule.from_json(**manifest["decision_rule"])
            model = load_model(folder, spec, labels)
            columns, plan = Columns(**manifest["columns"]), None
            with suppress(InputError):  # predicting needs none
                plan = Plan.load(folder)
            seen = load_file(folder / _SEEN)["fingerprints"] if (folder / _SEEN).exists() else None
            extras = ReviewQueue.load(folder) if spec.target_precision else None, Baseline.load(folder, model, labels)
            return cls(spec, labels, model, rule, summary, columns, plan, seen, *extras).in_fastest_safe_format()


def saved_label_graph(folder: Path) -> LabelGraph:
    """Without loading the network."""
    manifest = _manifest(folder)
    with reading(folder):
        if not (files := [folder / name for name in manifest["files"] if name.endswith(LABEL_GRAPH)]):
            raise InputError(f"{folder} has no label graph. --model magnet and --head magnet learn one.")
        return LabelGraph.load(files[-1].parent, _labels(manifest).names)  # which may be a member's


def _manifest(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder)
    if "pretraining" in manifest:
        raise InputError(f"{folder} is an encoder, and has no labels yet. Give it to `wholedoc train` as --encoder.")
    check_intact(folder, manifest)
    return manifest


def _labels(manifest: dict[str, Any]) -> Labels:
    return Labels(**manifest["labels"] | {"values": tuple(manifest["labels"]["values"])})
