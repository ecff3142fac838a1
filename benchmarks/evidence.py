"""Whether `explain` finds what decides a label, and what it costs.

python benchmarks/evidence.py DATA_FOLDER OUTPUT [--model linear hybrid] [--only planted deletion cost] [--validation]

Models that are in OUTPUT already are not trained again.
"""

import argparse
import random
from functools import partial
from pathlib import Path

import numpy as np

from wholedoc import Classifier, Document, load
from wholedoc.text.passages import passages

from harness import median_seconds, percent, print_header, print_row, read_rows, wholedoc
from one_sentence import TASKS, documents

CASES = 100


def planted(arguments):
    """One sentence among 900 words of posts decides the label. A wrong label counts as a miss."""
    posts = read_rows(arguments.data / "20newsgroups/train.jsonl.xz")
    others = posts[1::2] if arguments.validation else read_rows(arguments.data / "20newsgroups/test.jsonl.xz")
    print_header("Deciding sentence", "Model", "Right label", "It is the top passage")
    for task, sentences in TASKS.items():
        rng = random.Random(1)
        train, test = ([*documents(some, sentences, n, rng, True)] for some, n in ((posts[::2], 160), (others, CASES)))
        for model in arguments.model:
            clf = Classifier(model, epochs=0).fit([r["text"] for r in train], [r["label"] for r in train])
            found = [
                (row["sentence"], each["evidence"].get(row["label"]))
                for row, each in zip(test, clf.explain([row["text"] for row in test]), strict=True)
            ]
            right = np.mean([some is not None for _, some in found])
            on_top = np.mean([bool(some) and sentence in some[0]["text"] for sentence, some in found])
            print_row(task, f"`{model}`", *percent(right, on_top))


def deletion(arguments):
    """The fall in the likeliest label's probability without its passages, or without as much of other sentences."""
    print_header("Model", "Text deleted", "Fall without the evidence", "Without random text", "Ratio")
    for model in arguments.model:
        clf, rng, cases = court_model(arguments, model), random.Random(0), []
        for text in rulings(arguments):
            (found,) = clf.explain([text])
            if found["evidence"]:
                label = max(found["evidence"], key=found["scores"].get)
                spans = [(p["start"], p["end"]) for p in found["evidence"][label]]
                shorter = without(text, spans), without(text, as_much(text, spans, rng))
                falls = [found["scores"][label] - r["scores"][label] for r in clf.predictions(shorter).records()]
                cases.append([1 - len(shorter[0]) / len(text), *falls])
            if len(cases) == CASES:
                break
        share, ours, chance = np.mean(cases, axis=0)
        print_row(f"`{model}`", f"{share:.0%}", f"{ours:.3f}", f"{chance:.3f}", f"{ours / abs(chance):.1f}")


def cost(arguments):
    """The time of `explain` over that of `predict`, with one label to a text, so that each has one to explain."""
    posts, long = read_rows(arguments.data / "20newsgroups/train.jsonl.xz")[::50], " ".join(rulings(arguments)[:200])
    shapes = {
        "One line": [long[:80]],
        "300 lines": [long[start : start + 80] for start in range(0, 24_000, 80)],
        "50 posts": [post["text"] for post in posts[:50]],
        "10,000 characters": [long[:10_000]],
        "100,000": [long[:100_000]],
        "1,000,000": [long[:1_000_000]],
    }
    print_header("Model", *shapes)
    for model in arguments.model:
        clf = Classifier(model, epochs=0).fit([post["text"] for post in posts], [post["label"] for post in posts])
        ratios = []
        for texts in shapes.values():
            jobs = {"predict": partial(clf.predictions, texts), "explain": partial(clf.explain, texts)}
            seconds = median_seconds(jobs, 1 if sum(map(len, texts)) > 20_000 and model != "linear" else 5)
            ratios.append(f"{seconds['explain'] / seconds['predict']:.1f}")
        print_row(f"`{model}`", *ratios)


def court_model(arguments, model):
    if not (folder := arguments.output / model).exists():
        wholedoc("train", arguments.data / "echr/train.jsonl.xz", "-o", folder, "--model", model, "--time", "3m")
    return load(folder)


def rulings(arguments):
    rows = read_rows(arguments.data / f"echr/{'validation' if arguments.validation else 'test'}.jsonl.xz")
    return [row["text"] for row in random.Random(0).sample(rows, len(rows))]


def as_much(text, spans, rng):
    """Random sentences, of which the last is cut so that the amounts are equal."""
    left, sentences = sum(end - start for start, end in spans), [*passages(Document(text))]
    for start, end in rng.sample(sentences, len(sentences)):
        if left > 0:
            yield start, min(end, start + left)
            left -= end - start


def without(text, spans):
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return text


def main():
    measures = {"planted": planted, "deletion": deletion, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--model", nargs="+", default=["linear", "hybrid"])
    parser.add_argument("--only", nargs="+", default=[*measures], choices=measures)
    parser.add_argument("--validation", action="store_true", help="leave the test sets unread")
    arguments = parser.parse_args()
    for name in arguments.only:
        measures[name](arguments)


if __name__ == "__main__":
    main()
