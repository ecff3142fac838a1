"""Running an encoder over documents of any length, without gradients and in flat memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wholedoc.nn.batch import Batch, filled, in_sections
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segments
from wholedoc.training.runtime import Runtime


@torch.no_grad()
def read(encoder: Encoder, documents: Sequence[Segments], runtime: Runtime) -> Sequence[Tensor]:
    """Each document's [segments, width], as `encoder.read` gives them."""
    sections = [section for document in documents for section in in_sections(document)]
    with runtime.autocast():
        vectors = [
            encoder.read(Batch.of(sections[rows], runtime.packing))
            for rows in filled([len(section.ids) for section in sections], runtime.batch_tokens)
        ]
    return torch.cat(vectors).split([len(document) for document in documents])
