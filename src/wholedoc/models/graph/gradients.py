"""The parts of a graph model that gradients train: a GCN, and a head on the two vectors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.arrays import Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.spec import Spec
from wholedoc.models.graph.model import fusion_head
from wholedoc.models.neural.stages import epochs_to_see
from wholedoc.nn.fusion import FusionHead
from wholedoc.nn.graph import DROPOUT, Gcn, Graph, States
from wholedoc.training.loop import Schedule, run_through
from wholedoc.training.losses import loss_named, prior_logits
from wholedoc.training.runtime import Runtime

_CPU = Runtime(torch.device("cpu"), "fp32")  # beside the encoder's work, the graph's is small
_GCN_RATE, _GCN_STEPS = 2e-2, 60
_HEAD_RATE, _HEAD_STEPS, _HEAD_EPOCHS, _HEAD_BATCH = 2e-3, 100, 10, 32  # steps and epochs for each unit of effort


@dataclass(frozen=True)
class Gradients:
    spec: Spec
    labelled: Corpus  # the first documents of the graph
    rng: np.random.Generator

    def train_gcn(self, gcn: Gcn, graph: Graph, start: States, seconds: float) -> None:
        """On all labels at once, since each step computes every word anyway."""
        size, received = len(self.labelled), gcn.received(graph, start)
        links = graph.documents[np.arange(size)]
        if not links.to_documents.nnz:  # and so the second layer reads no other document
            graph, received = graph._replace(documents=links), received._replace(documents=received.documents[:size])
        head = nn.Sequential(nn.Dropout(DROPOUT), last := nn.Linear(gcn.width, len(self.labelled.labels)))

        def scores(rows: Ints) -> Tensor:
            hidden = gcn.hidden(received)
            return head(gcn.output(hidden.documents[:size], links, gcn.sent(graph, hidden))[rows])

        schedule = Schedule("Training the GCN", [], _GCN_STEPS, size, seconds=seconds)
        self._train(nn.ModuleList([gcn, head]), last, scores, schedule, _GCN_RATE)

    def fitted_head(self, own: Tensor, spread: Tensor, effort: int) -> FusionHead:
        head = fusion_head(self.spec, (own.shape[1], spread.shape[1]), self.labelled.labels)
        epochs = effort * epochs_to_see(_HEAD_STEPS * _HEAD_BATCH, len(self.labelled), fewest=1, most=_HEAD_EPOCHS)
        schedule = Schedule("Training the head", [], epochs, _HEAD_BATCH)
        self._train(head, head.head, lambda rows: head(own[rows], spread[rows]), schedule, _HEAD_RATE)
        return head

    def _train(
        self, module: nn.Module, last: nn.Linear, scores: Callable[[Ints], Tensor], schedule: Schedule, rate: float
    ) -> None:
        multi_label, truth = self.labelled.labels.multi_label, torch.from_numpy(self.labelled.truth).float()
        loss = loss_named(self.spec.loss, multi_label, truth.sum(0))
        last.bias.data.copy_(prior_logits(self.labelled.targets, multi_label))

        def losses(rows: Ints) -> Iterator[Tensor]:
            yield loss(scores(rows), truth[rows]) / len(rows)

        schedule = replace(schedule, rates=[(rate, [*module.train().parameters()])])
        run_through(losses, len(truth), schedule, _CPU, self.rng)
        module.requires_grad_(False).eval()
