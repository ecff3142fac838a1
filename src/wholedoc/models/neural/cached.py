"""A frozen encoder's outputs, from the disk cache where they are there."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.cache import Cache
from wholedoc.core.digests import digest
from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.words import WordEncoder
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.frozen import frozen
from wholedoc.training.runtime import Runtime

_VERSION = 2  # raise it when the same settings and weights come to give other vectors


def fingerprint(encoder: TransformerEncoder, runtime: Runtime, segmenter: Segmenter | None = None) -> str:
    """Everything besides the input that decides what `encoder.read` gives."""
    closing = tuple(f"blocks.{index}." for index in range(encoder.config.first_closing, len(encoder.blocks)))
    reading = (tensor for name, tensor in encoder.state_dict().items() if not name.startswith(closing))
    weights = [digest(tensor.cpu().numpy().tobytes()) for tensor in reading]
    cutting = segmenter and (
        segmenter.tokenizer.to_str(),
        segmenter.cut,
        segmenter.length,
        segmenter.stride,
        segmenter.per_part,
    )
    return digest(_VERSION, encoder.config, weights, runtime.dtype, str(runtime.floats), cutting)


class VectorCache:
    """An fp16 [rows, width] matrix for each input of one encoder."""

    def __init__(self, fingerprint: str, width: int) -> None:
        self.cache, self.fingerprint, self.width = Cache(), fingerprint, width

    def get(self, inputs: Sequence[object]) -> dict[int, Tensor]:
        """Those that are there, by their place in `inputs`."""
        found = self.cache.get([digest(self.fingerprint, item) for item in inputs])
        return {
            place: torch.frombuffer(bytearray(content), dtype=torch.float16).view(-1, self.width)
            for place, content in enumerate(found)
            if content
        }

    def put(self, inputs: Sequence[object], matrices: Sequence[Tensor]) -> None:
        pairs = zip(inputs, matrices, strict=True)
        self.cache.put({digest(self.fingerprint, item): matrix.numpy().tobytes() for item, matrix in pairs})


class CachingWordEncoder(WordEncoder):
    """For training on contextual states: the transformer reads a segment once, and not once in each epoch."""

    def __init__(
        self, transformer: TransformerEncoder, plain: WordEncoder, segmenter: Segmenter, runtime: Runtime
    ) -> None:
        super().__init__(frozen(transformer, segmenter, runtime), plain.layer)
        self.states = VectorCache(fingerprint(transformer, runtime, segmenter), transformer.width)
        self.packing = runtime.packing

    def words(self, batch: Batch) -> Tensor:
        segments = np.split(batch.ids.cpu().numpy(), batch.segments.starts[1:].tolist())
        states = self.states.get([ids.tobytes() for ids in segments])
        if missing := {place: ids for place, ids in enumerate(segments) if place not in states}:
            lengths = [len(ids) for ids in missing.values()]
            unread = Segments(np.concatenate([*missing.values()]), np.array(lengths), np.zeros((len(lengths), 2), int))
            fresh = super().words(Batch.of([unread], self.packing)).half().cpu().split(lengths)
            self.states.put([ids.tobytes() for ids in missing.values()], fresh)
            states |= zip(missing, fresh, strict=True)
        return torch.cat([states[place].float() for place in range(len(segments))]).to(self.packing.device)
