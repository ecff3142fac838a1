"""Any family with an encoder, in one form: a graph that reads segments, tables of words, and a graph that scores."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors.numpy import load_file
from scipy import sparse
from tokenizers import Tokenizer

from wholedoc.core.arrays import ABSENT, Bools, Floats, Ints, filled, runs
from wholedoc.core.document import MAX_OPTIONS, Document
from wholedoc.core.errors import InputError
from wholedoc.core.folder import read_json
from wholedoc.core.label_graph import LABEL_GRAPH, LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.progress import progress
from wholedoc.core.spec import Spec, Task
from wholedoc.models import EXPORTED
from wholedoc.text.ngrams import Tfidf
from wholedoc.text.segments import Segmenter, Segments, section_lengths, window_sizes
from wholedoc.text.word_graph import WordNodes, pruned

Together = Literal["segment", "section"] | int  # what the encoder must see at once. A number is a window's tokens

ENCODER, HEAD, TABLES = "encoder.onnx", "head.onnx", "tables.safetensors"

_CHARACTERS_AT_ONCE = 400_000
_TOKENS_AT_ONCE = 1536  # about what stays in cache
_ROWS_AT_ONCE = 1024


class Graph:
    def __init__(self, path: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would report its use to its makers
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors only
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads would hold up the next
        self._path, self._session = path, onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self._path,)

    def __call__(self, **inputs: Any) -> Floats:
        """A graph has only the inputs that it has a use for."""
        return self._session.run(None, {name: inputs[name] for name in self._inputs})[0]


@dataclass(frozen=True)
class Tables:
    """A graph takes no sparse matrix. Its products with one are made here, and are its inputs."""

    matrices: dict[str, Floats]  # each under "input/kind of features"
    tfidf: Tfidf | None
    nodes: WordNodes | None

    def __call__(self, texts: Sequence[str]) -> dict[str, Floats]:
        features: dict[str, sparse.csr_array] = {"ngrams": self.tfidf(texts)} if self.tfidf else {}
        if self.nodes:
            features["words"] = self.nodes.edges(self.nodes.sequences(texts))
            features["pruned"] = pruned(features["words"])
        places = ((key.split("/"), matrix) for key, matrix in self.matrices.items())
        return {name: (features[kind] @ matrix).astype(np.float32) for (name, kind), matrix in places}


@dataclass(frozen=True)
class ExportedModel:
    reader: Segmenter
    together: Together
    encoder: Graph
    tables: Tables
    head: Graph
    task: Task
    contents: str
    files: list[Path]
    label_graph: LabelGraph | None

    def scores(self, documents: Sequence[Document]) -> Floats:
        scores, sizes = [], np.array([max(document.size, 1) for document in documents])
        with progress("Reading") as advance:
            for rows in filled(sizes, _CHARACTERS_AT_ONCE):
                segments = self.reader(documents[rows])
                scores.append(self._scores(documents[rows], segments, self._read(segments)))
                advance(sizes[: rows.stop].sum() / sizes.sum())
        return np.concatenate(scores)

    def _read(self, documents: list[Segments]) -> Floats:
        """[all their segments, width]"""
        everything, sections = Segments.joined(documents), [one for each in documents for one in each.in_sections()]
        lengths, budget = everything.lengths, _TOKENS_AT_ONCE
        if isinstance(self.together, int):
            counts, budget = np.concatenate([window_sizes(one.lengths, self.together) for one in sections]), 0
        else:
            counts = np.array([*map(len, sections)]) if self.together == "section" else np.ones(len(lengths), int)
        places, vectors = [], []
        for some in _alike(np.maximum.reduceat(lengths, np.cumsum(counts) - counts), counts, budget):
            places.append(rows := runs(counts, some))
            ids = everything.ids[runs(lengths, rows)].astype(np.int64)
            vectors.append(self.encoder(ids=ids, segments=mask_of(lengths[rows]), sections=mask_of(counts[some])))
        return _in_order(vectors, places)

    def _scores(self, documents: Sequence[Document], segments: list[Segments], vectors: Floats) -> Floats:
        each = np.split(vectors, np.cumsum([*map(len, segments)])[:-1])
        passes = [one for own, document in zip(each, segments, strict=True) for one in _in_places(own, document)]
        counts, vectors = np.array([*map(len, passes)]), np.concatenate(passes)
        products, apart = self.tables([document.text for document in documents]), self.task == "segments"
        places, scores = [], []
        for some in _alike(counts, np.ones_like(counts), _ROWS_AT_ONCE):
            rows, sections = runs(counts, some), np.concatenate([*map(section_lengths, counts[some])])
            masks = {"documents": mask_of(np.ones_like(rows) if apart else counts[some]), "sections": mask_of(sections)}
            scores.append(self.head(vectors=vectors[rows], **masks, **{name: p[some] for name, p in products.items()}))
            places.append(rows if apart else some)
        if self.task != "choice":
            return _in_order(scores, places)
        padded, options = np.full((len(documents), MAX_OPTIONS), ABSENT), [[len(d.options)] for d in documents]
        padded[np.arange(MAX_OPTIONS) < options] = _in_order(scores, places)[:, 0]
        return padded

    def save(self, folder: Path) -> None:
        for path in self.files:
            shutil.copyfile(path, folder / path.name)


def mask_of(lengths: Ints) -> Bools:
    return np.arange(lengths.max()) < lengths[:, None]


def _alike(widths: Ints, heights: Ints, budget: int) -> Iterator[Ints]:
    """Items of like width, about as many as fill the budget. A graph pads each to the widest."""
    order = np.argsort(-widths, kind="stable")
    for band in np.split(order, 1 + np.flatnonzero(np.diff(np.log2(widths[order]).astype(int)))):
        yield from (band[part] for part in filled((widths * heights)[band], budget))


def _in_order(parts: list[Floats], places: list[Ints]) -> Floats:
    return np.concatenate(parts)[np.argsort(np.concatenate(places))]


def _in_places(vectors: Floats, document: Segments) -> Floats:
    """[passes, rows, width]"""
    if document.places is None:
        return vectors[None]
    shape, places, shares = document.sharing()
    means = np.zeros((shape[0] * shape[1], vectors.shape[1]), np.float32)
    np.add.at(means, places, shares[:, None] * vectors)
    return means.reshape(*shape, -1)


def load(folder: Path, spec: Spec, labels: Labels) -> ExportedModel:
    if spec.device not in ("auto", "cpu") or spec.dtype not in ("auto", "fp32"):
        raise InputError(
            "An exported model runs on the CPU, in the format that it has. Leave out --device and --dtype."
        )
    saved, arrays = read_json(folder / EXPORTED), load_file(folder / TABLES)
    tfidf = Tfidf.of_arrays(saved["ngrams"], arrays) if "ngrams" in saved else None
    nodes = WordNodes(saved["words"], arrays["word_idf"]) if "words" in saved else None
    graph = LabelGraph.load(folder, labels.names) if (folder / LABEL_GRAPH).exists() else None
    return ExportedModel(
        Segmenter(Tokenizer.from_file(str(folder / "tokenizer.json")), **saved["segmenter"]),
        saved["together"],
        Graph(folder / ENCODER),
        Tables({key: matrix for key, matrix in arrays.items() if "/" in key}, tfidf, nodes),
        Graph(folder / HEAD),
        spec.task,
        saved["contents"],
        [
            folder.resolve() / n
            for n in (EXPORTED, ENCODER, HEAD, TABLES, "tokenizer.json", *[LABEL_GRAPH] * bool(graph))
        ],
        graph,
    )
