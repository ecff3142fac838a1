"""Any encoder that `transformers` runs, such as Longformer, ModernBERT, MPNet or DeBERTa, as one of ours."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.core.errors import InputError
from wholedoc.nn.batch import Batch
from wholedoc.nn.encoder import HatConfig, TransformerEncoder, sharing_weights
from wholedoc.nn.groups import Groups
from wholedoc.nn.longformer import dense_longformer
from wholedoc.nn.pooling import is_traced, masked_mean
from wholedoc.text.segments import window_sizes

_FETCH_KERNELS = "mra", "yoso"  # from the Hub, as they are built
_NAMES_CODE = re.compile("implementation|auto_map|quantization|kernel_config|transformers_weights|^model_type$")


class AdaptedEncoder(TransformerEncoder):
    """Its layers read each segment alone or, with a `window`, as many consecutive segments as fit in one.

    Either way each segment gets a vector, the mean of its tokens, so every pooler and task works on it.
    """

    def __init__(self, config: HatConfig) -> None:
        transformers = imported_transformers()
        # The S blocks are inside `theirs`, and only keep their places here.
        super().__init__(config, [config.block(n) if k == "D" else nn.Identity() for n, k in enumerate(config.kinds)])
        if (theirs := their_config(config.adapted or {})) is None:
            raise ValueError("its model_type is no encoder")
        self.theirs = transformers.AutoModel.from_config(theirs, dtype=torch.float32, trust_remote_code=False).eval()
        self._narrowed: dict[int, nn.Module] = {}

    def train(self, mode: bool = True) -> Self:
        """Without dropout, as in our own blocks."""
        super().train(mode).theirs.eval()
        return self

    def read(self, batch: Batch) -> Tensor:
        return batch.segments.reduce(masked_mean, self.tokens(batch))

    def tokens(self, batch: Batch) -> Tensor:
        windows = batch.windows or self._windows(batch)
        return windows.map(self._within, torch.stack([batch.ids, batch.positions], dim=1))

    @property
    def words(self) -> nn.Embedding:
        return self.theirs.get_input_embeddings()

    def upper(self, layers: int) -> list[nn.Module]:
        stacks = (m for m in self.theirs.modules() if isinstance(m, nn.ModuleList) and len(m) == self.config.depth)
        stack = next(stacks, None)  # ALBERT has none: its layers are all one
        return [self.theirs if stack is None else stack[-layers:], self.blocks]

    def _windows(self, batch: Batch) -> Groups:
        lengths, packing = batch.segments.lengths, batch.packing
        if window := self.config.window:
            sections = np.split(lengths, np.cumsum(batch.sections.lengths)[:-1])
            sizes = np.concatenate([window_sizes(section, window) for section in sections])
            lengths = np.add.reduceat(lengths, np.cumsum(sizes) - sizes)
        if (window or self.config.token_positions) % packing.multiple:
            packing = replace(packing, multiple=1)  # or padding would run past its positions
        return Groups.of(lengths, packing)

    def _within(self, tokens: Tensor, mask: Tensor) -> Tensor:
        config, theirs, length = self.theirs.config, self.theirs, mask.shape[1]
        if config.model_type == "longformer" and not is_traced():  # it reads whole attention windows
            theirs = self._for_length(length)
            extra = -length % max(theirs.config.attention_window)
            tokens, mask = F.pad(tokens, (0, 0, 0, extra)), F.pad(mask, (0, extra))
        padding, (ids, positions) = config.pad_token_id or 0, tokens.unbind(-1)
        inputs = {"input_ids": ids.masked_fill(~mask, padding), "attention_mask": mask.long()}
        if config.model_type == "longformer":
            is_global, places = (positions == 0) & mask, mask.long().cumsum(1) * mask + padding
            if is_traced():
                return dense_longformer(theirs, inputs["input_ids"], places, mask, is_global)
            inputs |= {"global_attention_mask": is_global.long(), "position_ids": places}
        # The first DeBERTa masks with a number that only fp32 can hold.
        with torch.autocast(ids.device.type, enabled=False) if config.model_type == "deberta" else nullcontext():
            return theirs(**inputs).last_hidden_state[:, :length].float()

    def _for_length(self, length: int) -> Any:
        """The Longformer, with a narrower attention window where that still lets each token see all the others."""
        reach = 1 << (length - 1).bit_length()
        if 2 * reach >= min(self.theirs.config.attention_window):
            return self.theirs
        if reach not in self._narrowed:
            narrow = sharing_weights(self.theirs)
            narrow.config.attention_window = [2 * reach] * self.config.depth
            for layer in narrow.encoder.layer:
                layer.attention.self.one_sided_attn_window_size = reach
            self._narrowed[reach] = narrow
        return self._narrowed[reach]


def their_config(saved: Mapping[str, Any]) -> Any:
    """None unless it is of a text encoder. Settings that would have transformers fetch or run code are dropped."""
    transformers = imported_transformers()
    kinds, name = transformers.CONFIG_MAPPING, saved.get("model_type")  # which is lazy, and whose `get` finds nothing
    kind = name in kinds and kinds[name]
    if not kind or kind not in transformers.MODEL_FOR_MASKED_LM_MAPPING or kind.sub_configs or name in _FETCH_KERNELS:
        return None
    config = kind(**{key: value for key, value in saved.items() if not _NAMES_CODE.search(key)})
    return None if getattr(config, "is_encoder_decoder", False) else config


def imported_transformers() -> ModuleType:
    try:
        return import_module("transformers")
    except ImportError as error:
        raise InputError("This encoder needs transformers, which comes with wholedoc's `all` extra.") from error
