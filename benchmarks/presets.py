"""Every preset's prediction through Python and the command line, on short, long and mixed-length texts.

python benchmarks/presets.py DATA_FOLDER [--only hat bertg] [--characters 200000]

The command's seconds include starting Python and loading the model.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from wholedoc import load
from wholedoc.core.arrays import filled
from wholedoc.core.presets import PRESETS

from harness import median_seconds, print_header, print_row, read_rows, wholedoc, write_rows

GROUPS = "rec.sport.hockey", "sci.space", "talk.politics.mideast", "comp.windows.x"
TRAINING_POSTS = 200


def corpora(data, characters):
    posts = read_rows(data / "20newsgroups/test.jsonl.xz")
    texts = {
        "Short": [row["text"].partition("Subject:")[2].partition("\n")[0].strip() or "none" for row in posts],
        "Long": [row["text"] for row in read_rows(data / "echr/validation.jsonl.xz") if len(row["text"]) > 20_000],
        "Mixed": [row["text"] for row in posts if row["label"] in GROUPS][::7],
    }
    return {name: some[next(filled([*map(len, some)], characters))] for name, some in texts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--characters", type=int, default=200_000, help="of each kind of text")
    parser.add_argument("--only", nargs="+", default=[name for name in PRESETS if name != "one-vs-rest"])
    arguments = parser.parse_args()
    texts = corpora(arguments.data, arguments.characters)
    posts = [row for row in read_rows(arguments.data / "20newsgroups/train.jsonl.xz") if row["label"] in GROUPS]
    posts = [row | {"text": row["text"][:1000]} for row in posts[:: len(posts) // TRAINING_POSTS]]
    print_header("Model", "`train --epochs 1`", *(f"{kind}: {door}" for door in ("Python", "CLI") for kind in texts))
    with TemporaryDirectory() as scratch:
        train = write_rows(Path(scratch, "train.jsonl"), posts)
        files = [write_rows(Path(scratch, f"{kind}.jsonl"), [{"text": t} for t in texts[kind]]) for kind in texts]
        for name in arguments.only:
            _, training = wholedoc(
                "train", train, "-o", (folder := Path(scratch, name)), "--model", name, "--epochs", 1
            )
            model = load(folder)
            warm = median_seconds({kind: partial(model.predict, some) for kind, some in texts.items()}, rounds=1)
            cold = [wholedoc("predict", folder, file)[1] for file in files]
            print_row(f"`{name}`", f"{training:.0f}", *(f"{s:.2f}" for s in warm.values()), *(f"{s:.1f}" for s in cold))


if __name__ == "__main__":
    main()
