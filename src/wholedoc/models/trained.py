"""A model of any family with its labels and decision rule: what is saved, loaded and asked for predictions."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.corpus import Columns, Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.folder import new_folder, read_manifest, reading
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.predictions import Predictions
from wholedoc.core.progress import log
from wholedoc.core.spec import Device, Dtype, Spec
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.models import Model, family_of, within_cap
from wholedoc.models.card import Summary, model_card


@dataclass(frozen=True)
class TrainedModel:
    spec: Spec
    labels: Labels
    model: Model
    rule: DecisionRule
    summary: Summary
    columns: Columns

    def predict(self, corpus: Corpus) -> Predictions:
        readable = within_cap(corpus, self.model.reader, self.spec)
        empty = readable.empty
        probabilities: Floats = np.tile(self.summary.frequencies, (len(corpus), 1))
        if empty.any():
            log.warning(f"{empty.sum():,} of the documents have no text, and get the labels' training frequencies.")
        if not empty.all():
            probabilities[~empty] = self.rule.probabilities(self.model.scores(readable.select(~empty).documents))
        unread = corpus.lengths - readable.lengths
        return Predictions(corpus.ids, self.labels, probabilities, self.rule.choose(probabilities), empty, unread)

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
            card = model_card(self.spec, self.labels, self.summary, self.model.contents)
            (draft / "README.md").write_text(card, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, device: Device = "auto", dtype: Dtype = "auto") -> Self:
        manifest = read_manifest(folder)
        with reading(folder):
            spec = Spec(**manifest["spec"])
            # The hardware is this machine's to choose. Only a wish for full precision travels with the model.
            spec = replace(spec, device=device, dtype="fp32" if (dtype, spec.dtype) == ("auto", "fp32") else dtype)
            labels = _labels(manifest)
            rule = DecisionRule.from_json(**manifest["decision_rule"])
            model = family_of(spec).load(folder, spec, labels)
            return cls(spec, labels, model, rule, Summary(**manifest["summary"]), Columns(**manifest["columns"]))


def saved_label_graph(folder: Path) -> LabelGraph:
    """Without loading the network."""
    manifest = read_manifest(folder)
    with reading(folder):
        if manifest["spec"].get("head") != "magnet":
            raise InputError(f"{folder} has no label graph. --model magnet and --head magnet learn one.")
        return LabelGraph.load(folder, _labels(manifest).names)


def _labels(manifest: dict[str, Any]) -> Labels:
    return Labels(**manifest["labels"] | {"values": tuple(manifest["labels"]["values"])})
