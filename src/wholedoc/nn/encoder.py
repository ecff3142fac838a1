"""What all transformer encoders share: their shape, and the D blocks that attend across segments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from wholedoc.nn.batch import Batch
from wholedoc.nn.block import Block
from wholedoc.nn.groups import Groups


def sharing_weights[M: nn.Module](module: M) -> M:
    """A copy whose parts can be swapped or set without touching the original's."""
    return deepcopy(module, memo={id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())})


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
    adapted: Mapping[str, Any] | None = None  # the config of a `transformers` model, whose layers are the S blocks
    window: int | None = None  # tokens of consecutive segments that those layers see at once

    @property
    def kinds(self) -> str:
        """S or D for each block, in order."""
        return self.layout.replace("|", "")

    @property
    def depth(self) -> int:
        return self.kinds.count("S")

    @property
    def first_closing(self) -> int:
        """Blocks from here on never see a token, so they can be trained on cached segment vectors."""
        return len(self.kinds.rstrip("D"))

    def block(self, index: int) -> Block:
        return Block(self.width, self.heads, self.hidden, self.eps, self.activation, index in self.gated)


class TransformerEncoder(nn.Module, ABC):
    def __init__(self, config: HatConfig, blocks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.config, self.width = config, config.width
        self.segment_positions = nn.Embedding(config.segment_positions, config.width)
        self.blocks = nn.ModuleList(blocks)

    def forward(self, batch: Batch) -> Tensor:
        """[segments, width]"""
        return self.relate(self.read(batch), batch.sections)

    @abstractmethod
    def read(self, batch: Batch) -> Tensor:
        """The segments' vectors after the last S block: nearly all of the arithmetic."""

    @abstractmethod
    def tokens(self, batch: Batch) -> Tensor:
        """[tokens, width]: their contextual states."""

    def relate(self, vectors: Tensor, sections: Groups) -> Tensor:
        """The closing D blocks."""
        run = [*filter(self.works, range(self.config.first_closing, len(self.blocks)))]
        return sections.map(partial(self._across, run), vectors) if run else vectors

    def works(self, index: int) -> bool:
        """A block whose gate has never opened changes nothing, and is run only if the gate is to learn.

        A GPU runs it in any case, which is quicker than waiting to look.
        """
        gate = getattr(self.blocks[index], "gate", None)
        return gate is None or not gate.is_cpu or (gate.requires_grad and torch.is_grad_enabled()) or bool(gate.any())

    @property
    @abstractmethod
    def words(self) -> nn.Embedding: ...

    @abstractmethod
    def upper(self, layers: int) -> list[nn.Module]:
        """That many S blocks from the top, with the D blocks above them."""

    def _across(self, run: Sequence[int], vectors: Tensor, mask: Tensor) -> Tensor:
        # Segments past the end of the table share its last row.
        places = torch.arange(mask.shape[1], device=mask.device).clamp(max=self.config.segment_positions - 1)
        for index in run:
            vectors = self.blocks[index](vectors, mask, self.segment_positions(places))
        return vectors
