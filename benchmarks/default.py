"""The default command on every corpus, each from an empty cache.

python benchmarks/default.py DATA_FOLDER OUTPUT [--time 60m] [--only CORPUS ...] [--no-test]

Models and figures that are in OUTPUT already are not made again. `--no-test` leaves the test sets unread.
"""

import argparse
import json
from pathlib import Path

from wholedoc.core.folder import read_json, write_json
from wholedoc.core.progress import duration

from harness import percent, print_header, print_row, wholedoc

CORPORA = "20newsgroups", "ohsumed", "reuters", "hyperpartisan", "echr", "toxic", "amazon"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--only", nargs="+", default=CORPORA)
    parser.add_argument("--no-test", action="store_true")
    arguments = parser.parse_args()
    print_header("Corpus", "Kept", "Training", "Held out", "Test", "Calibration error", "Test documents/s")
    for corpus in arguments.only:
        data, model = arguments.data / corpus, arguments.output / f"{corpus}-{arguments.time}"
        metric, record = "macro_f1" if corpus == "amazon" else "micro_f1", model.with_suffix(".json")
        if not record.exists():
            flags = "--text", "text", "--time", arguments.time, "--metric", metric, "--overwrite"
            write_json(record, {"training": wholedoc("train", data / "train.jsonl.xz", "-o", model, *flags)[1]})
        figures, summary = read_json(record), read_json(model / "model.json")["summary"]
        if metric not in figures and not arguments.no_test:
            output, seconds = wholedoc("evaluate", model, data / "test.jsonl.xz", "--json")
            write_json(record, figures := figures | json.loads(output) | {"testing": seconds})
        cells = ["; ".join(row["name"] for row in summary["standings"] if row["kept"]), duration(figures["training"])]
        cells += percent(summary["score"])
        if metric in figures:
            speed = figures["documents"] / figures["testing"]
            cells += [*percent(figures[metric]), f"{figures['ece']:.3f}", f"{speed:.0f}"]
        print_row(f"`{corpus}`", *cells)


if __name__ == "__main__":
    main()
