"""Running an encoder over documents of any length, without gradients and in flat memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wholedoc.nn.batch import Batch, filled, in_sections, shaped
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segments
from wholedoc.training.runtime import Runtime


def read(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Sequence[Tensor]:
    """Each document's [segments, width], as `encoder.read` gives them, or [options, segments, width] for a choice."""
    return shaped(read_end_to_end(encoder, documents, runtime), documents)


@torch.no_grad()
def read_end_to_end(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Tensor:
    sections = [section for document in documents for section in in_sections(document)]
    batches = filled([len(section.ids) for section in sections], runtime.batch_tokens)
    return torch.cat([read_at_once(encoder, sections[rows], runtime) for rows in batches])


def read_at_once(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Tensor:
    with runtime.autocast():
        return encoder.read(Batch.of(documents, runtime.packing))
