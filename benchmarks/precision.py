"""Which format training chooses, and how many of fp32's decisions each format really keeps on other documents.

python benchmarks/precision.py DATA_FOLDER [--only toxic amazon] [--model bertg]

Both the training documents and the others are drawn from each corpus's training file.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from wholedoc import Classifier, load
from wholedoc.core.corpus import Corpus
from wholedoc.metrics.scores import Tally
from wholedoc.training.runtime import native_formats

from harness import empty_cache, percent, print_header, print_row, read_rows

TRAINING, OTHERS = 2000, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["ohsumed", "reuters", "toxic", "amazon"])
    parser.add_argument("--model", default="hat")
    arguments = parser.parse_args()
    formats = ["auto", *native_formats("cpu")]
    print_header(
        "Corpus", "`auto` is", "Ends in fp32", *(f"Kept by `{f}`" for f in formats[:-1]), "Micro-F1", "In fp32"
    )
    for name in arguments.only:
        rows = random.Random(0).sample(read_rows(arguments.data / name / "train.jsonl.xz"), TRAINING + OTHERS)
        texts, labels = [row["text"] for row in rows], [row.get("labels", row.get("label")) for row in rows]
        with empty_cache(), TemporaryDirectory() as scratch:
            fitted = Classifier(arguments.model, training="frozen", device="cpu").fit(texts[OTHERS:], labels[OTHERS:])
            fitted.save(folder := Path(scratch, "model"))
            answers = [load(folder, device="cpu", dtype=f).predictions(texts[:OTHERS]) for f in formats]
        trained, (auto, *_, exact) = fitted.model_, answers
        dtype = next((f for f in formats if f in trained.summary.close_calls), "fp32")
        again = np.isclose(auto.probabilities, exact.probabilities, atol=0, rtol=1e-4).all(axis=1).mean()
        kept = ((some.chosen == exact.chosen).all(axis=1).mean() for some in answers[:-1])
        truth = Corpus.of(texts[:OTHERS], labels[:OTHERS]).aligned_with(trained.labels).truth[:, : len(trained.labels)]
        scores = (Tally.of(truth, some.chosen, trained.labels.multi_label).score("micro_f1") for some in (auto, exact))
        print_row(name, dtype, *percent(again, *kept, *scores))


if __name__ == "__main__":
    main()
