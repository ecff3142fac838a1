"""The one transformer block: BERT's, with fused projections and fused attention."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.nn.attention import Runs, attend, checked_heads

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
}


class Block(nn.Module):
    """A post-LayerNorm encoder layer, `hidden` wide inside: four times `width` by default.

    It has no dropout, which would cost a CPU the fused attention kernel.

    A `gated` block scales its change to the input by a learned vector that starts at zero. It begins as the
    identity, and so can be added to a pretrained encoder without harming it.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int | None = None,
        eps: float = 1e-12,
        activation: str = "gelu",
        gated: bool = False,
    ) -> None:
        super().__init__()
        hidden = hidden or 4 * width
        self.heads = checked_heads(width, heads)
        self.activation = activation
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, eps)
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)
        self.output_norm = nn.LayerNorm(width, eps)
        self.gate = nn.Parameter(torch.zeros(width)) if gated else None

    def forward(
        self,
        states: Tensor,
        mask: Tensor | Runs | None = None,
        positions: Tensor | None = None,
        pairs: Tensor | None = None,
    ) -> Tensor:
        """`states` is [..., length, width], and the masks are as for `attend`."""
        x = states if positions is None else states + positions
        queries, keys, values = self.qkv(x).chunk(3, dim=-1)
        x = self.attention_norm(x + self.mix(attend(queries, keys, values, mask, pairs, self.heads)))
        x = self.output_norm(self.plus_fed_forward(x))
        return x if self.gate is None else states + self.gate * (x - states)

    def plus_fed_forward(self, x: Tensor) -> Tensor:
        return x + self.down(ACTIVATIONS[self.activation](self.up(x)))
