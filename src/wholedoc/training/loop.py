"""The one training loop. What is learned, and from what, is the objective's business."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.arrays import Ints
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, log, progress
from wholedoc.metrics.decisions import Validation
from wholedoc.training.runtime import Runtime

Rates = list[tuple[float, Sequence[Tensor]]]  # peak learning rates, and what is trained at each
Losses = Callable[[Ints], Iterator[Tensor]]  # as `Objective.losses`

WARM_UP = 0.05
WEIGHT_DECAY = 0.01
MOST_VALIDATIONS = 15  # many epochs are short ones, and validating each would take longer than training
MOST_BAD_STEPS = 12  # in a row. fp16 needs a few to find its loss scale


class Objective(Protocol):
    def __len__(self) -> int:
        """The number of training examples."""

    def losses(self, rows: Ints) -> Iterator[Tensor]:
        """The mean loss of those examples, in parts that each fit in memory."""

    def validate(self) -> Validation:
        """How the network does now, on held-out examples."""


@dataclass(frozen=True)
class Schedule:
    name: str
    rates: Rates
    epochs: int
    batch_size: int
    patience: int = 3  # validations
    seconds: float = math.inf  # until the last validation starts


def optimise(
    objective: Objective,
    schedule: Schedule,
    best: Validation,
    runtime: Runtime,
    rng: np.random.Generator,
) -> Validation:
    """Trains, and leaves the parameters at their best, which may be as they came: `best` is how those do."""
    stepper = Stepper(schedule, runtime)
    result, kept, stale = best, stepper.snapshot(), 0
    for epoch in _epochs(objective.losses, len(objective), schedule, stepper, rng):
        result = objective.validate()
        log.debug(f"{schedule.name}, epoch {epoch}: score {result.score:.3f}, log loss {result.loss:.4f}")
        if result.improves_on(best):
            best, kept, stale = result, stepper.snapshot(), 0
        elif (stale := stale + 1) == schedule.patience:
            break
    if result.constant and not best.constant:
        log.warning(f"{schedule.name} ended in a constant model, which is discarded. Try a lower --learning-rate.")
    stepper.restore(kept)
    return best


def run_through(losses: Losses, examples: int, schedule: Schedule, runtime: Runtime, rng: np.random.Generator) -> None:
    """Trains to the end of the schedule, with no example held out to stop it."""
    list(_epochs(losses, examples, schedule, Stepper(schedule, runtime), rng))


def _epochs(
    losses: Losses, examples: int, schedule: Schedule, stepper: "Stepper", rng: np.random.Generator
) -> Iterator[int]:
    """Yields when it is time to validate. Now and then the steps are cut to what the clock allows, and the rate
    follows them, so that a run that is short of time still ends annealed."""
    clock = Deadline(schedule.seconds)
    per_epoch = math.ceil(examples / schedule.batch_size)
    total = wanted = per_epoch * schedule.epochs
    steps, next_look = 0, 1
    with progress(schedule.name) as advance:
        for epoch in range(1, schedule.epochs + 1):
            for rows in np.array_split(rng.permutation(examples), per_epoch):
                done = (steps + 0.5) / total
                stepper.step(losses(rows), min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
                steps += 1
                advance(done)
                if stepper.bad_steps >= min(MOST_BAD_STEPS, wanted):
                    log.warning(f"{schedule.name} stopped: the loss is not finite. Try a lower --learning-rate.")
                    yield epoch  # the steps before may have been good ones
                    return
                if steps == next_look:
                    affordable = steps * (1 + clock.left / max(clock.elapsed, 1e-9))
                    total = by_clock(f"{schedule.name}: steps", min(affordable, wanted))
                    next_look += max(min(steps, (total - steps) // 2), 1)
                if steps >= total:
                    break
            if steps < per_epoch:
                log.warning(f"{schedule.name}: there was time for {100 * steps // per_epoch}% of the examples.")
            if steps >= total or (schedule.epochs - epoch) % math.ceil(schedule.epochs / MOST_VALIDATIONS) == 0:
                yield epoch
            if steps >= total:
                return


class Stepper:
    """AdamW with clipping. A step whose gradient is not finite changes nothing."""

    def __init__(self, schedule: Schedule, runtime: Runtime) -> None:
        groups = [{"params": group, "peak": rate} for rate, group in schedule.rates if group]
        self.parameters = [parameter.requires_grad_() for _, group in schedule.rates for parameter in group]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        self.scaler = torch.GradScaler(runtime.device.type, init_scale=2.0**10, enabled=runtime.dtype == "fp16")
        self.bad_steps = 0

    def step(self, losses: Iterator[Tensor], share_of_peak: float) -> None:
        for loss in losses:
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        if nn.utils.clip_grad_norm_(self.parameters, 1.0).isfinite():
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * share_of_peak
            self.optimiser.step()
            self.bad_steps = 0
        else:
            self.bad_steps += 1
        self.scaler.update()
        self.optimiser.zero_grad()

    def snapshot(self) -> list[Tensor]:
        return [parameter.detach().to("cpu", copy=True) for parameter in self.parameters]

    @torch.no_grad()
    def restore(self, snapshot: list[Tensor]) -> None:
        for parameter, saved in zip(self.parameters, snapshot, strict=True):
            parameter.copy_(saved)
