"""A segmenter and a network: scoring with them, and their files."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Floats
from wholedoc.core.document import Document
from wholedoc.core.folder import write_arrays, write_json
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.progress import progress
from wholedoc.core.spec import Dtype
from wholedoc.nn.batch import filled
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.network import Encoder, Network
from wholedoc.text.segments import Segmenter
from wholedoc.training.frozen import frozen, sharing_weights
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime


@dataclass(frozen=True)
class NeuralModel:
    reader: Segmenter
    network: Network
    runtime: Runtime
    label_graph: LabelGraph | None = None

    contents = (
        "the network's weights, and the vocabulary of the pretrained encoder or word vectors, whose licence applies. "
        "From a file of word vectors it keeps the commonest words, and the rarer ones that the training text has"
    )

    def __getstate__(self) -> dict[str, Any]:
        # Packed weights suit one CPU, and cannot be pickled.
        return {name: value for name, value in vars(self).items() if name != "_network"}

    @cached_property
    def _network(self) -> Network:
        """For prediction, once training is over."""
        network = sharing_weights(self.network)
        network.encoder = self.frozen()
        return network.eval()

    def frozen(self) -> Encoder:
        """The encoder as it is now, in its fastest form."""
        return frozen(self.network.encoder, self.reader, self.runtime)

    @property
    def formats(self) -> Sequence[Dtype]:
        return self.runtime.formats

    def in_format(self, dtype: Dtype) -> Self:
        return replace(self, runtime=replace(self.runtime, dtype=dtype))

    def scores(self, documents: Sequence[Document]) -> Floats:
        return self._read(documents, partial(self._network, packing=self.runtime.packing)).numpy()

    def vectors(self, documents: Sequence[Document]) -> Tensor:
        return self._read(documents, self.pooled)

    def segment_vectors(self, documents: Sequence[Document]) -> Tensor:
        """[all their segments, width]"""
        return self._read(documents, partial(self._network.related, packing=self.runtime.packing))

    @torch.no_grad()
    def pooled(self, documents: Sequence[Tensor]) -> Tensor:
        """From each document's segment vectors, one of its own."""
        parts = filled([len(vectors) for vectors in documents], self.runtime.batch_tokens)
        return torch.cat([self.network.pooled(documents[part], self.runtime.packing).cpu() for part in parts])

    @torch.no_grad()
    def _read(self, documents: Sequence[Document], finish: Callable[[Sequence[Tensor]], Tensor]) -> Tensor:
        lengths = np.array([max(document.size, 1) for document in documents])
        done = np.cumsum(lengths) / lengths.sum()
        results = []
        with progress("Reading") as advance:
            for rows in filled(lengths, self.runtime.batch_characters):
                results.append(finish(read(self._network.encoder, self.reader(documents[rows]), self.runtime)))
                advance(done[rows][-1])
        return torch.cat(results).cpu()

    def save(self, folder: Path) -> None:
        if isinstance(source := self.network.source, TransformerEncoder):
            write_json(folder / "encoder.json", asdict(source.config))
        (folder / "tokenizer.json").write_text(self.reader.tokenizer.to_str(), encoding="utf-8")
        write_arrays(folder / "model.safetensors", {k: v.cpu() for k, v in self.network.state_dict().items()})
        if self.label_graph:
            self.label_graph.save(folder)
