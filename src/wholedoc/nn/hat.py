"""The hierarchical attention transformer (Chalkidis et al. 2022, arXiv:2210.05529)."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from torch import Tensor, nn

from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import masked_mean


class Embeddings(nn.Module):
    """There is one token type, so its vector is folded into the positions'."""

    def __init__(self, config: HatConfig) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocabulary, config.width)
        self.positions = nn.Embedding(config.token_positions, config.width)
        self.norm = nn.LayerNorm(config.width, config.eps)

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.norm(self.words(ids) + self.positions(positions))


class HatEncoder(TransformerEncoder):
    """S blocks attend within each segment. D blocks attend across the segments' vectors, and write to slot 0.

    In the paper a segment's vector is its slot 0. An encoder that was not pretrained as a HAT keeps its
    meaning in the mean of the tokens, so there the vector is that mean plus what the D blocks have changed.
    """

    def __init__(self, config: HatConfig) -> None:
        super().__init__(config, [*map(config.block, range(len(config.kinds)))])
        self.embeddings = Embeddings(config)

    def read(self, batch: Batch) -> Tensor:
        return self._vectors(*self._states(batch), batch.segments)

    def tokens(self, batch: Batch) -> Tensor:
        return self._states(batch)[0]

    @property
    def words(self) -> nn.Embedding:
        return self.embeddings.words

    def upper(self, layers: int) -> list[nn.Module]:
        starts = [index for index, kind in enumerate(self.config.kinds) if kind == "S"]
        return [self.blocks[starts[-layers] if layers < len(starts) else 0 :]]

    def _states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The tokens after the last S block, and what the D blocks have added to each segment."""
        tokens = self.embeddings(batch.ids, batch.positions)  # [tokens, width]
        context = tokens.new_zeros(())
        for kind, run in groupby(range(self.config.first_closing), key=self.config.kinds.__getitem__):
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

    def _within(self, run: Sequence[int], tokens: Tensor, mask: Tensor) -> Tensor:
        for index in run:
            tokens = self.blocks[index](tokens, mask)
        return tokens
