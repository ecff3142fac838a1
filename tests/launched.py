"""What `test_processes.py` has each of several processes run: `python launched.py JOB FOLDER ENCODER`."""

import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from wholedoc import Classifier, pretrain
from wholedoc.cli import main
from wholedoc.core.team import current_team
from wholedoc.nn.hat import HatEncoder
from wholedoc.training.loop import Stepper
from wholedoc.training.objectives import Classification
from wholedoc.training.saved_state import Saver

import toys

RANK = os.environ.get("RANK", "alone")
CPU = {"device": "cpu", "dtype": "fp32"}


def steps(folder, encoder):
    """Notes each step's gradients, and the tokens that this process read with and without them."""
    gradients, tokens = [], {True: 0, False: 0}

    def clip(parameters, most, real=torch.nn.utils.clip_grad_norm_):
        gradients.append(torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters]))
        return real(parameters, most)

    def read(self, batch, real=HatEncoder.read):
        tokens[torch.is_grad_enabled()] += len(batch.ids)
        return real(self, batch)

    with (
        patch("torch.nn.utils.clip_grad_norm_", clip),
        patch.object(HatEncoder, "read", read),
        patch("torch.nn.functional.dropout", lambda x, *_: x),
    ):
        clf = Classifier("hat", encoder=encoder, epochs=2, **CPU).fit(*toys.single_label(101))
    torch.save({"gradients": gradients, "tokens": tokens}, folder / f"{RANK}.pt")
    clf.save(folder / ("alone" if RANK == "alone" else "together"))


def every_kind(folder, encoder):
    """Notes what each process ends with, or fails if they fall out of step."""
    runs = {name: (Classifier(name), toys.single_label(40)) for name in ("hybrid", "bertg", "gcn", "robert", "cnn")}
    runs["auto"] = Classifier(), toys.multi_label(60)
    runs["segments"] = Classifier("hat", task="segments"), toys.clauses(20)
    runs["choice"] = Classifier("hat", task="choice"), toys.choices(20)
    runs["one for each"] = Classifier("hat"), toys.single_label(3)
    found = {}
    for name, (clf, (texts, labels)) in runs.items():
        clf.set_params(encoder=encoder, epochs=1, time="5m", **CPU).fit(texts, labels)
        found[name] = clf.predictions(texts).probabilities
    scratch = {"from_scratch": True, "width": 64, "depth": 2, "window": 128, "learning_rate": 3e-3, "time": "5m"}
    outcome = pretrain(toys.single_label(400)[0], folder / "encoder", epochs=3, **scratch, **CPU)
    np.savez(folder / f"{RANK}.npz", **found, losses=[outcome["loss_before"], outcome["loss"]])


def command(last, *arguments):
    """The second process is killed after the `last` step, and there is a checkpoint before every tenth."""
    taken = 0

    def step(self, *given, real=Stepper.step):
        nonlocal taken
        real(self, *given)
        if (taken := taken + 1) == int(last) and not current_team().leads:
            os.kill(os.getpid(), signal.SIGKILL)

    def save_often(self, state):
        if self.journal and taken % 10 == 0:
            self._save(state())

    with patch.object(Stepper, "step", step), patch.object(Saver, "now_and_then", save_often):
        try:
            main(arguments)
        finally:
            print(taken)


def failing(where, *arguments):
    """The second process runs out of memory in its gradients, or after they have been added up."""
    target = {"backward": (Classification, "losses"), "optimiser": (torch.optim.AdamW, "step")}[where]
    with (
        patch("wholedoc.workflows.ladder._FEWEST_TO_TUNE", 1),
        patch.object(*target, side_effect=MemoryError("No room."), autospec=True) if RANK == "1" else nullcontext(),
    ):
        main(arguments)


if __name__ == "__main__":
    job, *rest = sys.argv[1:]
    if job in ("command", "failing"):
        {"command": command, "failing": failing}[job](*rest)
    else:
        {"steps": steps, "every_kind": every_kind}[job](Path(rest[0]), rest[1])
