"""What makes an encoder quick must leave its results, and the encoder itself, alone."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from wholedoc import Document
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained
from wholedoc.training.cores import shared_among_cores
from wholedoc.training.frozen import frozen_below
from wholedoc.training.reading import read_at_once, read_end_to_end
from wholedoc.training.runtime import Runtime, native_formats

import toys

DOCUMENTS = [Document(toys.filler(random.Random(n), 3 * n + 1)) for n in range(24)]
TOLERANCES = {"fp32": 1e-5, "bf16": 0.01, "int8": 0.02}


def model_in(dtype, encoder, gates=0.5):
    torch.manual_seed(0)
    model = untrained(Spec(encoder=encoder, layout="SD|SD", device="cpu", dtype=dtype), Labels((0, 1)))[1]
    for name, parameter in model.network.requires_grad_(False).named_parameters():
        parameter += gates * name.endswith("gate")
    return model


@pytest.fixture
def two_cores():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("dtype", native_formats("cpu"))
def test_a_frozen_encoder_follows_the_plain_one_and_ignores_batch_mates(encoder, dtype):
    model, plain = model_in(dtype, encoder), model_in("fp32", encoder)
    segments, frozen = model.reader(DOCUMENTS), model.frozen()
    together = read_end_to_end(frozen, segments, model.runtime)
    expected = read_at_once(plain.network.encoder, segments, plain.runtime)
    assert (together - expected).norm() < TOLERANCES[dtype] * (expected - expected.mean(0)).norm()
    alone = torch.cat([read_end_to_end(frozen, [one], model.runtime) for one in segments])
    assert (alone - together).norm() < 1e-4 * together.norm()
    torch.testing.assert_close(model.network.state_dict(), plain.network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("dtype", native_formats("cpu"))
def test_a_layout_may_be_deeper_than_its_encoder(encoder, dtype):
    model = untrained(Spec(encoder=encoder, layout="SD|SD|SD", device="cpu", dtype=dtype), Labels((0, 1)))[1]
    assert (model.vectors(DOCUMENTS) - model.in_format("fp32").vectors(DOCUMENTS)).abs().max() < 0.01


def test_a_closed_gate_is_skipped_unless_it_is_learning(encoder):
    model = model_in("fp32", encoder, gates=0)
    ours, segments = model.network.encoder, model.reader(DOCUMENTS[:4])
    assert not ours.works(1)
    skipping = read_at_once(ours, segments, model.runtime)
    ours.requires_grad_()
    (learning := read_at_once(ours, segments, model.runtime))[:, 0].sum().backward()
    torch.testing.assert_close(learning, skipping)
    assert ours.blocks[1].gate.grad.any()


@pytest.mark.parametrize("dtype", native_formats("cpu"))
def test_upper_layers_get_their_gradients_over_frozen_lower_ones(encoder, dtype):
    model, gradients = model_in(dtype, encoder), []
    ours, segments = model.network.encoder, model.reader(DOCUMENTS[:6])
    before, weight = [*ours.blocks], ours.blocks[2].up.weight.requires_grad_()
    for frozen_layers in 0, 1:
        with frozen_below(ours, 2 - frozen_layers, model.reader, model.runtime):
            gradients += torch.autograd.grad(read_at_once(ours, segments, model.runtime)[:, 0].sum(), weight)
    assert (gradients[1] - gradients[0]).norm() < 3 * TOLERANCES[dtype] * gradients[0].norm()
    assert [*ours.blocks] == before


def test_cores_share_the_documents_and_give_what_one_does(encoder, two_cores):
    model = model_in("fp32", encoder)
    segments = model.reader(DOCUMENTS)
    expected = read_at_once(model.network.encoder, segments, model.runtime)
    torch.testing.assert_close(read_end_to_end(model.frozen(), segments, model.runtime), expected)


@pytest.mark.parametrize(("tokens", "runs"), [([3000, 1000, 2000], [1, 2]), ([9000, 2000], [2]), ([10, 10], [2])])
def test_work_is_split_only_where_it_splits_evenly_and_threads_stay_as_they_were(tokens, runs, two_cores):
    def work(share):
        return len(tokens[share]), torch.get_num_threads(), threading.current_thread() is threading.main_thread()

    assert shared_among_cores(work, tokens) == [(run, 1, False) if len(runs) > 1 else (run, 2, True) for run in runs]
    assert torch.get_num_threads() == ThreadPoolExecutor().submit(torch.get_num_threads).result() == 2


@pytest.mark.parametrize(
    ("instructions", "formats"),
    [
        (["avx2", "avx512_vnni", "avx512_bf16"], ("int8", "bf16", "fp32")),
        (["avx2"], ("int8", "fp32")),
        (["sse4_2"], ("fp32",)),
        (["neon", "bf16"], ("fp32",)),
    ],
)
def test_a_cpu_gets_only_the_formats_that_it_has(monkeypatch, instructions, formats):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(instructions, True))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert (Runtime.choose("cpu").dtype, Runtime.choose("cpu").formats) == (formats[0], formats)
    if "int8" not in formats:
        with pytest.raises(InputError, match="AVX2"):
            Runtime.choose("cpu", "int8")
