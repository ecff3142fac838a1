"""Writing a model's networks as ONNX, by running the same code that torch runs."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.errors import InputError
from wholedoc.core.folder import write_arrays, write_json
from wholedoc.models import EXPORTED
from wholedoc.models.exported.heads import Head, head_of
from wholedoc.models.exported.model import ENCODER, HEAD, TABLES, Together, mask_of
from wholedoc.models.exported.rounding import round_to_int8
from wholedoc.models.graph.model import GraphModel
from wholedoc.models.hybrid.model import HybridModel
from wholedoc.models.neural.model import NeuralModel
from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.groups import Groups, Packing
from wholedoc.nn.network import Network

_OPSET = 17
_MOST_WEIGHTS = 500_000_000  # an ONNX file holds 2 GB
_CPU = Packing(torch.device("cpu"))


@torch.no_grad()
def write_exported(model: NeuralModel | HybridModel | GraphModel, folder: Path, int8: bool) -> None:
    """The model must be on the CPU, and is of no use for training afterwards."""
    neural = model if isinstance(model, NeuralModel) else model.encoder
    network, head = neural.network.eval().requires_grad_(False), head_of(model)
    if (weights := sum(parameter.numel() for parameter in network.parameters())) > _MOST_WEIGHTS:
        raise InputError(f"The network has {weights:,} weights, and an ONNX file holds {_MOST_WEIGHTS:,}.")
    _write_encoder(network, together := _together(network), folder / ENCODER)
    if int8:
        round_to_int8(folder / ENCODER)
    _write_head(network, head, folder / HEAD)
    segmenter = {field.name: getattr(neural.reader, field.name) for field in fields(neural.reader)[1:]}
    contents = f"{model.contents}. Its networks are ONNX graphs, in {'int8' if int8 else 'fp32'}"
    saved: dict[str, Any] = {"segmenter": segmenter, "together": together, "contents": contents}
    arrays = dict(head.tables)
    if head.tfidf:
        saved["ngrams"], arrays = head.tfidf.words, arrays | head.tfidf.arrays
    if head.nodes:
        saved["words"], arrays["word_idf"] = head.nodes.words, head.nodes.idf
    write_json(folder / EXPORTED, saved)
    write_arrays(folder / TABLES, arrays)
    (folder / "tokenizer.json").write_text(neural.reader.tokenizer.to_str(), encoding="utf-8")
    if neural.label_graph:
        neural.label_graph.save(folder)


def _together(network: Network) -> Together:
    if not isinstance(source := network.source, TransformerEncoder):
        return "segment"
    inner = (index for index in range(source.config.first_closing) if source.config.kinds[index] == "D")
    return source.config.window or ("section" if any(map(source.works, inner)) else "segment")


def _write_encoder(network: Network, together: Together, path: Path) -> None:
    def read(ids: Tensor, segments: Tensor, sections: Tensor) -> Tensor:
        of_tokens, positions = _OneBucket.masked(segments), segments.nonzero()[:, 1]
        windows = _OneBucket.masked((ids >= 0)[None]) if isinstance(together, int) else of_tokens
        return network.encoder.read(Batch(ids, positions, of_tokens, _OneBucket.masked(sections), _CPU, windows))

    masks = {"segments": mask_of(np.array([4, 2, 3, 4, 2])), "sections": mask_of(np.array([3, 2]))}
    _trace(read, network, {"ids": np.zeros(masks["segments"].sum(), np.int64), **masks}, path)


def _write_head(network: Network, head: Head, path: Path) -> None:
    def scores(vectors: Tensor, documents: Tensor, sections: Tensor, **products: Tensor) -> Tensor:
        related = network.encoder.relate(vectors, _OneBucket.masked(sections))
        return head.scores(vectors, related, _OneBucket.masked(documents), **products)

    mask, vectors = mask_of(np.array([4, 2, 3])), np.ones((9, network.encoder.width), np.float32)
    products = {key.split("/")[0]: np.ones((3, table.shape[1]), np.float32) for key, table in head.tables.items()}
    _trace(scores, network, {"vectors": vectors, "documents": mask, "sections": mask.copy(), **products}, path)


def _trace(function: Callable[..., Tensor], weights: nn.Module, examples: Mapping[str, Any], path: Path) -> None:
    """Every axis of a mask is free, and the first of any other input."""

    class Traced(nn.Module):
        def forward(self, *inputs: Tensor) -> Tensor:
            return function(**dict(zip(examples, inputs, strict=True)))

    (traced := Traced()).add_module("network", weights)
    axes = {name: [0, 1] if array.dtype == bool else [0] for name, array in examples.items()} | {"output": [0]}
    free = {name: {axis: f"{name}_{axis}" for axis in own} for name, own in axes.items()}
    names: dict[str, Any] = {"input_names": [*examples], "output_names": ["output"], "dynamic_axes": free}
    # The tracer takes a second where torch.export takes a minute. It may fix a size unasked, which the check finds.
    with warnings.catch_warnings(action="ignore"):
        inputs = tuple(map(torch.from_numpy, examples.values()))
        torch.onnx.export(traced.eval(), inputs, path, opset_version=_OPSET, dynamo=False, **names)


class _OneBucket(Groups):
    """Groups whose sizes are not known until the graph runs."""

    @classmethod
    def masked(cls, mask: Tensor) -> Self:
        lengths, real, order = mask.long().sum(1), mask.flatten(), torch.arange(mask.shape[0])
        indices = real.long().cumsum(0) - 1, real.nonzero()[:, 0], order, order
        return cls(np.zeros(0, int), lengths.cumsum(0) - lengths, [mask], *indices)

    def buckets_of(self, slots: Tensor) -> list[Tensor]:
        return [slots.reshape(*self.masks[0].shape, *slots.shape[1:])]

    def by_bucket(self, vectors: Tensor) -> Sequence[Tensor]:
        return [vectors]

    def in_order(self, buckets: Iterable[Tensor]) -> Tensor:
        return next(iter(buckets))
