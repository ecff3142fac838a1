"""The default command against `linear` on data of other shapes, which is cut from the training sets.

python benchmarks/unlike.py DATA_FOLDER [--time 10m]
"""

import argparse
import random
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from wholedoc.core.folder import read_json

from harness import percent, print_header, print_row, read_rows, train_and_test, write_rows

TESTED = 1000


def shapes(data):
    """Rows, and how many of them to train on. The last are tested, and share no post with those."""

    def shuffled(corpus):
        random.Random(0).shuffle(rows := read_rows(data / corpus / "train.jsonl.xz"))
        return rows

    posts, stories = shuffled("20newsgroups"), shuffled("reuters")
    subjects = {
        post["text"].partition("Subject:")[2].partition("\n")[0].replace("Re:", "").strip(): post for post in posts
    }
    yield "Subject lines", [{"text": line, "label": post["label"]} for line, post in subjects.items() if line], 4000
    yield "300 abstracts", shuffled("ohsumed"), 300
    reviews = [review for review in shuffled("amazon") if review["label"] not in (3, "3") and review["text"]]
    sides = [
        [r | {"label": side} for r in reviews if (int(r["label"]) > 3) == (side == "good")] for side in ("bad", "good")
    ]
    yield "Sentiment, 200 reviews", [review for pair in zip(*sides, strict=False) for review in pair], 200

    titles = [{"text": story["text"].partition("\n")[0], "label": " and ".join(story["labels"])} for story in stories]
    common = dict(Counter(title["label"] for title in titles).most_common(100))
    yield "Headlines in 100 classes", [title for title in titles if title["label"] in common], 6000

    pieces = [(post["text"].partition("\n\n")[2].split(), post["label"]) for post in posts]
    rows = [
        {"text": " ".join(words[start : start + 20]), "label": label}
        for words, label in pieces
        for start in range(0, min(len(words), 70), 20)
    ]
    yield "30,000 runs of 20 words", rows, 30_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", default="10m")
    arguments = parser.parse_args()
    print_header("Data", "`linear`", "`auto`", "Its own estimate", "Calibration error", "Training")
    for name, rows, size in shapes(arguments.data):
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            files = (
                write_rows(folder / "train.jsonl", rows[:size]),
                write_rows(folder / "test.jsonl", rows[size:][-TESTED:]),
            )
            linear = train_and_test(*files, folder / "linear", "--model", "linear")
            auto = train_and_test(*files, folder / "auto", "--time", arguments.time)
            estimate = read_json(folder / "auto/model.json")["summary"]["score"]
        scores = percent(linear["accuracy"], auto["accuracy"], estimate)
        print_row(name, *scores, f"{auto['ece']:.3f}", f"{auto['training']:.0f} s")


if __name__ == "__main__":
    main()
