"""Any encoder that `transformers` runs, such as Longformer, ModernBERT, MPNet or DeBERTa, as one of ours."""

from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.arrays import Ints, filled
from wholedoc.core.errors import InputError
from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import masked_mean


class AdaptedEncoder(TransformerEncoder):
    """Its layers read each segment alone or, with a `window`, as many consecutive segments as fit in one.

    Either way each segment gets a vector, the mean of its tokens, so every pooler and task works on it.
    """

    def __init__(self, config: HatConfig) -> None:
        transformers = imported_transformers()
        # The S blocks are inside `theirs`, and only keep their places here.
        super().__init__(config, [config.block(n) if k == "D" else nn.Identity() for n, k in enumerate(config.kinds)])
        theirs = transformers.AutoConfig.for_model(**config.adapted or {})
        self.theirs = transformers.AutoModel.from_config(theirs, dtype=torch.float32).eval()

    def train(self, mode: bool = True) -> Self:
        """Without dropout, as in our own blocks."""
        super().train(mode).theirs.eval()
        return self

    def read(self, batch: Batch) -> Tensor:
        return batch.segments.reduce(masked_mean, self.tokens(batch))

    def tokens(self, batch: Batch) -> Tensor:
        lengths, packing = (
            _windows(batch, self.config.window) if self.config.window else batch.segments.lengths,
            batch.packing,
        )
        if self.theirs.config.model_type == "longformer":  # it reads whole attention windows
            packing = replace(packing, multiple=int(np.max(self.theirs.config.attention_window)))
        elif (self.config.window or self.config.token_positions) % packing.multiple:
            packing = replace(packing, multiple=1)  # or padding would run past its positions
        windows = Groups.of(lengths, packing)
        return windows.map(self._within, torch.stack([batch.ids, batch.positions], dim=1))

    @property
    def words(self) -> nn.Embedding:
        return self.theirs.get_input_embeddings()

    def upper(self, layers: int) -> list[nn.Module]:
        stacks = (m for m in self.theirs.modules() if isinstance(m, nn.ModuleList) and len(m) == self.config.depth)
        stack = next(stacks, None)  # ALBERT has none: its layers are all one
        return [self.theirs if stack is None else stack[-layers:], self.blocks]

    def _within(self, tokens: Tensor, mask: Tensor) -> Tensor:
        config, (ids, positions) = self.theirs.config, tokens.unbind(-1)
        padding = config.pad_token_id or 0
        inputs = {"input_ids": ids.masked_fill(~mask, padding), "attention_mask": mask.long()}
        if config.model_type == "longformer":
            inputs["global_attention_mask"] = ((positions == 0) & mask).long()
            inputs["position_ids"] = mask.cumsum(1) * mask + padding
        # The first DeBERTa masks with a number that only fp32 can hold.
        with torch.autocast(ids.device.type, enabled=False) if config.model_type == "deberta" else nullcontext():
            return self.theirs(**inputs).last_hidden_state.float()


def imported_transformers() -> ModuleType:
    try:
        return import_module("transformers")
    except ImportError as error:
        raise InputError("This encoder needs transformers, which comes with wholedoc's `all` extra.") from error


def _windows(batch: Batch, size: int) -> Ints:
    """Their lengths. They are filled from the end, so that a hypothesis always has a full window of text before it."""
    sections = np.split(batch.segments.lengths, np.cumsum(batch.sections.lengths)[:-1])
    return np.concatenate([[back[run].sum() for run in filled(back, size)][::-1] for back in map(np.flip, sections)])
