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
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from wholedoc import Classifier, Document
from wholedoc.core.arrays import filled
from wholedoc.core.digests import digest
from wholedoc.models.graph.model import GraphModel
from wholedoc.models.neural.cached import fingerprint
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.trained import TrainedModel
from wholedoc.nn.packed import Int8Linear, Levels, PackedLinear, Seen
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime, has_onednn, native_formats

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


@contextmanager
def empty_cache():
    with TemporaryDirectory() as folder, patch.dict(os.environ, WHOLEDOC_CACHE=folder):
        yield


def train_each(runs, data, output):
    """Trains those of the named `runs` that are not in `output` yet. They share a cache, which starts empty."""
    for name, options in runs.items():
        if not (output / name).exists():
            _, seconds = wholedoc("train", data, "-o", output / name, *shlex.split(options), cache=output / "cache")
            print(f"{name} trained in {seconds:.0f} s", flush=True)
    return {name: TrainedModel.load(output / name) for name in runs}


def segment_vectors(model, documents, folder):
    """The documents are read once for each encoder, and not once for each model on it."""
    encoder, runtime = model.network.encoder, model.runtime
    path = folder / f"{digest(fingerprint(encoder, runtime, model.reader), documents)}.pt"
    if not path.exists():
        parts, frozen = filled([len(d.text) for d in documents], runtime.batch_characters), model.frozen()
        torch.save([v.cpu() for rows in parts for v in read(frozen, model.reader(documents[rows]), runtime)], path)
    return torch.load(path)


@torch.no_grad()
def chosen_by(trained, documents, folder):
    """What `predict` would choose, but from `segment_vectors`."""
    model = trained.model
    if isinstance(model, GraphModel):
        vectors = model.encoder.pooled(segment_vectors(model.encoder, documents, folder))
        scores = model.scorer([document.text for document in documents], vectors)
    elif isinstance(model, NeuralModel):
        scores = model.network.eval()(segment_vectors(model, documents, folder), model.runtime.packing).cpu().numpy()
    else:
        scores = model.scores(documents)
    return trained.rule.choose(trained.rule.probabilities(scores))


def remembered_run(run, settings, train, test, valid=(), unlabelled=()):
    """A model's choices for the test corpus, and its validation score. Runs in one folder share its cache."""
    if not (path := run.with_suffix(".npz")).exists():
        run.parent.mkdir(parents=True, exist_ok=True)
        os.environ["WHOLEDOC_CACHE"] = str(run.parent / "cache")
        train, valid, others = (
            ([r["text"] for r in rows], [r["label"] for r in rows]) for rows in (train, valid, unlabelled)
        )
        trained = Classifier(**settings).fit(*train, valid if valid[0] else None, others[0]).model_
        assert trained.labels.names == test.labels.names
        np.savez(path, chosen_by(trained, test.documents, run.parent), trained.summary.score)
    return np.load(path).values()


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


def product_rates():
    """Operations a second in a large matrix product, by format: no model can go faster."""
    x, weight, bias, jobs = torch.rand(1024, 768), torch.rand(3072, 768), torch.zeros(3072), {}
    for name in native_formats("cpu"):
        floats = Runtime.choose("cpu", name).floats
        if name == "int8":
            levels = Levels.around(seen := Seen.of(x), quantile=1)
            jobs[name] = partial(Int8Linear(weight, bias, levels, seen, torch.uint8), levels(x))
        elif has_onednn(floats):
            jobs[name] = partial(PackedLinear(weight, bias, floats), x.to(floats))
        else:
            jobs[name] = partial(torch.nn.functional.linear, x, weight)
    return {name: 2 * len(x) * weight.numel() / seconds for name, seconds in median_seconds(jobs, 25).items()}


def openings(model, texts, tokens, count):
    """The first `tokens` tokens of each of `count` texts that have as many."""
    documents = [Document(text) for text in texts if len(text) > 7 * tokens][:count]
    return [d.up_to(end) for d, end in zip(documents, model.reader.ends_of_first(tokens, documents), strict=True)]


@torch.no_grad()
def with_gates_open(model):
    """As after fine-tuning, so that no block is skipped. They open too little to change a score."""
    for name, parameter in model.network.named_parameters():
        if name.endswith("gate"):
            parameter += 1e-9
    return model


def percent(*fractions):
    return [f"{100 * fraction:.1f}" for fraction in fractions]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
