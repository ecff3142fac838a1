import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from wholedoc import Classifier
from wholedoc.cli import main

import toys

torch.set_num_threads(1)  # tiny tensors: threads would only wait for each other


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHOLEDOC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("WHOLEDOC_CACHE_GB", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHOLEDOC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    toys.save_encoder(folder, loudness=3)
    return str(folder)


@pytest.fixture(scope="session")
def make(encoder):
    """A classifier on the tiny encoder, in fp32 on the CPU."""

    def make(model="hat", **options):
        return Classifier(model, **{"encoder": encoder, "epochs": 1, "device": "cpu", "dtype": "fp32"} | options)

    return make


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def serving():
    """Runs `wholedoc serve` on a free loopback port, and gives its address and its process."""

    @contextmanager
    def serve(model, *options, **environment):
        command = [sys.executable, "-m", "wholedoc", "serve", model, "--port", "0", *map(str, options)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
            try:
                yield re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0], process
            finally:
                process.terminate()

    return serve
