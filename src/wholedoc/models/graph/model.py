"""An encoder, and the stored states that its documents read: scoring with them, and their files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from wholedoc.core.arrays import Floats
from wholedoc.core.document import Document
from wholedoc.core.folder import read_json, write_arrays, write_json
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.models import neural
from wholedoc.models.encoding import OnEncoder, encoder_spec
from wholedoc.models.graph.linking import Linker
from wholedoc.models.graph.neighbours import Neighbours
from wholedoc.models.ridge import Ridge
from wholedoc.nn.fusion import FusionHead
from wholedoc.nn.graph import Diffusion, Gcn, States, unit
from wholedoc.text.word_graph import WordNodes

_DOCUMENTS_AT_ONCE = 1000


def graph_layers(spec: Spec, width: int) -> Gcn | Diffusion:
    return Diffusion(width) if spec.graph == "diffusion" else Gcn(width, typed=spec.graph == "typed-gcn")


def fusion_head(spec: Spec, widths: tuple[int, int], labels: Labels) -> FusionHead:
    return FusionHead(widths, len(labels), spec.fusion, mlp=spec.head == "mlp")


@dataclass(frozen=True)
class Scorer:
    """Everything after the encoder. Held-out documents and new ones take this one path."""

    centre: Tensor
    linker: Linker
    layers: Gcn | Diffusion
    settled: list[States]
    head: FusionHead | Ridge

    def __call__(self, texts: Sequence[str], vectors: Tensor) -> Floats:
        parts = (slice(first, first + _DOCUMENTS_AT_ONCE) for first in range(0, len(texts), _DOCUMENTS_AT_ONCE))
        return np.concatenate([self._scores(texts[part], vectors[part]).numpy() for part in parts])

    def _scores(self, texts: Sequence[str], vectors: Tensor) -> Tensor:
        own = unit(vectors - self.centre)
        spread = self.layers(*self.linker(texts, own), self.settled)
        return self.head(texts, own, spread) if isinstance(self.head, Ridge) else self.head(own, spread)


@dataclass(frozen=True)
class GraphModel(OnEncoder):
    scorer: Scorer

    @property
    def contents(self) -> str:
        held = ["the encoder, whose licence applies", "the words that documents share, with dense weights for each"]
        if isinstance(self.scorer.head, Ridge):
            held.append("weights for the text's words, and for the word pairs that two or more documents share")
        if self.scorer.linker.neighbours or isinstance(self.scorer.head, Ridge):
            held.append("dense vectors of the documents, labelled or not, which show what each is about")
        return "; ".join(held)

    def scores(self, documents: Sequence[Document]) -> Floats:
        return self.scorer([document.text for document in documents], self.encoder.vectors(documents))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        scorer, linker, head = self.scorer, self.scorer.linker, self.scorer.head
        parts: dict[str, dict[str, Any]] = {
            "nodes": {"centre": scorer.centre, "idf": linker.words.idf},
            "neighbours": vars(linker.neighbours) if linker.neighbours else {},
            "layers": scorer.layers.state_dict(),
            **{f"settled{depth}": states._asdict() for depth, states in enumerate(scorer.settled)},
        }
        if isinstance(head, Ridge):
            head.save(folder)
        else:
            parts["head"] = head.state_dict()
        write_json(folder / "word_nodes.json", linker.words.words)
        write_arrays(folder / "graph.safetensors", {f"{p}/{name}": a for p in parts for name, a in parts[p].items()})


def load(folder: Path, spec: Spec, labels: Labels) -> GraphModel:
    parts: dict[str, dict[str, Any]] = {"layers": {}}
    for path, tensor in load_file(folder / "graph.safetensors").items():
        part, name = path.split("/")
        parts.setdefault(part, {})[name] = tensor
    centre = parts["nodes"]["centre"]
    words = WordNodes(read_json(folder / "word_nodes.json"), parts["nodes"]["idf"].numpy())
    linker = Linker(spec.edge_kinds, words, Neighbours(**parts["neighbours"]) if "neighbours" in parts else None)
    settled = [States(**parts[part]) for part in sorted(parts) if part.startswith("settled")]
    head: FusionHead | Ridge
    with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's random numbers
        _fill(layers := graph_layers(spec, settled[0].words.shape[1]), parts["layers"])
        if spec.head == "ridge":
            head = Ridge.load(folder)
        else:
            _fill(head := fusion_head(spec, (len(centre), layers.width), labels), parts["head"])
    return GraphModel(neural.load(folder, encoder_spec(spec), labels), Scorer(centre, linker, layers, settled, head))


def _fill(module: nn.Module, weights: dict[str, Tensor]) -> None:
    module.requires_grad_(False).eval().load_state_dict(weights)
