"""Time and peak memory on one machine, at full size and at a tenth of it.

python benchmarks/scale.py DATA_FOLDER OUTPUT [--only documents labels predict] [--model linear auto] [--time 10m]

The documents are made up: 20 words each, drawn from the training posts of 20 Newsgroups. `predict` runs under a limit
on its memory, on a file that is larger. It needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from wholedoc.core.folder import read_json
from wholedoc.core.progress import duration

from harness import empty_cache, percent, print_header, print_row, read_rows, wholedoc, write_rows

WORDS, TESTED = 20, 2000
ALLOWED_BYTES = 1_000_000_000


def measured(*arguments, limit=None):
    """The command's seconds and its peak gigabytes."""
    limited = limit and partial(resource.setrlimit, resource.RLIMIT_DATA, (limit, limit))
    start = time.perf_counter()
    with empty_cache():
        process = subprocess.Popen([sys.executable, "-m", "wholedoc", *map(str, arguments)], preexec_fn=limited)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def of_newsgroups(posts, count):
    """Each has words from all over one newsgroup."""
    words, rng = defaultdict(list), np.random.default_rng(0)
    for post in posts:
        words[post["label"]] += post["text"].split()
    for label in islice(cycle(words), count):
        yield {"text": " ".join(words[label][n] for n in rng.integers(len(words[label]), size=WORDS)), "label": label}


def of_many_labels(posts, count, labels):
    """Each has one to three labels, and for each of them three of that label's ten words."""
    words, rng = [word for post in posts for word in post["text"].lower().split()], np.random.default_rng(0)
    rare = [word for word, _ in Counter(filter(str.isalpha, words)).most_common(32_000)[2000:]]
    cues = rng.integers(len(rare), size=(labels, 10))
    for _ in range(count):
        own = rng.choice(labels, rng.integers(1, 4), replace=False)
        text = [rare[cue] for label in own for cue in rng.choice(cues[label], 3, replace=False)]
        text += [words[n] for n in rng.integers(len(words), size=WORDS - len(text))]
        yield {"text": " ".join(rng.permutation(text)), "labels": [f"topic {label}" for label in own]}


def training(arguments, documents, labels, rows):
    name, rows = f"{documents}-{labels}", iter(rows)
    test, train = (arguments.output / f"{name}-{part}.jsonl" for part in ("test", "train"))
    if not train.exists():
        write_rows(test, islice(rows, TESTED))
        write_rows(train, rows)
    for model in arguments.model:
        folder, budget = arguments.output / f"{name}-{model}", ["--time", arguments.time] * (model == "auto")
        seconds, memory = measured("train", train, "-o", folder, "--model", model, "--overwrite", *budget)
        score = json.loads(wholedoc("evaluate", folder, test, "--json")[0])["micro_f1"]
        kept = [row["name"] for row in read_json(folder / "model.json")["summary"]["standings"] if row["kept"]]
        cells = f"`{model}`" + f": {'; '.join(kept)}" * bool(kept), duration(seconds), f"{memory:.1f}", *percent(score)
        print_row(f"{documents:,}", f"{labels:,}", *cells)


def predicting(arguments, posts):
    model, data = arguments.output / "posts", arguments.output / "large.jsonl"
    wholedoc("train", write_rows(data, posts), "-o", model, "--model", "linear", "--overwrite")
    once = data.read_bytes()
    print_header("File, GB", "Documents", "Time", "Documents/s", "Peak memory, GB")
    for copies in 6, 60:
        with data.open("wb") as file:
            file.writelines([once] * copies)
        seconds, memory = measured("predict", model, data, "-o", arguments.output / "out.parquet", limit=ALLOWED_BYTES)
        count = copies * len(posts)
        speed = duration(seconds), f"{count / seconds:,.0f}"
        print_row(f"{data.stat().st_size / 1e9:.2f}", f"{count:,}", *speed, f"{memory:.2f}")
    data.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", nargs="+", default=["documents", "labels", "predict"])
    parser.add_argument("--model", nargs="+", default=["linear", "auto"])
    parser.add_argument("--time", default="10m")
    parser.add_argument("--tenths", nargs="+", type=int, default=[1, 10])
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    posts = read_rows(arguments.data / "20newsgroups/train.jsonl.xz")
    print_header("Documents", "Labels", "Model", "Training", "Peak memory, GB", "Micro-F1")
    for tenths in arguments.tenths * ("documents" in arguments.only):
        training(arguments, size := 100_000 * tenths, 20, of_newsgroups(posts, size + TESTED))
    for tenths in arguments.tenths * ("labels" in arguments.only):
        training(arguments, size := 10_000 * tenths, 500 * tenths, of_many_labels(posts, size + TESTED, 500 * tenths))
    if "predict" in arguments.only:
        predicting(arguments, posts)


if __name__ == "__main__":
    main()
