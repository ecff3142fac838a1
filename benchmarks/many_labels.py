"""The peak memory of `magnet` with 2,000 labels, on made-up documents that name their own labels.

python benchmarks/many_labels.py [--time 60s]
"""

import argparse
import random
import resource
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import wholedoc, write_rows

LABELS = 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="60s")
    arguments, rng = parser.parse_args(), random.Random(0)
    sets = [[f"topic {n % LABELS}", *(f"topic {rng.randrange(LABELS)}" for _ in range(3))] for n in range(2 * LABELS)]
    rows = [{"text": f"A report on {', '.join(labels)}. " * 6, "labels": labels} for labels in sets]
    with TemporaryDirectory() as folder:
        data = write_rows(Path(folder) / "data.jsonl", rows)
        wholedoc("train", data, "-o", Path(folder) / "model", "--model", "magnet", "--time", arguments.time)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
