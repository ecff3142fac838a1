"""A label that one sentence decides, after 900 words of other text, learned from 160 documents.

The other text is newsgroup posts. The deciding sentences are model-written.

    python benchmarks/one_sentence.py DATA_FOLDER [--model auto hat linear]
"""

import argparse
import random
import tempfile
from pathlib import Path

from harness import print_header, print_row, read_rows, train_and_test, write_rows

TASKS = {
    "subject": {
        "medical": [
            "The patient was admitted to hospital with acute pneumonia.",
            "Doctors prescribed antibiotics after the blood test showed an infection.",
            "The surgeon removed the tumour and the wound healed well.",
        ],
        "financial": [
            "The company reported a sharp fall in quarterly profits.",
            "The bank raised its interest rate on mortgages and loans.",
            "Shareholders approved the dividend after the merger closed.",
        ],
    },
    "outcome": {
        "granted": [
            "The committee approved the application and granted the permit.",
            "The request was granted in full by the board.",
            "The panel accepted the proposal without changes.",
        ],
        "refused": [
            "The committee rejected the application and refused the permit.",
            "The request was denied in full by the board.",
            "The panel turned the proposal down.",
        ],
    },
}


def documents(posts, sentences, count, rng, anywhere=False):
    for number in range(count):
        words = []
        while len(words) < 900:
            words += rng.choice(posts)["text"].split()
        label = list(sentences)[number % len(sentences)]
        place, sentence = rng.randrange(1, 900) if anywhere else 900, rng.choice(sentences[label])
        before, after = " ".join(words[:place]), " ".join(words[place:900])
        text = f"{before}. {sentence} {after[:1].upper()}{after[1:]}".rstrip()
        yield {"text": text, "label": label, "sentence": sentence}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", nargs="+", default=["auto"])
    parser.add_argument("--task", nargs="+", default=list(TASKS))
    arguments, options = parser.parse_known_args()
    posts = {part: read_rows(arguments.data / f"20newsgroups/{part}.jsonl.xz") for part in ("train", "test")}
    print_header("Deciding sentence", "Model", "Accuracy", "Training")
    for task in arguments.task:
        with tempfile.TemporaryDirectory() as scratch:
            folder, rng = Path(scratch), random.Random(1)
            train = write_rows(folder / "train.jsonl", documents(posts["train"], TASKS[task], 160, rng))
            test = write_rows(folder / "test.jsonl", documents(posts["test"], TASKS[task], 100, rng))
            for model in arguments.model:
                figures = train_and_test(train, test, folder / model, "--model", model, "--text", "text", *options)
                print_row(task, model, f"{figures['accuracy']:.0%}", f"{figures['training']:.0f} s")


if __name__ == "__main__":
    main()
