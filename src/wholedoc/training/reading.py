"""Running an encoder over documents of any length, without gradients and in flat memory."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch import Tensor

from wholedoc.core.arrays import filled
from wholedoc.core.document import Document
from wholedoc.nn.batch import Batch, shaped
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segmenter, Segments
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


def read_at_once(
    encoder: Encoder, documents: Sequence[Segments], runtime: Runtime, recomputing: bool = False
) -> Tensor:
    with runtime.autocast():
        return encoder.read(Batch.of(documents, replace(runtime.packing, recomputing=recomputing)))


def segmented(
    segmenter: Segmenter, documents: Sequence[Document], runtime: Runtime
) -> Iterator[tuple[slice, list[Segments]]]:
    """Some at a time. While a GPU reads those, a thread cuts up the next. A CPU has no core to spare for it."""
    parts = [*filled([max(document.size, 1) for document in documents], runtime.batch_characters)]
    if runtime.device.type == "cpu" or len(parts) < 2:
        yield from ((part, segmenter(documents[part])) for part in parts)
        return
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(segmenter, documents[parts[0]])
        for part, following in zip(parts, [*parts[1:], slice(0)], strict=True):
            segments, job = job.result(), thread.submit(segmenter, documents[following])
            yield part, segments
