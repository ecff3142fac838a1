"""Encoders that learn from frozen word vectors: a CNN (Kim 2014), or a BiLSTM as in MAGNET."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import last, masked_max

_WORD_DROPOUT = 0.1


class WordTable(nn.Module):
    """A vector for each token, whatever its context."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self.words = nn.Embedding.from_pretrained(vectors)

    def tokens(self, batch: Batch) -> Tensor:
        return self.words(batch.ids)


class Convolution(nn.Module):
    """Filters five tokens wide, and the maximum of each."""

    def __init__(self, width: int, filters: int) -> None:
        super().__init__()
        self.width = filters
        self.filters = nn.Linear(5 * width, filters)  # as one matrix product, which needs no kernel for each shape

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        padded = F.pad(words * mask[..., None], (0, 0, 2, 2))
        runs = torch.cat([padded[:, n : n - 4 or None] for n in range(5)], dim=2)  # [segments, tokens, 5 * width]
        return masked_max(self.filters(runs), mask).relu()


class BiLstm(nn.Module):
    """Gives each direction's `final` state, or else the maximum of its states."""

    def __init__(self, width: int, units: int, final: bool) -> None:
        super().__init__()
        self.width = 2 * units
        self.pool = last if final else masked_max
        self.directions = nn.ModuleList(nn.LSTM(width, units, batch_first=True) for _ in range(2))
        for name, bias in self.named_parameters():
            if "bias_hh" in name and final:
                # Each cell starts as a running mean over 2 to 128 tokens, or a segment's far end would never be
                # heard (Tallec and Ollivier 2018). The gates are in the order input, forget.
                forget = torch.empty(units).uniform_(1, 127).log()
                bias.data[: 2 * units] = torch.cat([-forget, forget])

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        # Each segment is reversed within its own length, so that padding comes last in both directions.
        steps = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)).clamp(min=0)
        backwards = words[torch.arange(words.shape[0], device=mask.device)[:, None], steps]
        states = [lstm(x)[0] for lstm, x in zip(self.directions, (words, backwards), strict=True)]
        return torch.cat([self.pool(direction, mask) for direction in states], dim=-1)


class WordEncoder(nn.Module):
    """Makes each segment's vector from its tokens' vectors. Their `source` stays frozen."""

    def __init__(self, source: WordTable | TransformerEncoder, layer: Convolution | BiLstm) -> None:
        super().__init__()
        self.source, self.layer, self.width = source, layer, layer.width

    @torch.no_grad()
    def words(self, batch: Batch) -> Tensor:
        return self.source.tokens(batch)

    def read(self, batch: Batch) -> Tensor:
        """[segments, width]"""
        words = _normalised(self.words(batch))
        if isinstance(self.source, TransformerEncoder):
            # A transformer's last layer blurs each word into its sentence, so the word itself is added back.
            plain = _normalised(self.source.words(batch.ids).detach())  # narrower in ALBERT and ELECTRA
            words = _normalised(words + F.pad(plain, (0, words.shape[1] - plain.shape[1])))
            if self.training:  # a dropped word still shows in its neighbours' states, so no lone cue is lost
                words = words * (torch.rand(len(words), 1, device=words.device) > _WORD_DROPOUT)
        # The layer is small, and half-precision recurrence is neither safe nor on every CPU.
        with torch.autocast(words.device.type, enabled=False):
            return batch.segments.reduce(self.layer, words)

    def relate(self, vectors: Tensor, sections: Groups) -> Tensor:
        return vectors


def _normalised(words: Tensor) -> Tensor:
    return F.layer_norm(words.float(), [int(words.shape[1])])
