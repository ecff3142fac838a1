"""How long fine-tuning MiniLM takes to reach the best validation accuracy of `transformers` in an expert's hands.

python benchmarks/time_to_score.py DATA_FOLDER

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

TRAINING, HELD_OUT, BATCH = 1000, 1000, 16
EPOCHS = 1, 2, 4  # the peer's, each a run of its own
SHARES = 0.25, 0.5, 1  # of the peer's time


def peer(train, valid, epochs):
    """Its accuracy, and its seconds of training."""
    names = sorted({*train[1], *valid[1]})
    model, rng = rivals.TunedTraining(len(names), Runtime.choose("cpu").floats), np.random.default_rng(0)
    clock, per_epoch = Deadline(), len(train[0]) // BATCH
    batches = [rows for _ in range(epochs) for rows in np.array_split(rng.permutation(len(train[0])), per_epoch)]
    for step, rows in enumerate(batches):
        done, texts = (step + 0.5) / len(batches), [train[0][row] for row in rows]
        model.step(texts, [names.index(train[1][row]) for row in rows], min(done / 0.05, (1 - done) / 0.95))
    seconds, accuracy = clock.elapsed, np.mean(np.array(names)[model.predict(valid[0])] == valid[1])
    print_row(f"`transformers`, {epochs} epochs", f"{seconds:.0f} s", *percent(accuracy))
    return accuracy, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    rows = read_rows(arguments.data / "ohsumed/train.jsonl.xz")
    random.Random(0).shuffle(rows)
    valid, train = (
        [[r[key] for r in part] for key in ("text", "label")] for part in (rows[:HELD_OUT], rows[-TRAINING:])
    )
    print_header("Training", "Time", "Validation accuracy")
    best, seconds = max((peer(train, valid, epochs) for epochs in EPOCHS), key=lambda run: run[0])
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
