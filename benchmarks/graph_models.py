"""bertg with every label of 20 Newsgroups and Ohsumed, and the BERTG paper's table on Amazon reviews.

python benchmarks/graph_models.py DATA_FOLDER OUTPUT_FOLDER [--only 20newsgroups ohsumed amazon]
"""

import argparse
from pathlib import Path

import numpy as np

from wholedoc.data.reading import read_corpus
from wholedoc.metrics.bootstrap import interval
from wholedoc.metrics.scores import Tally

from harness import percent, print_header, print_row, read_rows, remembered_run

MODELS = {
    "encoder": {"model": "hat", "layout": "plain"},
    "gcn": {"model": "gcn"},
    "bertg-original": {"model": "bertg-original"},
    "bertg": {"model": "bertg"},
}
# The loss is named so that all four models have the same settings for tuning, and so share one tuned encoder.
ENCODERS = {"pretrained": {"training": "frozen"}, "fine-tuned": {"training": "two-stage", "loss": "cross-entropy"}}
SHARES = 10, 30  # per cent of the labels


def with_interval(test, chosen, metric):
    task = test.truth, chosen, False
    return "{} ({} to {})".format(*percent(Tally.of(*task).score(metric), *interval(*task, metric)))


def amazon(train, test, output):
    """A fifth of each share is for validation, the same for every model. The other reviews are unlabelled."""
    train = [train[place] for place in np.random.default_rng(0).permutation(len(train))]
    print_header("Macro-F1", "Encoder", *(f"{share}% of the labels" for share in SHARES))
    for encoder, training in ENCODERS.items():
        for name, model in MODELS.items():
            cells = []
            for share in SHARES:
                size, settings = len(train) * share // 100, model | training | {"metric": "macro_f1"}
                others = {"valid": train[: size // 5], "unlabelled": train[size:] if name != "encoder" else ()}
                run = output / f"amazon-{name}-{encoder}-{share}"
                chosen, _ = remembered_run(run, settings, train[size // 5 : size], test, **others)
                cells.append(with_interval(test, chosen, "macro_f1"))
            print_row(name, encoder, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="where the answers and the cache are kept")
    parser.add_argument("--only", nargs="+", default=["20newsgroups", "ohsumed", "amazon"])
    arguments = parser.parse_args()
    print_header("bertg on", "Validation", "Test accuracy")
    for name in arguments.only:
        folder = arguments.data / name
        train, test = read_rows(folder / "train.jsonl.xz"), read_corpus(folder / "test.jsonl.xz")
        if name == "amazon":
            amazon(train, test, arguments.output)
        else:
            chosen, validation = remembered_run(arguments.output / name, MODELS["bertg"], train, test)
            print_row(name, *percent(validation), with_interval(test, chosen, "accuracy"))


if __name__ == "__main__":
    main()
