import numpy as np
import pytest
import torch

from wholedoc.metrics.decisions import Validation
from wholedoc.nn.hat import HatConfig
from wholedoc.training.budget import fair_share, gradient_tokens, layers_to_tune
from wholedoc.training.loop import Schedule, optimise
from wholedoc.training.runtime import Runtime


class Climb:
    """Training pushes one weight upwards for ever, and validation likes it best at `peak`."""

    def __init__(self, peak, breaks_after=np.inf):
        self.weight, self.peak, self.breaks_after = torch.nn.Parameter(torch.zeros(())), peak, breaks_after
        self.path, self.validated = [], []

    def __len__(self):
        return 10

    def losses(self, rows):
        self.path.append(self.weight.item())
        yield -self.weight * (np.nan if len(self.path) > self.breaks_after else 1)

    def validate(self):
        self.validated.append(self.weight.item())
        return Validation(np.zeros(0), score=0, loss=abs(self.weight.item() - self.peak), constant=False)

    def run(self, **options):
        schedule = Schedule("Climbing", [(0.1, [self.weight])], epochs=50, batch_size=1, patience=2, **options)
        return optimise(self, schedule, self.validate(), Runtime.choose("cpu", "fp32"), np.random.default_rng(0))


def test_stops_early_and_goes_back_to_the_best():
    climb = Climb(peak=3)
    best = climb.run()
    assert climb.weight.item() == climb.validated[-3] == min(climb.validated, key=lambda weight: abs(weight - 3))
    assert best.loss == abs(climb.weight.item() - 3)


def test_a_stage_that_only_harms_is_undone():
    climb = Climb(peak=0)
    climb.run()
    assert climb.weight.item() == 0


def test_a_lasting_nan_stops_the_run_and_is_not_kept(caplog):
    climb = Climb(peak=100, breaks_after=21)
    climb.run()
    assert len(climb.path) == 36  # the first look after 12 bad steps
    assert climb.weight.item() == climb.validated[-1] > 0
    assert "not finite" in caplog.text


def test_a_run_that_is_short_of_time_ends_on_time_and_annealed(monkeypatch):
    climb = Climb(peak=100)
    monkeypatch.setattr("wholedoc.core.progress.perf_counter", lambda: len(climb.path))  # a second a step
    climb.run(seconds=35)
    steps = np.diff(climb.path)
    assert len(climb.path) == 35
    assert steps[-1] < steps.max() / 10
    assert climb.weight.item() > climb.path[-1]


def test_short_documents_leave_their_share_to_long_ones():
    assert [fair_share(np.array([100, 10, 50]), budget) for budget in (160, 130, 70, 15)] == [np.inf, 70, 30, 5]


@pytest.mark.parametrize(
    ("seconds", "layers"), [(np.inf, (6, 6)), (330, (6, 3)), (260, (4, 2)), (150, (2, 2)), (90, (0, 0))]
)
def test_less_time_tunes_fewer_layers_and_fewer_still_if_reading_was_in_int8(seconds, layers):
    runtimes = (Runtime(torch.device("cpu"), dtype) for dtype in ("fp32", "int8"))
    assert tuple(layers_to_tune(6, 100, 9, seconds, runtime) for runtime in runtimes) == layers


def test_fewer_tuned_layers_leave_memory_for_more_tokens():
    minilm = HatConfig("S", 1, 384, 12, 1536, 512, 512)
    assert [gradient_tokens(minilm, layers, Runtime(torch.device("cpu"), "fp32")) for layers in (2, 6, 60)] == [
        21_845,
        7281,
        4096,
    ]
