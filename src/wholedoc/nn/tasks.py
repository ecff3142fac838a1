"""Networks that answer another question than what a document is: of each segment, of a pair, or among options."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from wholedoc.core.arrays import ABSENT
from wholedoc.core.document import MAX_OPTIONS
from wholedoc.nn.groups import Packing
from wholedoc.nn.network import Network
from wholedoc.nn.pooling import Head


class SegmentNetwork(Network):
    def forward(self, documents: Sequence[Tensor], packing: Packing, head: Head | None = None) -> Tensor:
        """[all the documents' segments, labels]. A segment hears of the others through the encoder alone."""
        alone = self.standardiser(self.related(documents, packing))[:, None]
        return self.pooler(alone, torch.ones_like(alone[..., 0], dtype=torch.bool), head or self.fixed_head())


class ChoiceNetwork(Network):
    """A document is [options, segments, width]: a pass for each option, which comes last and gets one logit."""

    def forward(self, documents: Sequence[Tensor], packing: Packing, head: Head | None = None) -> Tensor:
        """[documents, MAX_OPTIONS]"""
        logits = super().forward(_passes(documents), packing, head)[:, 0].split([*map(len, documents)])
        padded = pad_sequence([*logits], batch_first=True, padding_value=ABSENT)
        return F.pad(padded, (0, MAX_OPTIONS - padded.shape[1]), value=ABSENT)

    def standardise(self, documents: Sequence[Tensor], packing: Packing) -> None:
        super().standardise(_passes(documents), packing)


def _passes(documents: Sequence[Tensor]) -> list[Tensor]:
    return [vectors for document in documents for vectors in document]


class MaskedLmHead(nn.Module):
    """BERT's: dense, GELU, LayerNorm, and a decoder that is the table of word vectors."""

    def __init__(self, width: int, words: nn.Embedding, eps: float) -> None:
        super().__init__()
        self.dense = nn.Linear(width, words.embedding_dim)
        self.layer_norm = nn.LayerNorm(words.embedding_dim, eps)
        self.bias = nn.Parameter(torch.zeros(words.num_embeddings))
        nn.init.zeros_(self.dense.bias)

    def forward(self, states: Tensor, words: nn.Embedding) -> Tensor:
        return F.linear(self.layer_norm(F.gelu(self.dense(states))), words.weight, self.bias)
