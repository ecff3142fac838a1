"""Which format training chooses, and how many of fp32's decisions each format really keeps on other documents.

python benchmarks/precision.py DATA_FOLDER [--only toxic amazon] [--model bertg]

Both the training documents and the others are drawn from each corpus's training file.
"""

import argparse
import os
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from wholedoc import Classifier, load
from wholedoc.core.corpus import Corpus
from wholedoc.metrics.scores import Tally
from wholedoc.training.runtime import native_formats

from harness import percent, print_header, print_row, read_rows

TRAINING, OTHERS = 2000, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["ohsumed", "reuters", "toxic", "amazon"])
    parser.add_argument("--model", default="hat")
    arguments = parser.parse_args()
    formats = native_formats("cpu")
    print_header("Corpus", "Chosen", *(f"Kept by {f}" for f in formats[:-1]), *(f"Micro-F1 in {f}" for f in formats))
    for name in arguments.only:
        rows = random.Random(0).sample(read_rows(arguments.data / name / "train.jsonl.xz"), TRAINING + OTHERS)
        texts, labels = [row["text"] for row in rows], [row.get("labels", row.get("label")) for row in rows]
        with TemporaryDirectory() as os.environ["WHOLEDOC_CACHE"], TemporaryDirectory() as scratch:
            fitted = Classifier(arguments.model, training="frozen", device="cpu").fit(texts[OTHERS:], labels[OTHERS:])
            fitted.save(folder := Path(scratch, "model"))
            chosen = [load(folder, device="cpu", dtype=f).predictions(texts[:OTHERS]).chosen for f in formats]
        known = fitted.model_.labels
        truth = Corpus.of(texts[:OTHERS], labels[:OTHERS]).aligned_with(known).truth[:, : len(known)]
        kept = ((some == chosen[-1]).all(axis=1).mean() for some in chosen[:-1])
        scores = (Tally.of(truth, some, known.multi_label).score("micro_f1") for some in chosen)
        print_row(name, fitted.model_.summary.coarsest, *percent(*kept, *scores))


if __name__ == "__main__":
    main()
