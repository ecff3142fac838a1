"""What only a GPU uses, run on the CPU against the plain path. `test_gpu.py` runs it on a real one."""

import random
import sys
from itertools import pairwise

import numpy as np
import pytest
import torch

from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.presets import with_defaults
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained
from wholedoc.nn import Batch, Packing, attend
from wholedoc.training.loop import Schedule, Stepper
from wholedoc.training.losses import loss_named
from wholedoc.training.objectives import Examples, FromTokens, Task
from wholedoc.training.reading import segmented
from wholedoc.training.runtime import Runtime

import toys

CORPUS = Corpus.of([toys.filler(random.Random(n), n) for n in (40, 1, 7)], [0, 1, 0])
META = torch.device("meta")  # whose tensors have no values, so that any wait for one fails


@pytest.fixture
def model(encoder):
    spec = with_defaults(Spec(model="hat", encoder=encoder, layout="SD|SD", device="cpu", dtype="fp32"))
    model = untrained(spec, CORPUS.labels)[1]
    for name, parameter in model.network.named_parameters():
        if name.endswith("gate") or name == "head.weight":
            torch.nn.init.normal_(parameter)
    model.network.pooler.dropout.p = 0
    return model


def objective(model, runtime, *budgets):
    examples = Examples(model.reader(CORPUS.documents), CORPUS.targets)
    task = Task(model.network, runtime, False, "accuracy", loss_named("cross-entropy", False, torch.ones(2)))
    return FromTokens(task, examples, examples, budgets[0], np.random.default_rng(0), *budgets[1:])


def gradients(value, network):
    return torch.autograd.grad(value, [*network.encoder.parameters()], allow_unused=True, materialize_grads=True)


def test_without_padding_the_vectors_and_gradients_are_the_same(model, monkeypatch):
    longest = []

    def one_at_a_time(queries, keys, values, edges, _, most, __):
        longest.append(most)
        runs = ([x[start:end].flatten(1) for x in (queries, keys, values)] for start, end in pairwise(edges))
        return torch.cat([attend(*run, heads=queries.shape[1]) for run in runs]).view_as(queries)

    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", one_at_a_time)
    segments, results = model.reader(CORPUS.documents), []
    for unpadded in False, True:
        vectors = model.network.encoder(Batch.of(segments, Packing(torch.device("cpu"), unpadded=unpadded)))
        results.append((vectors, gradients(vectors.sin().sum(), model.network)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
    assert longest == [max(each.lengths.max() for each in segments)] * 2


def test_recomputing_gives_the_whole_gradient_and_keeps_less(model):
    def run(*budgets):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
            loss = sum(objective(model, model.runtime, *budgets).losses(np.arange(1)))
        return gradients(loss, model.network), sum(kept)

    (plain, all_kept), (recomputed, few_kept) = run(10_000), run(64, 10_000)
    torch.testing.assert_close(recomputed, plain)
    assert few_kept < all_kept / 2


@pytest.mark.parametrize("unpadded", [False, True])
def test_a_step_never_waits_for_the_device(model, unpadded, monkeypatch):
    monkeypatch.setattr(Runtime, "packing", Packing(META, multiple=8, unpadded=unpadded))
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_, **__: None)
    runtime, network = Runtime(META, "fp32"), model.network.to(META)
    stepper = Stepper(Schedule("", [(0.1, [*network.parameters()])], 1, 3), model.runtime)
    stepper.bad_steps = stepper.bad_steps.to(META)
    stepper.step(lambda: objective(model, runtime, 10_000).losses(np.arange(3)), 1)
    assert network.encoder.blocks[0].qkv.weight in stepper.optimiser.state
    with pytest.raises(RuntimeError, match="meta"):
        bool(stepper.bad_steps)


def test_documents_that_a_thread_cuts_up_come_in_order(model, monkeypatch):
    monkeypatch.setattr(Runtime, "batch_characters", 300)
    documents = [Document(text) for text in toys.single_label(20)[0]]
    parts = [*segmented(model.reader, documents, Runtime(META, "fp32"))]
    assert len(parts) > 5 and [d for rows, _ in parts for d in documents[rows]] == documents
    assert [s.ids.tolist() for _, some in parts for s in some] == [s.ids.tolist() for s in model.reader(documents)]
