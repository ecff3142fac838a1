"""The precision that the review queue promises, beside what it gets on the test sets.

python benchmarks/review.py DATA_FOLDER [--model linear] [--only CORPUS ...] [--target 0.95]

With `--unshifted`, a fifth of the training set stands in for the test set.
"""

import argparse
import random
from pathlib import Path

from wholedoc import Classifier

from default import CORPORA
from harness import empty_cache, percent, print_header, print_row, read_rows


def texts_and_labels(rows):
    return [row["text"] for row in rows], [row.get("label", row.get("labels")) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="linear")
    parser.add_argument("--only", nargs="+", default=CORPORA)
    parser.add_argument("--target", type=float, default=0.95)
    parser.add_argument("--unshifted", action="store_true")
    arguments = parser.parse_args()
    print_header("Corpus", "Stated share", "Automated", "Their precision", "Unfamiliar", "Labels out of reach")
    for corpus in arguments.only:
        train = read_rows(arguments.data / corpus / "train.jsonl.xz")
        if arguments.unshifted:
            random.Random(0).shuffle(train)
            train, test = train[len(train) // 5 :], train[: len(train) // 5]
        else:
            test = read_rows(arguments.data / corpus / "test.jsonl.xz")
        with empty_cache():
            clf = Classifier(arguments.model, target_precision=arguments.target).fit(*texts_and_labels(train))
        figures, queue = clf.evaluate(*texts_and_labels(test)), clf.model_.review
        precision = percent(figures["automated_precision"]) if figures["automated"] else [""]
        strange = queue.familiarity.finds_strange([row["text"] for row in test]).mean()
        barred = f"{len(queue.out_of_reach(clf.model_.labels))} of {len(clf.classes_)}"
        print_row(f"`{corpus}`", *percent(queue.automated, figures["automated"]), *precision, *percent(strange), barred)


if __name__ == "__main__":
    main()
