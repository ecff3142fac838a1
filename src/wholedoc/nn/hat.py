"""The hierarchical attention transformer (Chalkidis et al. 2022, arXiv:2210.05529)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import torch
from torch import Tensor, nn

from wholedoc.nn.batch import Batch
from wholedoc.nn.block import Block
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import masked_mean


@dataclass(frozen=True)
class HatConfig:
    layout: str  # such as "S|SD|D"
    vocabulary: int
    width: int
    heads: int
    hidden: int
    token_positions: int
    segment_positions: int
    eps: float = 1e-12
    activation: str = "gelu"
    gated: Sequence[int] = ()  # the blocks that start as the identity
    pretrained_as_hat: bool = False

    @property
    def kinds(self) -> str:
        """S or D for each block, in order."""
        return self.layout.replace("|", "")


class Embeddings(nn.Module):
    """There is one token type, so its vector is folded into the positions'."""

    def __init__(self, config: HatConfig) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocabulary, config.width)
        self.positions = nn.Embedding(config.token_positions, config.width)
        self.norm = nn.LayerNorm(config.width, config.eps)

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.norm(self.words(ids) + self.positions(positions))


class HatEncoder(nn.Module):
    """S blocks attend within each segment. D blocks attend across the segments' vectors, and write to slot 0.

    In the paper a segment's vector is its slot 0. An encoder that was not pretrained as a HAT keeps its
    meaning in the mean of the tokens, so there the vector is that mean plus what the D blocks have changed.
    """

    def __init__(self, config: HatConfig) -> None:
        super().__init__()
        self.config, self.width = config, config.width
        self.embeddings = Embeddings(config)
        self.segment_positions = nn.Embedding(config.segment_positions, config.width)
        self.blocks = nn.ModuleList(
            Block(
                config.width,
                config.heads,
                config.hidden,
                config.eps,
                config.activation,
                index in config.gated,
            )
            for index in range(len(config.kinds))
        )
        # Blocks from here on never see a token, so they can be trained on cached segment vectors.
        self.first_closing = len(config.kinds.rstrip("D"))

    def forward(self, batch: Batch) -> Tensor:
        """[segments, width]"""
        return self.relate(self.read(batch), batch.sections)

    def read(self, batch: Batch) -> Tensor:
        """The segments' vectors after the last S block: nearly all of the arithmetic."""
        return self._vectors(*self._states(batch), batch.segments)

    def tokens(self, batch: Batch) -> Tensor:
        """[tokens, width]: their contextual states."""
        return self._states(batch)[0]

    def relate(self, vectors: Tensor, sections: Groups) -> Tensor:
        """The closing D blocks."""
        return sections.map(partial(self._across, list(range(self.first_closing, len(self.blocks)))), vectors)

    def _states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The tokens after the last S block, and what the D blocks have added to each segment."""
        tokens = self.embeddings(batch.ids, batch.positions)  # [tokens, width]
        context = tokens.new_zeros(())
        for kind, run in groupby(range(self.first_closing), key=self.config.kinds.__getitem__):
            if kind == "S":
                tokens = batch.segments.map(partial(self._within, list(run)), tokens)
            else:
                vectors = self._vectors(tokens, context, batch.segments)
                change = batch.sections.map(partial(self._across, list(run)), vectors) - vectors
                tokens, context = tokens.index_add(0, batch.segments.starts, change), context + change
        return tokens, context

    def _vectors(self, tokens: Tensor, context: Tensor, segments: Groups) -> Tensor:
        if self.config.pretrained_as_hat:
            return tokens[segments.starts]
        return segments.reduce(masked_mean, tokens) + context

    def _within(self, run: list[int], tokens: Tensor, mask: Tensor) -> Tensor:
        for index in run:
            tokens = self.blocks[index](tokens, mask)
        return tokens

    def _across(self, run: list[int], vectors: Tensor, mask: Tensor) -> Tensor:
        # Segments past the end of the table share its last row.
        places = torch.arange(mask.shape[1], device=mask.device).clamp(max=self.config.segment_positions - 1)
        for index in run:
            vectors = self.blocks[index](vectors, mask, self.segment_positions(places))
        return vectors
