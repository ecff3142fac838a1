"""MAGNET on Reuters, and ablations of its head, its adjacency, the loss and the word vectors.

python benchmarks/reuters.py DATA_FOLDER OUTPUT_FOLDER [--only targets heads words]
"""

import argparse
import shlex
from pathlib import Path

from wholedoc.core.spec import choices
from wholedoc.data.reading import read_corpus
from wholedoc.metrics.scores import Tally
from wholedoc.workflows.evaluate import scorable

from harness import chosen_by, percent, print_header, print_row, train_and_test, train_each

TARGETS = {"magnet": "--model magnet", "hat-magnet": "--model hat --head magnet"}
FROZEN = "--model hat --training frozen"
HEADS = {
    "linear": FROZEN,
    **{kind: f"{FROZEN} --head magnet --adjacency {kind}" for kind in choices("adjacency")},
    **{loss: f"{FROZEN} --loss {loss}" for loss in ("class-balanced", "asymmetric")},
}


def whole_runs(runs, train, test, output):
    print_header("Model", "Micro-F1", "Macro-F1", "Training")
    for name, options in runs.items():
        figures = train_and_test(train, test, output / name, *shlex.split(options))
        print_row(name, *percent(figures["micro_f1"], figures["macro_f1"]), f"{figures['training']:.0f} s")


def heads(train, test, output):
    models = train_each(HEADS, train, output)
    test = scorable(read_corpus(test), models["linear"].labels)
    print_header("On one frozen encoder", "Validation micro-F1", "Micro-F1", "Macro-F1")
    for name, trained in models.items():
        tally = Tally.of(test.truth, chosen_by(trained, test.documents, output), multi_label=True)
        print_row(name, *percent(trained.summary.score, tally.micro_f1, tally.macro_f1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="where the models are kept")
    parser.add_argument("--only", nargs="+", default=["targets", "heads", "words"])
    arguments = parser.parse_args()
    paths = *(arguments.data / f"reuters/{part}.jsonl.xz" for part in ("train", "test")), arguments.output
    if "targets" in arguments.only:
        whole_runs(TARGETS, *paths)
    if "heads" in arguments.only:
        heads(*paths)
    if "words" in arguments.only:
        glove = shlex.quote(str(arguments.data / "glove.6B.50d.50k.txt.xz"))
        whole_runs({"cnn-glove": f"--model cnn --word-vectors {glove}", "cnn-embeddings": "--model cnn"}, *paths)


if __name__ == "__main__":
    main()
