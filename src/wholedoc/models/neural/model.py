"""A segmenter and a network: scoring with them, and their files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Floats, filled
from wholedoc.core.document import Document
from wholedoc.core.folder import write_arrays, write_json
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.progress import progress
from wholedoc.core.spec import Dtype
from wholedoc.core.team import current_team
from wholedoc.nn.encoder import TransformerEncoder, sharing_weights
from wholedoc.nn.network import Encoder, Network
from wholedoc.text.segments import Segmenter
from wholedoc.training.frozen import frozen
from wholedoc.training.reading import read, read_end_to_end, segmented
from wholedoc.training.runtime import Runtime

_TRIAL_DOCUMENTS = 8
_MOST_BLUR = 0.15  # of the differences between segments. MiniLM has 0.05, and RoBERTa 0.1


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

    def fit_to_learn_from(self, documents: Sequence[Document]) -> Self:
        """Out of int8, if that would blur these documents' vectors: a head that learned on them would suit no other."""
        if self.runtime.dtype != "int8":
            return self
        finer, step = self.in_format(self.runtime.formats[1]), max(len(documents) // _TRIAL_DOCUMENTS, 1)
        sample = self.reader([Document(document.text[:1000]) for document in documents[::step]])
        rounded, exact = (read_end_to_end(model.frozen(), sample, model.runtime) for model in (self, finer))
        if (rounded - exact).norm() <= _MOST_BLUR * (exact - exact.mean(0)).norm():
            return self
        return replace(finer, runtime=replace(finer.runtime, formats=self.runtime.formats[1:]))

    def scores(self, documents: Sequence[Document]) -> Floats:
        return self.read_with(lambda _, vectors: self._network(vectors, self.runtime.packing), documents).numpy()

    def vectors(self, documents: Sequence[Document]) -> Tensor:
        return self.read_with(lambda _, vectors: self.pooled(vectors), documents)

    def segment_vectors(self, documents: Sequence[Document], per_part: bool) -> Tensor:
        """[all their segments, width]"""
        reader = replace(self.reader, per_part=per_part)
        return self.read_with(
            lambda _, vectors: self._network.related(vectors, self.runtime.packing), documents, reader
        )

    @torch.no_grad()
    def pooled(self, documents: Sequence[Tensor]) -> Tensor:
        """From each document's segment vectors, one of its own."""
        parts = filled([len(vectors) for vectors in documents], self.runtime.batch_tokens)
        return torch.cat([self.network.pooled(documents[part], self.runtime.packing).cpu() for part in parts])

    @torch.no_grad()
    def read_with(
        self,
        finish: Callable[[Sequence[Document], Sequence[Tensor]], Tensor],
        documents: Sequence[Document],
        reader: Segmenter | None = None,
    ) -> Tensor:
        """`finish` is given some of the documents at a time, with their segments' vectors."""
        current_team().check_same("documents", documents)
        lengths = np.array([max(document.size, 1) for document in documents])

        def in_batches(share: slice) -> Iterator[Tensor]:
            own, done = documents[share], np.cumsum(lengths[share]) / lengths[share].sum()
            for rows, segments in segmented(reader or self.reader, own, self.runtime):
                yield finish(own[rows], read(self._network.encoder, segments, self.runtime))
                advance(done[rows][-1])

        def results(share: slice) -> Floats:
            return torch.cat(self.runtime.retrying(lambda: [*in_batches(share)])).cpu().numpy()

        with progress("Reading") as advance:
            return torch.from_numpy(np.concatenate(current_team().shared(results, lengths.tolist())))

    def save(self, folder: Path) -> None:
        if isinstance(source := self.network.source, TransformerEncoder):
            write_json(folder / "encoder.json", asdict(source.config))
        (folder / "tokenizer.json").write_text(self.reader.tokenizer.to_str(), encoding="utf-8")
        write_arrays(folder / "model.safetensors", {k: v.cpu() for k, v in self.network.state_dict().items()})
        if self.label_graph:
            self.label_graph.save(folder)
