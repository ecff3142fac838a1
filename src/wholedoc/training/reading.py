"""Running an encoder over documents of any length, without gradients and in flat memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wholedoc.core.arrays import filled
from wholedoc.nn.batch import Batch, shaped
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segments
from wholedoc.training.cores import shared_among_cores
from wholedoc.training.runtime import Runtime


def read(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Sequence[Tensor]:
    """Each document's [segments, width], as `encoder.read` gives them, or [options, segments, width] for a choice."""
    return shaped(read_end_to_end(encoder, documents, runtime), documents)


def read_end_to_end(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Tensor:
    sections = [section for document in documents for section in document.in_sections()]
    tokens = [len(section.ids) for section in sections]

    @torch.no_grad()
    def in_batches(share: slice) -> Tensor:
        batches = filled(tokens[share], runtime.batch_tokens)
        return torch.cat([read_at_once(encoder, sections[share][rows], runtime) for rows in batches])

    if runtime.device.type != "cpu" or encoder.training:  # threads would draw its dropout in no fixed order
        return runtime.retrying(lambda: in_batches(slice(None)))
    return torch.cat(runtime.retrying(lambda: shared_among_cores(in_batches, tokens)))


def read_at_once(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Tensor:
    with runtime.autocast():
        return encoder.read(Batch.of(documents, runtime.packing))
