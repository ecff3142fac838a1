"""The stages that networks are trained in. Each is kept only if it helps on validation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from wholedoc.core.arrays import filled
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.core.team import current_team
from wholedoc.metrics.decisions import Validation
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.magnet import MagnetHead
from wholedoc.nn.network import Network
from wholedoc.nn.words import WordEncoder
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.budget import WORD_LAYER_TOKENS, gradient_tokens, recomputed_tokens
from wholedoc.training.frozen import frozen_below
from wholedoc.training.loop import Rates, Schedule, optimise
from wholedoc.training.losses import loss_named, prior_logits
from wholedoc.training.objectives import Classification, Examples, FromTokens, FromVectors, Task
from wholedoc.training.runtime import Runtime

Vectors = tuple[Examples[Tensor], Examples[Tensor]]  # to train on, and to validate on
Tokens = tuple[Examples[Segments], Examples[Segments]]

_SAMPLE_SEGMENTS = 16_384
_MINILM_WIDTH = 384  # which the rates were chosen at. Wider layers need lower ones
_HEAD_RATE = 1e-3
_CLOSING_RATE = 3e-4
_GATE_BOOST = 10  # gates start at zero, and at a fine-tuning rate would never open
_GRAPH_SHARE = 0.25  # a label graph's weights are shared by all labels, so each step moves them all
_WORD_BOOST = 20  # a rare word is in few steps, and would hardly move either
_HIGHEST_WORD_RATE = 3e-3
_FEWEST_FOR_A_PROCESS = 4  # documents in a step, or their loads could not be evened out


def fine_tuning_rate(width: int) -> float:
    """1e-4 at MiniLM's width, 2.5e-5 at BERT's."""
    return min(1e-4 * (_MINILM_WIDTH / width) ** 2, 1e-3)


def rates_with_gates(rate: float, modules: Iterable[nn.Module]) -> Rates:
    named = [pair for module in modules for pair in module.named_parameters()]
    gates = [parameter for name, parameter in named if name.endswith("gate")]
    others = [parameter for name, parameter in named if not name.endswith("gate")]
    return [(rate, others), (rate * _GATE_BOOST, gates)]


def epochs_to_see(total: int, examples: int, fewest: int, most: int) -> int:
    """Few examples need more epochs, or there would be too few steps."""
    return min(max(math.ceil(total / examples), fewest), most)


def _batch_size(examples: int, fewest_steps: int) -> int:
    """32, or less where an epoch would have too few steps."""
    return min(max(examples // fewest_steps, 2), 32)


@dataclass(frozen=True)
class Stages:
    spec: Spec
    network: Network
    runtime: Runtime
    multi_label: bool
    rng: np.random.Generator

    def standardise(self, train: Examples[Tensor]) -> None:
        sample = train.inputs[next(filled([vectors.shape[:-1].numel() for vectors in train.inputs], _SAMPLE_SEGMENTS))]
        self.network.standardise(sample, self.runtime.packing)

    def train_head(self, data: Vectors, seconds: float, name: str = "Training the head") -> Validation:
        """The pooler and the head, on cached vectors."""
        self._start_from_priors(data[0].targets)
        batch_size = _batch_size(len(data[0]), fewest_steps=8)
        epochs = epochs_to_see(320 * batch_size, len(data[0]), fewest=10, most=40)
        rates = self._rates(_HEAD_RATE * _MINILM_WIDTH / self.network.encoder.width, [])
        objective = FromVectors(self._task(data[0]), *data)
        return self._run(objective, self._schedule(name, rates, epochs, batch_size, epochs, seconds))

    def train_closing_blocks(
        self, encoder: TransformerEncoder, data: Vectors, seconds: float, best: Validation
    ) -> Validation:
        """With them the D blocks after the last S, still on cached vectors."""
        blocks = encoder.blocks[encoder.config.first_closing :]
        if not blocks or not by_clock("Closing blocks", seconds > 0):
            return best
        schedule = self._schedule("Relating segments", self._rates(_CLOSING_RATE, [blocks]), 4, 32, 2, seconds)
        return self._run(FromVectors(self._task(data[0]), *data), schedule, best)

    def fine_tune(
        self,
        encoder: TransformerEncoder,
        layers: int,
        segmenter: Segmenter,
        data: Tokens,
        seconds: float,
        best: Validation,
    ) -> Validation:
        """With them that many of the encoder's upper layers."""
        epochs, rates = self.spec.epochs or 0, self._fine_tuning_rates(encoder, layers)
        log.info(f"Fine-tuning {layers} of {encoder.config.depth} layers, for up to {epochs} epochs.")
        schedule = self._schedule("Fine-tuning", rates, epochs, 8 if len(data[0]) < 2000 else 16, 3, seconds)
        budget = gradient_tokens(encoder.config, layers, self.runtime)
        recomputed = recomputed_tokens(encoder.config, layers, self.runtime)
        with frozen_below(encoder, layers, segmenter, self.runtime):
            return self._run(FromTokens(self._task(data[0]), *data, budget, self.rng, recomputed), schedule, best)

    def train_word_layer(self, encoder: WordEncoder, data: Tokens, seconds: float) -> Validation:
        """The word layer, the pooler and the head together, all from nothing."""
        self._start_from_priors(data[0].targets)
        epochs, rates = self.spec.epochs or 0, self._rates(self.spec.learning_rate or 0, [encoder.layer])
        schedule = self._schedule(
            "Training", rates, epochs, _batch_size(len(data[0]), fewest_steps=16), epochs, seconds
        )
        return self._run(FromTokens(self._task(data[0]), *data, WORD_LAYER_TOKENS, self.rng), schedule)

    def _schedule(
        self, name: str, rates: Rates, epochs: int, batch_size: int, patience: int, seconds: float
    ) -> Schedule:
        """A label graph costs as much for one document as for a hundred, so a large one gets larger batches."""
        for_graph = len(self.network.head.bias) // 16 if isinstance(self.network.head, MagnetHead) else 0
        batch_size = max(batch_size, for_graph)
        # Noted, since a run may be repeated by another number of processes.
        for_team = min(_FEWEST_FOR_A_PROCESS, batch_size // 2) * current_team().size
        return Schedule(name, rates, epochs, by_clock(f"{name}: batch", max(batch_size, for_team)), patience, seconds)

    @torch.no_grad()
    def _start_from_priors(self, targets: sparse.csr_array) -> None:
        if self.spec.task != "choice":  # where one logit serves every option
            self.network.head.bias.copy_(prior_logits(targets, self.multi_label))

    def _task(self, train: Examples[Any]) -> Task:
        counts = torch.tensor(train.targets.sum(axis=0), dtype=torch.float32, device=self.runtime.device)
        loss = loss_named(self.spec.loss, self.multi_label, counts)
        return Task(self.network, self.runtime, self.multi_label, self.spec.metric, loss)

    def _fine_tuning_rates(self, encoder: TransformerEncoder, layers: int) -> Rates:
        """The embeddings are trained only along with every layer."""
        rate = self.spec.learning_rate or 0
        if layers < encoder.config.depth:
            return self._rates(rate, encoder.upper(layers))
        if self.spec.warm_start == "none":
            return self._rates(rate, [encoder])
        words = encoder.words.weight
        rates = self._rates(rate, [*encoder.upper(layers), encoder.segment_positions])
        rates = [(peak, [parameter for parameter in group if parameter is not words]) for peak, group in rates]
        return [*rates, (min(rate * _WORD_BOOST, _HIGHEST_WORD_RATE), [words])]

    def _rates(self, rate: float, modules: Iterable[nn.Module]) -> Rates:
        """For those modules, the pooler and the head."""
        graph = [*self.network.head.layers.parameters()] if isinstance(self.network.head, MagnetHead) else []
        head = [p for p in (*self.network.pooler.parameters(), *self.network.head.parameters()) if p not in set(graph)]
        return [*rates_with_gates(rate, modules), (rate, head), (rate * _GRAPH_SHARE, graph)]

    def _run(self, objective: Classification[Any], schedule: Schedule, start: Validation | None = None) -> Validation:
        clock = Deadline()
        self.network.requires_grad_(False)
        before = start or objective.validate()
        schedule = replace(schedule, seconds=schedule.seconds - 2 * clock.elapsed)  # for that validation and the last
        best = optimise(objective, schedule, before, self.runtime, self.rng)
        outcome = "no gain" if best is start else f"{self.spec.metric} {best.score:.3f}, log loss {best.loss:.3f}"
        log.info(f"{schedule.name} took {duration(clock.elapsed)}: {outcome}.")
        return best
