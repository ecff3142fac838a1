"""The segment, pair and choice tasks, made from real text and run through the command line.

python benchmarks/tasks.py DATA_FOLDER [--only segments pair choice]
"""

import argparse
import random
import shlex
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import percent, print_header, print_row, read_rows, train_and_test, write_rows

GROUPS = "rec.sport.hockey", "sci.space", "talk.politics.mideast", "comp.windows.x"
SIZES = {"train": 400, "test": 200}


def segments(data, part, rng):
    """The start of a post, among sentences of reviews. Every segment has the post's group, which only one shows."""
    posts = [row for row in read_rows(data / f"20newsgroups/{part}.jsonl.xz") if row["label"] in GROUPS]
    reviews = [row["text"].split(".")[0][:60] for row in read_rows(data / f"amazon/{part}.jsonl.xz")]
    for post in rng.sample(posts, SIZES[part]):
        text = [post["text"].partition("Subject:")[2].partition("\n")[0][:80], *rng.sample(reviews, 3)]
        yield {"text": rng.sample(text, 4), "label": [post["label"]] * 4}


def abstracts_with_titles(data, part, rng):
    """The end of each abstract, with its own title and three others from its class of diseases."""
    papers, titles = read_rows(data / f"ohsumed/{part}.jsonl.xz"), defaultdict(set)
    for paper in papers:
        titles[paper["label"]].add(paper["text"].partition("\n")[0])
    for paper in rng.sample(papers, SIZES[part]):
        title, *sentences = paper["text"].strip().split("\n")
        yield " ".join(sentences[-2:]), title, rng.sample(sorted(titles[paper["label"]] - {title}), 3)


def pair(data, part, rng):
    for number, (text, title, others) in enumerate(abstracts_with_titles(data, part, rng)):
        yield {"text": text, "hypothesis": others[0] if number % 2 else title, "label": not number % 2}


def choice(data, part, rng):
    for text, title, others in abstracts_with_titles(data, part, rng):
        options = rng.sample([title, *others], 4)
        yield {"text": text, "question": "What is its title?", "options": options, "label": options.index(title)}


POOLERS = "--training frozen", "--training frozen --pooler last"
RUNS = {segments: ("--layout interleaved", "--layout flat"), pair: POOLERS, choice: POOLERS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[task.__name__ for task in RUNS])
    arguments = parser.parse_args()
    print_header("Task", "Flags", "Test accuracy")
    for task in (task for task in RUNS if task.__name__ in arguments.only):
        with TemporaryDirectory() as scratch:
            rows = {part: task(arguments.data, part, random.Random(0)) for part in SIZES}
            files = [write_rows(Path(scratch, f"{part}.jsonl"), rows[part]) for part in SIZES]
            for number, flags in enumerate(RUNS[task]):
                options = "--model", "hat", "--task", task.__name__, *shlex.split(flags)
                figures = train_and_test(*files, Path(scratch, str(number)), *options)
                print_row(task.__name__, f"`{flags}`", *percent(figures["accuracy"]))


if __name__ == "__main__":
    main()
