"""The one training loop. What is learned, and from what, is the objective's business."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from wholedoc.core.arrays import Ints
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, log, progress
from wholedoc.core.team import alone, current_team
from wholedoc.metrics.decisions import Validation
from wholedoc.training.runtime import Runtime
from wholedoc.training.saved_state import Saver, State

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
        """The mean loss of those examples, in parts that each fit in memory. In a team, only its own parts."""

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


@dataclass
class Position:
    """How far a loop has come."""

    steps: int = 0
    looks: int = 0  # at the clock
    next_look: int = 1
    order: Tensor = field(default_factory=Tensor)  # of this epoch's examples
    best: State | None = None  # the best validation, unless that is still the one before training
    kept: list[Tensor] = field(default_factory=list)  # the parameters that it was of
    stale: int = 0  # validations since
    tally: list[int] = field(default_factory=list)  # the caller's own
    finished: bool = False

    def best_or(self, start: Validation) -> Validation:
        return Validation(**self.best | {"scores": self.best["scores"].numpy()}) if self.best else start


def optimise(
    objective: Objective,
    schedule: Schedule,
    start: Validation,
    runtime: Runtime,
    rng: np.random.Generator,
    tally: list[int] | None = None,
) -> Validation:
    """Trains, and leaves the parameters at their best, which may be as they came: `start` is how those do.

    `tally` is any list that the objective adds to. A resumed run gets it back along with the rest of its state.
    """
    clock, stepper, team = Deadline(schedule.seconds), Stepper(schedule, runtime), current_team()
    kept, before = team.agreed("Start", (stepper.snapshot(), start))
    stepper.restore(kept)
    saver, at = Saver(schedule.name, rng, runtime.device), Position(kept=kept)
    if saved := saver.restored():
        at, clock = Position(**saved["position"]), Deadline(saved["left"])
        stepper.load(saved["stepper"])
    if tally is not None:
        tally[:], at.tally = at.tally, tally

    def checkpoint() -> None:
        saver.now_and_then(lambda: {"position": vars(at), "stepper": stepper.state(), "left": float(clock.left)})

    result = start
    for epoch in _epochs(objective.losses, len(objective), schedule, stepper, rng, clock, at, checkpoint):
        result = team.agreed("Validation", objective.validate())
        log.debug(f"{schedule.name}, epoch {epoch}: score {result.score:.3f}, log loss {result.loss:.4f}")
        if result.improves_on(at.best_or(before)):
            at.best = {"score": float(result.score), "loss": float(result.loss), "constant": result.constant}
            at.best["scores"], at.kept, at.stale = torch.from_numpy(result.scores), stepper.snapshot(), 0
        else:
            at.stale += 1
        if at.stale == schedule.patience:
            break
    if result.constant and not at.best_or(start).constant and not at.finished:
        log.warning(f"{schedule.name} ended in a constant model, which is discarded. Try a lower --learning-rate.")
    stepper.restore(at.kept)
    if not at.finished:
        saver.at_the_end({"position": vars(at) | {"finished": True}, "stepper": None, "left": 0})
    return at.best_or(start)


def run_through(losses: Losses, examples: int, schedule: Schedule, runtime: Runtime, rng: np.random.Generator) -> None:
    """Trains to the end of the schedule, with no example held out to stop it. It is for jobs too small to share."""
    stepper, clock = Stepper(schedule, runtime), Deadline(schedule.seconds)
    with alone():
        list(_epochs(losses, examples, schedule, stepper, rng, clock, Position()))


def _epochs(
    losses: Losses,
    examples: int,
    schedule: Schedule,
    stepper: Stepper,
    rng: np.random.Generator,
    clock: Deadline,
    at: Position,
    before_each_step: Callable[[], None] = lambda: None,
) -> Iterator[int]:
    """Yields when it is time to validate. Now and then the steps are cut to what the clock allows, and the rate
    follows them, so that a run that is short of time still ends annealed."""
    per_epoch, look = math.ceil(examples / schedule.batch_size), partial(by_clock, f"{schedule.name}: steps")
    total = wanted = per_epoch * schedule.epochs
    for _ in range(at.looks):  # that a resumed run has had
        total = look(wanted)
    pace, first, batches = Deadline(), at.steps, np.array_split(at.order.numpy(), per_epoch)
    with progress(schedule.name) as advance:
        while at.steps < total and not at.finished:
            before_each_step()
            if (place := at.steps % per_epoch) == 0:
                at.order = torch.from_numpy(rng.permutation(examples))
                batches = np.array_split(at.order.numpy(), per_epoch)
            epoch, done = at.steps // per_epoch + 1, (at.steps + 0.5) / total
            with _own_luck(rng, at.steps):
                stepper.step(partial(losses, batches[place]), min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
            at.steps += 1
            advance(done)
            # Only now and then, since reading the count makes the CPU wait for the GPU.
            if at.steps % (too_many := min(MOST_BAD_STEPS, wanted)) == 0 and stepper.bad_steps >= too_many:
                log.warning(f"{schedule.name} stopped: the loss is not finite. Try a lower --learning-rate.")
                yield epoch  # the steps before may have been good ones
                return
            if at.steps == at.next_look:
                total = look(min(at.steps + (at.steps - first) * clock.left / max(pace.elapsed, 1e-9), wanted))
                at.looks, at.next_look = at.looks + 1, at.steps + max(min(at.steps, (total - at.steps) // 2), 1)
            if total <= at.steps < per_epoch:
                log.warning(f"{schedule.name}: there was time for {100 * at.steps // per_epoch}% of the examples.")
            due = (schedule.epochs - epoch) % math.ceil(schedule.epochs / MOST_VALIDATIONS) == 0
            if at.steps >= total or (due and place == per_epoch - 1):
                yield epoch


@contextmanager
def _own_luck(rng: np.random.Generator, step: int) -> Iterator[None]:
    """In a team each process draws its own dropout and masks, and then all go on from the same random state."""
    if (team := current_team()).size == 1:
        yield
        return
    common = rng.bit_generator.state
    rng.bit_generator.state = np.random.default_rng([int(rng.integers(2**63)), step, team.rank]).bit_generator.state
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(rng.integers(2**63))
            yield
    finally:
        rng.bit_generator.state = common


class Stepper:
    """AdamW with clipping. A step whose gradient is not finite changes nothing."""

    def __init__(self, schedule: Schedule, runtime: Runtime) -> None:
        groups = [{"params": group, "peak": float(rate)} for rate, group in schedule.rates if group]
        self.parameters = [parameter.requires_grad_() for _, group in schedule.rates for parameter in group]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
        self.scaler = torch.GradScaler(runtime.device.type, init_scale=2.0**10, enabled=runtime.dtype == "fp16")
        self.runtime, self.bad_steps = runtime, torch.zeros((), device=runtime.device)  # in a row

    def step(self, losses: Callable[[], Iterator[Tensor]], share_of_peak: float) -> None:
        self.scaler.scale(self.bad_steps)  # which sets the scaler up, even in a process that gets no example

        def gradients() -> None:
            self.optimiser.zero_grad()  # of an attempt that ran out of memory
            for loss in losses():
                self.scaler.scale(loss).backward()

        current_team().add_up_gradients(partial(self.runtime.retrying, gradients), self.parameters)
        self.scaler.unscale_(self.optimiser)
        bad = 1 - nn.utils.clip_grad_norm_(self.parameters, 1.0).isfinite().float()
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * float(share_of_peak)
        vars(self.optimiser)["found_inf"] = bad  # on which the fused kernel skips the step, as it does for a GradScaler
        if self.runtime.device.type != "mps" or not bad:  # Apple's kernel is not known to
            self.optimiser.step()
        self.bad_steps = (self.bad_steps + 1) * bad
        self.scaler.update()
        self.optimiser.zero_grad()

    def state(self) -> State:
        parts = {"optimiser": self.optimiser.state_dict(), "scaler": self.scaler.state_dict()}
        return parts | {"parameters": self.snapshot(), "bad_steps": self.bad_steps}

    def load(self, state: State | None) -> None:
        """A finished loop has none."""
        if state:
            self.restore(state["parameters"])
            self.optimiser.load_state_dict(state["optimiser"])
            if state["scaler"]:
                self.scaler.load_state_dict(state["scaler"])
            self.bad_steps = state["bad_steps"].to(self.runtime.device)

    def snapshot(self) -> list[Tensor]:
        return [parameter.detach().to("cpu", copy=True) for parameter in self.parameters]

    @torch.no_grad()
    def restore(self, snapshot: list[Tensor]) -> None:
        for parameter, saved in zip(self.parameters, snapshot, strict=True):
            parameter.copy_(saved)
