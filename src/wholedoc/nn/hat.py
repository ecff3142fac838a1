"""The hierarchical attention transformer (Chalkidis et al. 2022, arXiv:2210.05529)."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from wholedoc.nn.attention import Runs
from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import first, masked_mean

_FLASH_HEAD_WIDTHS = range(8, 129, 8)


class Embeddings(nn.Module):
    """There is one token type, so its vector is folded into the positions'."""

    def __init__(self, config: HatConfig) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocabulary, config.width)
        self.positions = nn.Embedding(config.token_positions, config.width)
        self.norm = nn.LayerNorm(config.width, config.eps)

    def forward(self, ids: Tensor, segments: Groups) -> Iterator[Tensor]:
        """Each bucket's [segments, length, width], made when it is asked for, so that it stays in cache."""
        if self.words.weight.requires_grad and torch.is_grad_enabled():  # a look-up's gradient is a whole table
            buckets = iter(segments.buckets_of(self.words(ids[segments.rows_of_slots])))
        else:
            buckets = map(self.words, segments.padded(ids))
        steps = torch.arange(segments.masks[0].shape[1], device=ids.device)
        positions = self.positions(steps.clamp(max=self.positions.num_embeddings - 1))  # padding may run past them
        return (self.norm(words + positions[: words.shape[1]]) for words in buckets)

    def end_to_end(self, batch: Batch) -> Tensor:
        return self.norm(self.words(batch.ids) + self.positions(batch.positions))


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
        return batch.segments.unpadded(self._states(batch)[0])

    @property
    def words(self) -> nn.Embedding:
        return self.embeddings.words

    def upper(self, layers: int) -> list[nn.Module]:
        starts = [index for index, kind in enumerate(self.config.kinds) if kind == "S"]
        return [self.blocks[starts[-layers] if layers < len(starts) else 0 :]]

    def _states(self, batch: Batch) -> tuple[Iterable[Tensor], Tensor]:
        """The tokens after the last S block, in their buckets, and what the D blocks have added to each segment."""
        if batch.packing.unpadded and self.width // self.config.heads in _FLASH_HEAD_WIDTHS:
            return self._states_without_padding(batch)
        segments = batch.segments
        buckets: Iterable[Tensor] = self.embeddings(batch.ids, segments)
        context = self.words.weight.new_zeros(())
        for kind, run in self._runs():
            if kind == "S":
                buckets = map(partial(self._within, run, batch), buckets, segments.masks, strict=True)
            else:
                vectors = self._vectors(buckets := [*buckets], context, segments)
                change = batch.sections.map(partial(self._across, run), vectors) - vectors
                buckets, context = (
                    map(_with_first_changed, buckets, segments.by_bucket(change), strict=True),
                    context + change,
                )
        return buckets, context

    def _states_without_padding(self, batch: Batch) -> tuple[Iterable[Tensor], Tensor]:
        """The same, with all the tokens in one matrix while the blocks work on them."""
        segments, tokens, context = batch.segments, self.embeddings.end_to_end(batch), self.words.weight.new_zeros(())
        edges = np.concatenate([[0], np.cumsum(segments.lengths)]).astype(np.int32)
        runs = Runs(batch.packing.put(edges), int(segments.lengths.max()))
        for kind, run in self._runs():
            if kind == "S":
                tokens = self._within(run, batch, tokens, runs)
            else:
                vectors = self._vectors(segments.padded(tokens), context, segments)
                change = batch.sections.map(partial(self._across, run), vectors) - vectors
                tokens, context = tokens.index_add(0, segments.starts, change), context + change
        return segments.padded(tokens), context

    def _runs(self) -> list[tuple[str, list[int]]]:
        """Consecutive blocks of one kind, up to the last S."""
        working = filter(self.works, range(self.config.first_closing))
        return [(kind, [*run]) for kind, run in groupby(working, key=self.config.kinds.__getitem__)]

    def _vectors(self, buckets: Iterable[Tensor], context: Tensor, segments: Groups) -> Tensor:
        if self.config.pretrained_as_hat:
            return segments.in_order(map(first, buckets, segments.masks, strict=True))
        return segments.in_order(map(masked_mean, buckets, segments.masks, strict=True)) + context

    def _within(self, run: Sequence[int], batch: Batch, tokens: Tensor, mask: Tensor | Runs) -> Tensor:
        recomputing = batch.packing.recomputing
        for block in (self.blocks[index] for index in run):
            tokens = checkpoint(block, tokens, mask, use_reentrant=False) if recomputing else block(tokens, mask)
        return tokens


def _with_first_changed(tokens: Tensor, change: Tensor) -> Tensor:
    tokens[:, 0] += change
    return tokens
