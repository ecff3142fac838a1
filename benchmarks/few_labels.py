"""Accuracy against the number of labels on 20 Newsgroups, with the rest of the training posts unlabelled.

python benchmarks/few_labels.py DATA_FOLDER OUTPUT_FOLDER [--labels 3 10 30 100]

It writes OUTPUT_FOLDER/few_labels.png.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from wholedoc.data.reading import read_corpus

from harness import DRAWS, TEST_SAMPLE, drawn, percent, print_header, print_row, read_rows, remembered_run

# Each one's settings, and whether it is given the unlabelled posts.
MODELS = {
    "bertg, with unlabelled posts": ({"model": "bertg"}, True),
    "bertg, without": ({"model": "bertg"}, False),
    "The encoder alone": ({"model": "hat", "layout": "plain", "training": "frozen"}, False),
    "linear": ({"model": "linear"}, False),
}
HEADLINE = 10  # labels a class, at which there are several draws


def right_answers(train, test, output, per_class):
    """For each model, [draws, test posts]."""
    right = {name: [] for name in MODELS}
    for seed in range(DRAWS if per_class == HEADLINE else 1):
        labelled, others = drawn(train, per_class, seed)
        for number, (name, (settings, unlabelled)) in enumerate(MODELS.items()):
            run = output / f"posts-{per_class}-{seed}-{number}"
            chosen, _ = remembered_run(run, settings, labelled, test, unlabelled=others if unlabelled else ())
            right[name].append((chosen == test.truth).all(axis=1))
    return {name: np.array(draws) for name, draws in right.items()}


def plot(results, path):
    figure = Figure(figsize=(6.4, 3.8), dpi=130, layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(MODELS, "os^v", strict=True):
        axes.plot([*results], [100 * right[name].mean() for right in results.values()], marker=marker, label=name)
    axes.set(xscale="log", xlabel="Labelled posts in each of the 20 groups", ylabel="Test accuracy, %")
    axes.set_xticks([*results], map(str, results))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="where the answers and the cache are kept")
    parser.add_argument("--labels", type=int, nargs="+", default=[3, HEADLINE, 30, 100], help="in each class")
    arguments = parser.parse_args()
    folder, results = arguments.data / "20newsgroups", {}
    train, test = read_rows(folder / "train.jsonl.xz"), read_corpus(folder / "test.jsonl.xz")
    print_header("Labels a class", *MODELS)
    for count in arguments.labels:
        results[count] = right_answers(train, test, arguments.output, count)
        print_row(count, *percent(*(right.mean() for right in results[count].values())))
    plot(results, arguments.output / "few_labels.png")
    if HEADLINE in results:
        right = results[HEADLINE]["bertg, with unlabelled posts"]
        print(f"\nbertg's draws at {HEADLINE}:", *percent(*right.mean(axis=1)))
        print("On the posts that SetFit is tested on:", *percent(*right[:, TEST_SAMPLE].mean(axis=1)))


if __name__ == "__main__":
    main()
