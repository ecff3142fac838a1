"""An encoder's fastest form, for when no gradient has to pass through it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.document import Document
from wholedoc.nn.block import Block
from wholedoc.nn.encoder import TransformerEncoder, sharing_weights
from wholedoc.nn.hat import HatEncoder
from wholedoc.nn.packed import Int8Block, PackedBlock, Seen
from wholedoc.nn.words import WordEncoder
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.reading import read_at_once
from wholedoc.training.runtime import Runtime, has_onednn

# int8's ranges come from this model-written text and from random tokens, and so from the weights alone. They serve
# as well as a corpus's own text does, and nothing has to be saved or to differ between corpora in the cache.
_SAMPLE = (
    "The court held, on 12 March 1998, that the applicant's rights had not been violated (see Article 6 § 1). "
    "She was not there; he said that he didn't know why, and that it would be done by the end of the year.\n"
    'From: j.doe@example.org\nSubject: Re: "Which driver works?"\n> I tried v2.0 -- no luck!!! Thanks :)\n'
    "Net profit rose 4.5% to $1,200,000 in the third quarter, as oil prices fell. Patients (n = 40) were given "
    "10 mg/kg daily. I love it, but my son thinks it's AWFUL. Der Vertrag endet heute. ¿Dónde está? 合同今天结束。"
)
_RANDOM_LENGTHS = 1, 2, 4, 8, 16, 32, 64, 126, 126, 126, 126, 126


@torch.no_grad()
def frozen[E: TransformerEncoder | WordEncoder](encoder: E, segmenter: Segmenter, runtime: Runtime) -> E:
    """A copy whose blocks' matrices are converted once, and not on every call. It shares the other weights."""
    copy = sharing_weights(encoder)
    copy.eval()
    source = copy.source if isinstance(copy, WordEncoder) else copy
    if not isinstance(source, TransformerEncoder):
        return copy
    plain = {index: block for index, block in enumerate(source.blocks) if isinstance(block, Block)}
    for index, block in plain.items():
        # The closing blocks are trained in fp32, on cached vectors, and so they are run in it.
        floats = runtime.floats if index < source.config.first_closing else torch.float32
        source.blocks[index] = _in_floats(block, floats, runtime.device)
    if runtime.dtype == "int8" and isinstance(source, HatEncoder):
        for index, seen in _inputs_seen(source, segmenter, runtime).items():
            source.blocks[index] = Int8Block(plain[index], seen, runtime.floats)
    return copy


@contextmanager
def frozen_below(encoder: TransformerEncoder, layers: int, segmenter: Segmenter, runtime: Runtime) -> Iterator[None]:
    """While only that many upper layers are trained, the blocks under them take their frozen form."""
    trained = {block for part in encoder.upper(layers) for block in part.modules()}
    lower = {index: block for index, block in enumerate(encoder.blocks) if block not in trained}
    faster = frozen(encoder, segmenter, runtime).blocks if lower else encoder.blocks
    try:
        for index in lower:
            encoder.blocks[index] = faster[index]
        yield
    finally:
        for index, block in lower.items():
            encoder.blocks[index] = block


def _in_floats(block: Block, floats: torch.dtype, device: torch.device) -> Block:
    if device.type == "cpu" and has_onednn(floats):
        return PackedBlock(block, floats)
    for layer in (part for part in block.children() if isinstance(part, nn.Linear)):
        layer.weight, layer.bias = (nn.Parameter(p.to(floats), False) for p in (layer.weight, layer.bias))
    return block


def _inputs_seen(encoder: HatEncoder, segmenter: Segmenter, runtime: Runtime) -> dict[int, dict[str, Seen]]:
    """By each S block's linear layers. The D blocks see too few rows to be worth rounding."""
    buckets: defaultdict[nn.Module, list[Seen]] = defaultdict(list)

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        buckets[layer].append(Seen.of(inputs[0]))

    layers = {
        index: {name: getattr(encoder.blocks[index], name) for name in ("qkv", "mix", "up", "down")}
        for index, kind in enumerate(encoder.config.kinds)
        if kind == "S" and encoder.works(index)
    }
    for layer in (layer for named in layers.values() for layer in named.values()):
        layer.register_forward_pre_hook(note)
    read_at_once(encoder, _sample(segmenter, encoder.config.vocabulary), runtime)
    return {
        index: {name: reduce(Seen.joined, buckets[layer]) for name, layer in named.items()}
        for index, named in layers.items()
    }


def _sample(segmenter: Segmenter, vocabulary: int) -> list[Segments]:
    rng, (opening, closing) = np.random.default_rng(0), segmenter.special_ids
    runs = [[*opening, *rng.integers(vocabulary, size=min(n, segmenter.room)), *closing] for n in _RANDOM_LENGTHS]
    random = Segments(np.concatenate(runs), np.array([*map(len, runs)]), np.zeros((len(runs), 2), int))
    return [*segmenter([Document(_SAMPLE), *map(Document, _SAMPLE.split(". "))]), random]
