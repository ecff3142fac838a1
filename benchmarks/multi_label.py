"""Every model on Reuters and toxic comments: the same split and time budget, and an empty cache for each.

python benchmarks/multi_label.py DATA_FOLDER [--time 2m] [--only linear cnn]
"""

import argparse
import json
from pathlib import Path

from wholedoc.core.presets import PRESETS

from harness import percent, print_header, print_row, wholedoc

CORPORA = "reuters", "toxic"


def cells(corpus, model, time):
    files = corpus / "train.jsonl.xz", "--test", corpus / "test.jsonl.xz"
    rows = json.loads(wholedoc("compare", *files, "--model", model, "--time", time, "--json")[0])["rows"]
    row = next(row for row in rows if row["model"] == model)
    score = "{} ({} to {})".format(*percent(row["score"], *row["interval"]))
    return score, *percent(row["macro_f1"]), f"{row['training_seconds']:.0f} s", f"{row['documents_per_second']:,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", default="2m")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PRESETS,
        default=[name for name in PRESETS if name != "one-vs-rest" and PRESETS[name].family != "graph"],
    )
    arguments = parser.parse_args()
    print_header(
        "Model", *(title for name in CORPORA for title in (f"{name} micro-F1", "Macro-F1", "Training", "Documents/s"))
    )
    for model in arguments.only:
        print_row(model, *(cell for name in CORPORA for cell in cells(arguments.data / name, model, arguments.time)))


if __name__ == "__main__":
    main()
