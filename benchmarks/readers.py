"""How long each format takes to read, beside the quickest model that could follow it.

python benchmarks/readers.py DATA_FOLDER [--rows 1000 100000]

Each row is up to 80 words of a newsgroup post. The tests' own writers make the files, so it needs the `dev` extra.
"""

import argparse
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from wholedoc import Classifier
from wholedoc.data.reading import read_corpus

from harness import print_header, print_row, read_rows

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import papers

TABLES = "plain.csv", "excel.txt", "a.csv.gz", "a.jsonl", "list.json", "a.parquet", "a.xlsx"
DOCUMENTS = {"txt": str, "html": "<p>{}</p>".format, "pdf": papers.pdf}
MOST_FILES = 10_000


def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def timings(rows, folder):
    for name in TABLES:
        yield f"`{name}`", seconds(read_corpus, papers.write_all(folder, {name: papers.TABLES[name](rows)}) / name)
    lines = "".join(f"__label__{label} {text}\n" for _, text, label in rows[1:])
    yield "fastText", seconds(read_corpus, papers.write_all(folder, {"a.train": lines}) / "a.train")
    yield "A pandas frame", seconds(read_corpus, papers.frame(rows))
    texts, labels = ([row[column] for row in rows[1:]] for column in (1, 2))
    yield "`linear`, training", seconds((clf := Classifier("linear")).fit, texts, labels)
    yield "`linear`, predicting", seconds(clf.predict, texts)
    for kind, write in DOCUMENTS.items():
        files = {f"{label}/{n}.{kind}": write(text.replace("(", "")) for n, text, label in rows[1 : MOST_FILES + 1]}
        yield (
            f"A folder of `.{kind}`, {MOST_FILES:,} at most",
            seconds(read_corpus, papers.write_all(folder / kind, files)),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    arguments = parser.parse_args()
    posts, rng, columns = read_rows(arguments.data / "20newsgroups/train.jsonl.xz"), random.Random(0), []
    for size in 100, *arguments.rows:  # the first loads the libraries
        rows = [["id", "text", "label"]]
        for number, post in enumerate(rng.choices(posts, k=size)):
            start = rng.randrange(len(words := post["text"].split()) // 2)
            rows.append([str(number), " ".join(words[start : start + 80]), post["label"]])
        with TemporaryDirectory() as scratch:
            columns.append(dict(timings(rows, Path(scratch))))
    print_header("Seconds", *(f"{size:,} rows" for size in arguments.rows))
    for name in columns[0]:
        print_row(name, *(f"{column[name]:.2f}" for column in columns[1:]))


if __name__ == "__main__":
    main()
