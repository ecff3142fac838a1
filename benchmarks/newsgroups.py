"""RoBERT, ToBERT and their baselines on 20 Newsgroups, and what reading on past 512 tokens gains.

python benchmarks/newsgroups.py DATA_FOLDER OUTPUT_FOLDER
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from wholedoc.data.reading import read_corpus
from wholedoc.workflows.evaluate import scorable

from harness import chosen_by, percent, print_header, print_row, train_each

RUNS = {  # all share the first one's first stage
    "robert": "--model robert",
    "tobert": "--model tobert",
    "robert-posteriors": "--model robert --pool-over posteriors",
    "attention": "--model robert --pooler attention",
    "average": "--model robert --pooler average",
    "vote": "--model robert --pooler vote",
}


def as_bert(average):
    """`bert` is the `average` pooler on one window. This one has the tuned weights that the other models have."""
    reader = replace(average.model.reader, cut="first", length=512)
    spec = replace(average.spec, max_tokens=reader.room)
    return replace(average, spec=spec, model=replace(average.model, reader=reader))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="where the models and their cache are kept")
    arguments = parser.parse_args()
    models = train_each(RUNS, arguments.data / "20newsgroups/train.jsonl.xz", arguments.output)
    bert = as_bert(models["average"])
    test = scorable(read_corpus(arguments.data / "20newsgroups/test.jsonl.xz"), bert.labels)
    long = np.array(bert.model.reader.ends_of_first(512, test.documents)) < test.lengths

    print_header("Model", "Validation", "Test", f"The {long.sum():,} test posts over 512 tokens")
    right = {}
    for name, trained in models.items():
        right[name] = (chosen_by(trained, test.documents, arguments.output) == test.truth).all(axis=1)
        print_row(name, *percent(trained.summary.score, right[name].mean(), right[name][long].mean()))
    truncated = (bert.predict(test.select(long)).chosen == test.truth[long]).all(axis=1)
    print_row("bert", "", "", *percent(truncated.mean()))
    gain = right["robert"][long].astype(int) - truncated
    print(
        "\nrobert gains {} points on them, with a standard error of {}.".format(
            *percent(gain.mean(), gain.std() / len(gain) ** 0.5)
        )
    )


if __name__ == "__main__":
    main()
