"""Each objective of `wholedoc pretrain` on court rulings, from the default encoder.

python benchmarks/pretraining.py DATA_FOLDER [--time 4m]
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from wholedoc.core.pretraining import Pretraining
from wholedoc.core.spec import choices

from harness import percent, print_header, print_row, wholedoc


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", default="4m", help="for each")
    parser.add_argument("--only", nargs="+", default=choices("objective", Pretraining))
    arguments = parser.parse_args()
    print_header("Objective", "Held-out loss before", "After", "Accuracy before", "After", "Time")
    for objective in arguments.only:
        with TemporaryDirectory() as scratch:
            flags = "-o", Path(scratch, "encoder"), "--objective", objective, "--time", arguments.time, "--json"
            printed, seconds = wholedoc("pretrain", arguments.data / "echr/validation.jsonl.xz", *flags)
        outcome = json.loads(printed)
        losses = (f"{outcome[key]:.3f}" for key in ("loss_before", "loss"))
        print_row(objective, *losses, *percent(outcome["accuracy_before"], outcome["accuracy"]), f"{seconds:.0f} s")


if __name__ == "__main__":
    main()
