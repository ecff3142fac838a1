"""Scoring a document from two vectors: the encoder's and the graph's."""

import torch
from torch import Tensor, nn

from wholedoc.core.spec import Fusion
from wholedoc.nn.graph import DROPOUT, HIDDEN, unit


class Weighing(nn.Module):
    """Brings both vectors to one width, and lets attention decide for each document how much of each to take."""

    def __init__(self, widths: tuple[int, int]) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, HIDDEN) for width in widths)
        self.query = nn.Sequential(nn.Linear(HIDDEN, 64), nn.Tanh(), nn.Linear(64, 1, bias=False))

    def forward(self, views: list[Tensor]) -> Tensor:
        projected = torch.stack([project(view) for project, view in zip(self.projections, views, strict=True)])
        return (self.query(projected).softmax(0) * projected).sum(0)


class FusionHead(nn.Module):
    """With the fusion `none` it scores the graph's vector alone."""

    def __init__(self, widths: tuple[int, int], labels: int, fusion: Fusion | None, mlp: bool) -> None:
        super().__init__()
        self.first_view = 1 if fusion == "none" else 0
        self.weighing = Weighing(widths) if fusion == "attention" else None
        fused = HIDDEN if self.weighing else sum(widths[self.first_view :])
        self.dropout = nn.Dropout(DROPOUT)
        self.hidden = nn.Sequential(*([nn.Linear(fused, HIDDEN), nn.ReLU(), nn.Dropout(DROPOUT)] if mlp else []))
        self.head = nn.Linear(HIDDEN if mlp else fused, labels)
        nn.init.zeros_(self.head.weight)

    def forward(self, own: Tensor, spread: Tensor) -> Tensor:
        views = [self.dropout(unit(view) * view.shape[1] ** 0.5) for view in (own, spread)[self.first_view :]]
        return self.head(self.hidden(self.weighing(views) if self.weighing else torch.cat(views, dim=1)))
