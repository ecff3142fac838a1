"""Blocks that only predict, on an x86 CPU: oneDNN's matrix products, on weights that are laid out for them once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from wholedoc.nn.block import Block

_USUAL_ROWS = 1024  # oneDNN chooses a layout by it
_POST_OPS = {None: ("none", ""), "gelu": ("gelu", "none"), "gelu_new": ("gelu", "tanh"), "relu": ("relu", "")}
_UNSCALED = 1.0, 0  # a scale and a zero point. The levels' own are in the weights and the bias

_HEADROOM = 1.25  # for inputs beyond any in the sample
_LOUD_NEURONS = 32


class PackedLinear(nn.Module):
    """In fp32 on an AMD CPU this is twice as fast as the BLAS that torch would call."""

    def __init__(self, weight: Tensor, bias: Tensor, floats: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(floats), _USUAL_ROWS)
        self.bias = bias.to(floats)

    def forward(self, x: Tensor, activation: str | None = None) -> Tensor:
        operation, variant = _POST_OPS[activation]
        operands = x.to(self.bias.dtype), self.weight, self.bias
        return torch.ops.mkldnn._linear_pointwise.default(*operands, operation, [], variant)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, residual, self.weight, self.bias, "add")


@dataclass(frozen=True)
class Seen:
    """What a linear layer was given, on a sample of text. Each tensor is [features]."""

    least: Tensor
    most: Tensor
    mean: Tensor
    rows: int

    @classmethod
    def of(cls, inputs: Tensor) -> Self:
        rows = inputs.flatten(0, -2).float()
        return cls(rows.amin(0), rows.amax(0), rows.mean(0), len(rows))

    def joined(self, other: Seen) -> Seen:
        rows = self.rows + other.rows
        mean = self.mean.lerp(other.mean, other.rows / rows)
        return Seen(self.least.minimum(other.least), self.most.maximum(other.most), mean, rows)


class Levels(nn.Module):
    """Rounds each feature to one of 256 levels, `step` apart from `lowest` up.

    They are fixed beforehand, so that a token's value never depends on the others in its batch.
    """

    def __init__(self, lowest: Tensor, step: Tensor) -> None:
        super().__init__()
        self.lowest, self.step = lowest, step
        self._scale, self._shift = 1 / step, 0.5 - lowest / step

    @classmethod
    def around(cls, seen: Seen, quantile: float) -> Self:
        """No feature's range is narrower than that quantile of them all: a quiet one may be so only in the sample."""
        ranges = seen.most - seen.least + 1e-6
        step = _HEADROOM * ranges.clamp(min=ranges.quantile(quantile)) / 255
        return cls((seen.least + seen.most) / 2 - 127.5 * step, step)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.uint8:
            return x
        # Through int16, since torch's direct cast is not vectorised.
        return torch.addcmul(self._shift, x.float(), self._scale).clamp_(0, 255).short().byte()


class Int8Linear(nn.Module):
    """Takes inputs that are rounded to `levels`, or rounds them. The weights have a scale for each output."""

    def __init__(self, weight: Tensor, bias: Tensor, levels: Levels, seen: Seen, gives: torch.dtype) -> None:
        super().__init__()
        self.levels, self.gives = levels, gives
        scaled = weight * levels.step
        # Without VNNI, neighbouring products are added in 16 bits. So that none overflows, the weights' sums
        # must fit in 8 too. Every CPU rounds alike, since the errors that one has measured must hold on another.
        scales = torch.cat([scaled, scaled.unfold(1, 2, 2).sum(-1)], 1).abs().amax(1).clamp(min=1e-20) / 127
        rounded = scaled.div_(scales[:, None]).round_()
        # Exact at the mean input, so that only an input's departure from it meets the weights' rounding.
        self.bias = bias + weight @ seen.mean - scales * (rounded @ ((seen.mean - levels.lowest) / levels.step))
        packed = torch.ops.onednn.qlinear_prepack(rounded.char(), [_USUAL_ROWS, weight.shape[1]])
        self.weights = packed, scales, torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor, activation: str | None = None, step: float = 1, zero: int = 0) -> Tensor:
        """Where it `gives` uint8, that counts in `step`s, and `zero` stands for nought."""
        (operation, variant), output = _POST_OPS[activation], (step, zero, self.gives)
        operands = self.levels(x), *_UNSCALED, *self.weights, self.bias
        return torch.ops.onednn.qlinear_pointwise.default(*operands, *output, operation, [], variant)

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        operands = self.levels(x), *_UNSCALED, *self.weights, residual, self.bias
        output, addition = (*_UNSCALED, self.gives), (*_UNSCALED, "add", 1.0)
        return torch.ops.onednn.qlinear_pointwise.binary(*operands, *output, *addition, "none", [], "")


class PackedBlock(Block):
    """A block's own forward pass, on packed copies of its linear layers."""

    def __init__(self, block: Block, floats: torch.dtype) -> None:
        nn.Module.__init__(self)
        self.heads, self.activation, self.gate = block.heads, block.activation, block.gate
        for name, part in block.named_children():
            self.add_module(name, PackedLinear(part.weight, part.bias, floats) if isinstance(part, nn.Linear) else part)

    def plus_fed_forward(self, x: Tensor) -> Tensor:
        return x + self.down(self.up(x, self.activation))


class Int8Block(Block):
    """The same in 8 bits. `seen` is by the names of the block's linear layers, and attention runs in `floats`.

    The hidden layer stays in 8 bits between its two products, and so has one range for all its neurons. A few are
    many times louder than the rest and would stretch it, so their outputs stay in fp32 (Dettmers et al. 2022,
    arXiv:2208.07339).
    """

    qkv: Any
    mix: Any
    up: Any
    down: Any

    def __init__(self, block: Block, seen: Mapping[str, Seen], floats: torch.dtype) -> None:
        nn.Module.__init__(self)
        self.heads, self.activation, self.gate = block.heads, block.activation, block.gate
        self.attention_norm, self.output_norm = block.attention_norm, block.output_norm
        qkv, mix, up, down, hidden = block.qkv, block.mix, block.up, block.down, seen["down"]
        self.qkv = Int8Linear(qkv.weight, qkv.bias, Levels.around(seen["qkv"], 0.7), seen["qkv"], floats)
        self.mix = Int8Linear(mix.weight, mix.bias, Levels.around(seen["mix"], 1), seen["mix"], torch.float32)

        loud = hidden.most.argsort(descending=True).argsort() < min(_LOUD_NEURONS, up.out_features // 2)
        least, most = hidden.least.min().clamp(max=0), hidden.most[~loud].max().clamp(min=1e-6)
        step = (_HEADROOM * most - least) / 255
        self.step, self.zero = float(step), int((-least / step).ceil())
        before, between = Levels.around(seen["up"], 0.9), Levels(-self.zero * step, step)
        self.up = Int8Linear(up.weight, up.bias, before, seen["up"], torch.uint8)
        self.down = Int8Linear(down.weight * ~loud, down.bias, between, hidden, torch.float32)
        self.loud_up = Int8Linear(up.weight[loud], up.bias[loud], before, seen["up"], torch.float32)
        self.loud_down = PackedLinear(down.weight[:, loud], torch.zeros_like(down.bias), torch.float32)

    def plus_fed_forward(self, x: Tensor) -> Tensor:
        rounded = self.up.levels(x)
        x = self.loud_down.added_to(x, self.loud_up(rounded, self.activation))
        return self.down.added_to(x, self.up(rounded, self.activation, self.step, self.zero))
