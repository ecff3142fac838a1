"""Two real processes, joined by gloo on loopback."""

import json
import os
import random
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch

from wholedoc import load
from wholedoc.core.arrays import even_runs
from wholedoc.core.team import Team

import toys

SCRIPT = toys.FOLDER / "launched.py"
LOOPBACK = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "OMP_NUM_THREADS": "1", "WHOLEDOC_CACHE_GB": "0"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run(*arguments, **environment):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | LOOPBACK | environment
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finished(process, code=0):
    with process:
        try:
            output, said = process.communicate(timeout=300)
        finally:
            process.terminate()
    assert process.returncode == code, said
    return output, said


def torchrun(*arguments, code=0):
    place = "--master-addr", "127.0.0.1", "--master-port", free_port()
    return finished(run("-m", "torch.distributed.run", "--nproc-per-node", 2, *place, *arguments), code)


def on_two_machines(first, second):
    """Each is the only process of its node, as a launcher on each machine would start it."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    return [run(*arguments, RANK=str(rank), **shared) for rank, arguments in enumerate((first, second))]


def test_each_step_has_the_gradients_of_one_process_from_equal_loads(encoder, tmp_path):
    finished(run(SCRIPT, "steps", tmp_path, encoder))
    torchrun(SCRIPT, "steps", tmp_path, encoder)
    one, first, second = (torch.load(tmp_path / f"{name}.pt") for name in ("alone", 0, 1))
    assert len(one["gradients"][-1]) > 5 * len(one["gradients"][0])  # the encoder's, after the head's
    for expected, *ours in zip(one["gradients"], first["gradients"], second["gradients"], strict=True):
        assert torch.equal(*ours)
        assert (ours[0] - expected).norm() <= 1e-3 * expected.norm()
    assert first["tokens"][True] + second["tokens"][True] == one["tokens"][True]
    for learning in True, False:
        assert first["tokens"][learning] == pytest.approx(second["tokens"][learning], rel=0.1)
        assert first["tokens"][learning] < 0.7 * one["tokens"][learning]
    new = toys.single_label(20, seed=1)[0]
    alone, together = (load(tmp_path / name).predict_proba(new) for name in ("alone", "together"))
    assert together == pytest.approx(alone, abs=1e-3)


def test_every_kind_of_training_ends_alike_in_both(encoder, tmp_path):
    torchrun(SCRIPT, "every_kind", tmp_path, encoder)
    first, second = (np.load(tmp_path / f"{rank}.npz") for rank in (0, 1))
    for name in first:
        assert first[name] == pytest.approx(second[name], abs=1e-5), name
    assert first["losses"][1] < first["losses"][0]
    assert (tmp_path / "encoder/model.json").exists()


def test_101_documents_give_101_predictions_in_order_and_the_same_metrics(cli, make, tmp_path):
    make().fit(*toys.single_label()).save(model := tmp_path / "model")
    texts, labels = toys.single_label(101, seed=1)
    data = toys.write_jsonl(tmp_path / "a.jsonl", ["", *texts[1:]], labels)
    output, said = torchrun("-m", "wholedoc", "predict", model, data)
    assert said.count("get the labels' training frequencies") == said.count("2 processes share") == 1
    together, alone = ([*map(json.loads, text.splitlines())] for text in (output, cli("predict", model, data)[1]))
    assert [row["id"] for row in together] == [f"d{n}" for n in range(101)]
    toys.assert_alike(together, alone)
    evaluate = "evaluate", model, data, "--json"
    toys.assert_alike(json.loads(torchrun("-m", "wholedoc", *evaluate)[0]), json.loads(cli(*evaluate)[1]))


def test_a_killed_process_stops_the_other_and_resuming_ends_as_an_unbroken_run(encoder, tmp_path):
    data = toys.write_jsonl(tmp_path / "a.jsonl", *toys.single_label(60))

    def train(last, output, *more):
        flags = "--model", "hat", "--encoder", encoder, "--epochs", 4, "--device", "cpu", "--dtype", "fp32", *more
        arguments = SCRIPT, "command", last, "train", data, "-o", tmp_path / output, *flags
        first, second = on_two_machines(arguments, arguments)
        finished(second, -9 if last else 0)
        return finished(first, 2 if last else 0)

    total = int(train(0, "whole")[0])
    said = train(total - 7, "broken")[1]
    assert "Another process has stopped" in said and "Traceback" not in said
    assert int(train(0, "broken", "--resume")[0]) < 20
    new = toys.single_label(20, seed=1)[0]
    assert np.array_equal(load(tmp_path / "broken").predict_proba(new), load(tmp_path / "whole").predict_proba(new))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.jsonl", "broken", "whole"]


def test_machines_with_different_files_are_refused(tmp_path):
    files = (toys.write_jsonl(tmp_path / f"{seed}.jsonl", *toys.single_label(30, seed=seed)) for seed in (0, 1))
    commands = (("-m", "wholedoc", "train", file, "-o", tmp_path / "model", "--model", "linear") for file in files)
    for process in on_two_machines(*commands):
        assert "The processes differ in their data" in finished(process, 2)[1]
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("what", ["model", "documents"])
def test_machines_cannot_predict_with_different_models_or_texts(make, what, tmp_path):
    commands = []
    for number, text in enumerate(["Rent.", "Duty." if what == "documents" else "Rent."]):
        if what == "model" or not number:
            make().fit(*toys.single_label(seed=number)).save(model := tmp_path / str(number))
        commands.append(
            ("-m", "wholedoc", "predict", model, toys.write_jsonl(tmp_path / f"{number}.jsonl", [text], "a"))
        )
    for process in on_two_machines(*commands):
        assert f"The processes differ in their {what}" in finished(process, 2)[1]


@pytest.mark.parametrize(("where", "code", "said"), [("backward", 0, "hat model."), ("optimiser", 2, "1 failed.")])
def test_the_first_process_says_why_another_failed_and_auto_goes_on_if_it_can(encoder, where, code, said, tmp_path):
    data = toys.write_jsonl(tmp_path / "a.jsonl", toys.single_label(60)[0], "ab" * 30)  # which leaves room to do better
    command = SCRIPT, "failing", where, "train", data, "-o", tmp_path / "m", "--encoder", encoder, "--device", "cpu"
    first, second = on_two_machines(command, command)
    finished(second, code)
    assert f"{said} No room." in finished(first, code)[1]
    assert (tmp_path / "m").exists() == (code == 0)


def test_other_commands_are_run_once_and_a_pipe_is_refused(cli, monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "LOCAL_RANK": "0", "RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "hybrid" in cli("models")[1]
    assert "cannot share standard input" in cli("predict", "model", "-")[2]
    monkeypatch.setenv("RANK", "1")
    assert cli("models") == (0, "", "")


@pytest.mark.parametrize("seed", range(20))
def test_every_item_goes_to_one_process_and_loads_differ_by_an_item_or_two(seed):
    rng = random.Random(seed)
    loads, size = [rng.randrange(1000) for _ in range(rng.randint(1, 40))], rng.randint(1, 8)
    teams = [type("Member", (Team,), {"rank": rank, "size": size})() for rank in range(size)]
    in_order = [[*range(len(loads))[run]] for run in even_runs(loads, size)]
    for shares, items in ([team.own(loads) for team in teams], 1), (in_order, 2):
        assert sorted(item for share in shares for item in share) == [*range(len(loads))]
        assert np.ptp([sum(loads[item] for item in share) for share in shares]) <= items * max(loads)
