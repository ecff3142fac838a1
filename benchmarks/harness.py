"""What the benchmarks share: running the installed command, timing rivals in turn, and printing tables."""

import json
import lzma
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from wholedoc.models.neural.cached import fingerprint
from wholedoc.models.trained import TrainedModel
from wholedoc.nn.batch import filled
from wholedoc.training.reading import read

DRAWS = 3
TEST_SAMPLE = slice(None, None, 4)  # for a peer that would take too long on every document


def wholedoc(*arguments, cache=None):
    """Runs the command as a user would, and gives its stdout and how many seconds it took.

    It starts with an empty cache, unless it is given the folder of one to share.
    """
    start = time.perf_counter()
    command = [sys.executable, "-m", "wholedoc", *map(str, arguments)]
    with TemporaryDirectory() as empty:
        environment = os.environ | {"WHOLEDOC_CACHE": str(cache or empty)}
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=environment).stdout
        return output, time.perf_counter() - start


def train_each(runs, data, output):
    """Trains those of the named `runs` that are not in `output` yet. They share a cache, which starts empty."""
    for name, options in runs.items():
        if not (output / name).exists():
            _, seconds = wholedoc("train", data, "-o", output / name, *shlex.split(options), cache=output / "cache")
            print(f"{name} trained in {seconds:.0f} s", flush=True)
    return {name: TrainedModel.load(output / name) for name in runs}


@torch.no_grad()
def choices_on_one_encoder(models, documents):
    """Each model's chosen labels. The models read alike, so the documents are read once and not once for each."""
    parts = [trained.model for trained in models.values()]
    assert len({fingerprint(part.network.encoder, part.runtime, part.reader) for part in parts}) == 1
    first, chosen = parts[0], {name: [] for name in models}
    for rows in filled([len(document.text) for document in documents], first.runtime.batch_characters):
        vectors = read(first.network.encoder, first.reader(documents[rows]), first.runtime)
        for name, trained in models.items():
            scores = trained.model.network.eval()(vectors, first.runtime.packing).cpu().numpy()
            chosen[name].append(trained.rule.choose(trained.rule.probabilities(scores)))
    return {name: np.concatenate(parts) for name, parts in chosen.items()}


def train_and_test(train, test, model, *options):
    """The figures of `evaluate --json`, with the seconds that each command took."""
    _, training = wholedoc("train", train, "-o", model, *options)
    output, evaluating = wholedoc("evaluate", model, test, "--json")
    return json.loads(output) | {"training": training, "evaluating": evaluating}


def read_rows(path):
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def drawn(rows, per_class, seed):
    """So many rows of each class, and the others, shuffled."""
    seen, parts = Counter(), ([], [])
    for place in np.random.default_rng(seed).permutation(len(rows)):
        seen[rows[place]["label"]] += 1
        parts[seen[rows[place]["label"]] > per_class].append(rows[place])
    return parts


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def median_seconds(jobs, rounds):
    """Times the jobs in turn after a warm-up, so that a change in the machine's pace falls on all alike."""
    times = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def percent(*fractions):
    return [f"{100 * fraction:.1f}" for fraction in fractions]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
