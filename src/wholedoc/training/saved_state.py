"""A training loop's state, written to the run's journal now and then, and read back when the run is resumed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from wholedoc.core.digests import digest
from wholedoc.core.drafts import drafting
from wholedoc.core.folder import reading
from wholedoc.core.journal import STATES, current_journal
from wholedoc.core.plan import place_of
from wholedoc.core.progress import Deadline
from wholedoc.core.team import current_team

SECONDS_BETWEEN_SAVES = 30
_TIMES_A_SAVE = 50  # and no less than this, so that saving takes 2% of the time at most

State = dict[str, Any]  # of tensors and plain values


@torch.no_grad()
def check_same_start(network: torch.nn.Module) -> None:
    """An encoder's name may stand for other weights on another day, or on another machine."""
    size = f"{sum(float(parameter.cpu().double().square().sum()) for parameter in network.parameters()):.5g}"
    current_team().check_same("encoder", size)
    if journal := current_journal():
        journal.expect(place_of("Weights"), size, "from an encoder that has since changed.")


class Saver:
    """Random number generators are saved along with the state. Where a run has no journal, nothing is."""

    def __init__(self, name: str, rng: np.random.Generator, device: torch.device) -> None:
        self.journal, self.mark, self.rng, self.device = current_journal(), place_of(name), rng, device
        self.file = STATES.format(digest(self.mark)[:16])
        self.clock, self.wait = Deadline(), Deadline(SECONDS_BETWEEN_SAVES)

    def restored(self) -> State | None:
        if (state := current_team().agreed("Saved state", self._read())) is None:
            return None
        self.rng.bit_generator.state, for_torch = state.pop("random")
        torch.set_rng_state(for_torch["cpu"])
        if self.device.type != "cpu" and self.device.type in for_torch:
            torch.get_device_module(self.device).set_rng_state(for_torch[self.device.type])
        self.wait = Deadline(SECONDS_BETWEEN_SAVES)
        return state

    def _read(self) -> State | None:
        if not self.journal or not (path := self.journal.folder / self.file).exists():
            return None
        with reading(path, "Delete it to train that stage again."):
            state = torch.load(path, map_location="cpu", weights_only=True)
        self.journal.reach(self.mark)
        return state

    def now_and_then(self, state: Callable[[], State]) -> None:
        if self.journal and not self.wait.left:
            clock = Deadline()
            self._save(state())
            self.wait = Deadline(max(SECONDS_BETWEEN_SAVES, _TIMES_A_SAVE * clock.elapsed))

    def at_the_end(self, state: State) -> None:
        """Unless the loop is so short that it can be run again."""
        if self.journal and (self.mark in self.journal.notes.marks or self.clock.elapsed > SECONDS_BETWEEN_SAVES / 5):
            self._save(state)

    def _save(self, state: State) -> None:
        assert self.journal
        for_torch = {"cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            for_torch[self.device.type] = torch.get_device_module(self.device).get_rng_state()
        self.journal.note(self.mark)  # first, since the state rests on the choices that are written with it
        if self.journal.usable:
            with self.journal.surviving(), drafting(self.journal.folder / self.file) as draft, draft.open("wb") as file:
                try:
                    torch.save(state | {"random": (self.rng.bit_generator.state, for_torch)}, file)
                except RuntimeError as error:  # which is how it reports a write that failed
                    raise error.__context__ or OSError(error) from None
