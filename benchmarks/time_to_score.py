"""How long fine-tuning MiniLM takes to reach the best validation accuracy of `transformers` in an expert's hands.

python benchmarks/time_to_score.py DATA_FOLDER [--epochs 4]

Both learn from the same Ohsumed abstracts, from an empty cache. Ours is given ever more time until it gets there.
"""

import argparse
import random
from pathlib import Path

import numpy as np

from wholedoc import Classifier
from wholedoc.core.progress import Deadline
from wholedoc.training.runtime import Runtime

import rivals
from harness import empty_cache, percent, print_header, print_row, read_rows

HELD_OUT, BATCH = 600, 16
SHARES = 0.25, 0.5, 1  # of the peer's time


def peer(train, valid, epochs):
    """Its best accuracy, and the seconds of training until then. Validating costs it nothing."""
    names = sorted({*train[1], *valid[1]})
    model, rng = rivals.TunedTraining(len(names), Runtime.choose("cpu").floats), np.random.default_rng(0)
    per_epoch, seconds, results = len(train[0]) // BATCH, 0, []
    for epoch in range(epochs):
        clock = Deadline()
        for step, rows in enumerate(np.array_split(rng.permutation(len(train[0])), per_epoch), epoch * per_epoch):
            done = (step + 0.5) / (epochs * per_epoch)
            batch = [train[0][row] for row in rows], [names.index(train[1][row]) for row in rows]
            model.step(*batch, share_of_peak=min(done / 0.05, (1 - done) / 0.95))
        seconds += clock.elapsed
        results.append((np.mean(np.array(names)[model.predict(valid[0])] == valid[1]), seconds))
        print_row(f"`transformers`, epoch {epoch + 1}", f"{seconds:.0f} s", *percent(results[-1][0]))
    return max(results, key=lambda result: result[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=4, help="the peer's")
    arguments = parser.parse_args()
    rows = read_rows(arguments.data / "ohsumed/train.jsonl.xz")
    random.Random(0).shuffle(rows)
    valid, train = (
        [[r[key] for r in part] for key in ("text", "label")] for part in (rows[:HELD_OUT], rows[HELD_OUT:])
    )
    print_header("Training", "Time", "Validation accuracy")
    best, seconds = peer(train, valid, arguments.epochs)
    for share in SHARES:
        with empty_cache():
            clock = Deadline()
            model = Classifier("hat", time=share * seconds, device="cpu").fit(*train)  # with a held-out part of its own
        print_row(
            f"`hat --time {share * seconds:.0f}s`", f"{clock.elapsed:.0f} s", *percent(ours := model.score(*valid))
        )
        if ours >= best:
            break


if __name__ == "__main__":
    main()
