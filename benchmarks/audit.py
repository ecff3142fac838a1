"""How many of the labels that `audit` doubts were flipped, and what its choice of documents to label is worth.

python benchmarks/audit.py DATA_FOLDER [--model linear]

Both use the training set of 20 Newsgroups alone.
"""

import argparse
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wholedoc import Classifier

from harness import DRAWS, drawn, percent, print_header, print_row, read_rows, wholedoc, write_rows

TOP, TESTED = 200, 2000


def flipped(posts, model):
    rng, names = random.Random(0), sorted({post["label"] for post in posts})
    wrong = {*rng.sample(range(len(posts)), len(posts) // 20)}
    rows = [{"id": n, "text": post["text"], "label": post["label"]} for n, post in enumerate(posts)]
    for n in sorted(wrong):
        rows[n]["label"] = rng.choice([name for name in names if name != rows[n]["label"]])
    with TemporaryDirectory() as scratch:
        output, seconds = wholedoc("audit", write_rows(Path(scratch) / "posts.jsonl", rows), "--model", model)
    found = [json.loads(line)["id"] in wrong for line in output.splitlines()]
    print_header("Flipped", f"Of the top {TOP}", "Listed", "Flipped ones listed", "Seconds")
    print_row(len(wrong), *percent(np.mean(found[:TOP])), len(found), sum(found), f"{seconds:.0f}")


def labelled_next(posts, model):
    """From 20 labels a class, with 200 more."""
    scores = []
    for seed in range(DRAWS):
        known, others = drawn(posts, 20, seed)
        test, pool = others[:TESTED], others[TESTED:]
        labels = [row["label"] for row in known] + [None] * len(pool)
        findings = Classifier(model).audit([row["text"] for row in known + pool], labels, TOP)
        chosen = [pool[row["id"] - len(known)] for row in findings if row["action"] == "label"]
        scores.append([accuracy(model, known + more, test) for more in ([], pool[:TOP], chosen)])
    print_header("400 labels", f"With {TOP} at random", f"With the {TOP} that it lists")
    print_row(*percent(*np.mean(scores, axis=0)))


def accuracy(model, train, test):
    train, test = (([row["text"] for row in rows], [row["label"] for row in rows]) for rows in (train, test))
    return Classifier(model).fit(*train).score(*test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="linear")
    arguments = parser.parse_args()
    posts = read_rows(arguments.data / "20newsgroups/train.jsonl.xz")
    flipped(posts, arguments.model)
    labelled_next(posts, arguments.model)


if __name__ == "__main__":
    main()
