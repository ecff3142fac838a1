"""Any encoder that `transformers` runs, such as Longformer, ModernBERT, MPNet or DeBERTa, as one of ours."""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.nn.batch import Batch, filled
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.groups import Groups
from wholedoc.nn.pooling import masked_mean


class AdaptedEncoder(TransformerEncoder):
    """Its layers read each segment alone or, with a `window`, as many consecutive segments as fit in one.

    Either way each segment gets a vector, the mean of its tokens, so every pooler and task works on it.
    """

    def __init__(self, config: HatConfig) -> None:
        from transformers import AutoConfig, AutoModel

        # The S blocks are inside `theirs`, and only keep their places here.
        super().__init__(config, [config.block(n) if k == "D" else nn.Identity() for n, k in enumerate(config.kinds)])
        self.theirs = AutoModel.from_config(AutoConfig.for_model(**config.adapted or {}), dtype=torch.float32).eval()

    def train(self, mode: bool = True) -> Self:
        """Without dropout, as in our own blocks."""
        super().train(mode).theirs.eval()
        return self

    def read(self, batch: Batch) -> Tensor:
        return batch.segments.reduce(masked_mean, self.tokens(batch))

    def tokens(self, batch: Batch) -> Tensor:
        windows = _windows(batch, self.config.window) if self.config.window else batch.segments
        return windows.map(self._within, torch.stack([batch.ids, batch.positions], dim=1))

    @property
    def words(self) -> nn.Embedding:
        return self.theirs.get_input_embeddings()

    def upper(self, layers: int) -> list[nn.Module]:
        stacks = (m for m in self.theirs.modules() if isinstance(m, nn.ModuleList) and len(m) == self.config.depth)
        stack = next(stacks, None)  # ALBERT has none: its layers are all one
        return [self.theirs if stack is None else stack[-layers:], self.blocks]

    def _within(self, tokens: Tensor, mask: Tensor) -> Tensor:
        config, length = self.theirs.config, mask.shape[1]
        ids, positions = tokens.unbind(-1)
        inputs: dict[str, Any] = {"input_ids": ids, "attention_mask": mask.long()}
        if config.model_type == "longformer":
            inputs["global_attention_mask"] = ((positions == 0) & mask).long()
            inputs["position_ids"] = mask.cumsum(1) * mask + config.pad_token_id
            # It would pad to a whole number of its attention windows itself, and log that it did.
            padding = -length % int(np.max(config.attention_window))
            inputs = {name: nn.functional.pad(tensor, (0, padding)) for name, tensor in inputs.items()}
        inputs["input_ids"] = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, config.pad_token_id or 0)
        return self.theirs(**inputs).last_hidden_state[:, :length].float()


def _windows(batch: Batch, size: int) -> Groups:
    """Filled from the end, so that a hypothesis or an option always has a full window of text before it."""
    sections = np.split(batch.segments.lengths, np.cumsum(batch.sections.lengths)[:-1])
    lengths = [[int(section[::-1][run].sum()) for run in filled(section[::-1], size)][::-1] for section in sections]
    return Groups.of(np.concatenate(lengths), batch.packing)
