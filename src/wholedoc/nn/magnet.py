"""MAGNET's head (Pal et al. 2020): graph attention over the labels makes the weights that score a text."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SLOPE = 0.2


class LabelAttention(nn.Module):
    """H' = LeakyReLU(mean over heads of tanh(e * A) Z), with Z = H W and e_ij = LeakyReLU(l . Z_i + r . Z_j)."""

    def __init__(self, n_in: int, n_out: int, heads: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(heads, n_in, n_out) / n_in**0.5)
        self.sides = nn.Parameter(torch.randn(heads, n_out, 2) / n_out**0.5)  # l and r

    def forward(self, labels: Tensor, adjacency: Tensor) -> Tensor:
        """[labels, n_in] -> [labels, n_out]. Nothing is larger than [labels, labels]."""
        total = labels.new_zeros(())
        for weights, sides in zip(self.weights, self.sides, strict=True):
            projected = labels @ weights
            left, right = (projected @ sides).unbind(1)
            total = total + (F.leaky_relu(left[:, None] + right, _SLOPE) * adjacency).tanh() @ projected
        return F.leaky_relu(total / len(self.weights), _SLOPE)


class MagnetHead(nn.Module):
    """Two graph layers turn the labels' vectors `start` into a `weight` matrix, which no text has a part in.

    Beyond the paper, each label has a bias, and the matrix has a fixed scale that makes it start small
    whatever the adjacency.
    """

    start: Tensor
    scale: Tensor

    def __init__(self, start: Tensor, adjacency: Tensor, features: int, hidden: int = 500, heads: int = 4) -> None:
        super().__init__()
        self.register_buffer("start", start)
        self.register_buffer("scale", torch.ones(()))
        self.adjacency = nn.Parameter(adjacency)
        self.layers = nn.ModuleList(
            [LabelAttention(start.shape[1], hidden, heads), LabelAttention(hidden, features, heads)]
        )
        self.bias = nn.Parameter(torch.zeros(len(start)))
        self.scale *= 0.5 / self.weight.detach().norm(dim=1).mean()

    @property
    def weight(self) -> Tensor:
        """[labels, features]"""
        labels = self.start
        for layer in self.layers:
            labels = layer(labels, self.adjacency)
        return labels * self.scale

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight, self.bias)

    @torch.no_grad()
    def folded(self) -> nn.Linear:
        """The same scores from one matrix."""
        weight = self.weight
        linear = nn.Linear(weight.shape[1], len(weight), device=weight.device)
        linear.load_state_dict({"weight": weight, "bias": self.bias})
        return linear
