"""A real Ray on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest

import toys

pytest.importorskip("ray.data")

# Small parcels, so that every worker has several, and each takes a moment, so that a kill falls on one.
COMMAND = """
import sys, time
from wholedoc.cli import main
from wholedoc.workflows import on_ray

def slowly(self, row, real=on_ray._Worker.__call__):
    time.sleep(0.05)
    return real(self, row)

on_ray._Worker = type("_Worker", (on_ray._Worker,), {"__call__": slowly})
on_ray._CPU_CHARACTERS = 1000
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    make().fit(*toys.single_label()).save(folder := tmp_path_factory.mktemp("ray") / "model")
    return folder


@pytest.fixture
def parts(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for seed in range(3):
        texts = ["", *toys.single_label(150, seed=seed)[0]]
        (folder / f"{seed}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (folder / "3.csv").write_text("text\n")
    (folder / "README.md").write_text("Four parts.")
    return folder


def on_ray(*arguments):
    command, environment = [sys.executable, "-c", COMMAND, *map(str, arguments), "--ray"], {"PYTHONUNBUFFERED": "1"}
    return psutil.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def titled(processes, title):
    for process in processes:
        with suppress(psutil.Error):
            if title in " ".join(process.cmdline()):
                yield process


def test_a_killed_worker_loses_and_repeats_no_row(cli, model, parts):
    with on_ray("predict", model, parts) as driver:
        lines, family = [driver.stdout.readline()], driver.children(recursive=True)
        workers, listening = [*titled(family, "ray::MapWorker")], set()
        workers[0].send_signal(signal.SIGKILL)
        for process in driver, *family:
            with suppress(psutil.Error):
                listening |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
        assert next(titled(family, "raylet")).environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        lines, said = lines + driver.stdout.readlines(), driver.stderr.read()
    assert driver.returncode == 0, said
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    plain = [*map(json.loads, cli("predict", model, parts)[1].splitlines())]
    assert [row["id"] for row in plain] == [f"{file}.jsonl:{row}" for file in range(3) for row in range(151)]
    toys.assert_alike([*map(json.loads, lines)], plain)
    assert said.count("get the labels' training frequencies") == 3 and "3.csv has no documents" in said


def test_vectors_equal_those_of_a_plain_run(cli, model, parts, tmp_path):
    with on_ray("embed", model, parts / "0.jsonl", "-o", tmp_path / "ray.npz") as driver:
        said = driver.communicate()[1]
    assert "Wrote the vectors of 151 documents" in said and "Warning" not in said
    cli("embed", model, parts / "0.jsonl", "-o", tmp_path / "plain.npz")
    ours, plain = (np.load(tmp_path / name) for name in ("ray.npz", "plain.npz"))
    assert ours["id"].tolist() == plain["id"].tolist()
    assert ours["vector"] == pytest.approx(plain["vector"], abs=1e-5)


def test_a_bad_row_is_named_and_nothing_is_written(model, parts, tmp_path):
    with (parts / "2.jsonl").open("a") as file:
        file.write("{oops\n")
    with on_ray("predict", model, parts, "-o", tmp_path / "out.csv") as driver:
        said = driver.communicate()[1]
    assert driver.returncode == 2 and "2.jsonl, line 152" in said and "Traceback" not in said
    assert not (tmp_path / "out.csv").exists()
