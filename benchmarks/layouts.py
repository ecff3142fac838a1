"""The HAT paper's layouts and its Longformer at mini size: masked-LM loss on an equal budget, speed and memory.

python benchmarks/layouts.py DATA_FOLDER [--rulings 120] [--only loss speed]
"""

import argparse
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from wholedoc import pretrain
from wholedoc.core.labels import Labels
from wholedoc.core.layouts import NAMED
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained

import rivals
from harness import median_seconds, openings, print_header, print_row, read_rows, with_gates_open

MINI = {"from_scratch": True, "vocabulary": 4000, "window": 1024}
MODELS = {name: {"layout": name} for name in NAMED if name != "base"} | {"Longformer": {"model": "longformer"}}
TOKENS = 4000  # 4,096 with the special ones


def losses(texts, scratch):
    """One pass over the same examples in the same order, with the same tokens hidden."""
    print_header("From scratch", "Tokens", "Held-out loss before", "After")
    for name, settings in MODELS.items():
        outcome = pretrain(texts, scratch / name, **MINI, **settings)
        print_row(name, f"{outcome['tokens_seen']:,}", f"{outcome['loss_before']:.3f}", f"{outcome['loss']:.3f}")


def peak_bytes(job):
    """Of the tensors that the job makes."""
    with torch.profiler.profile(profile_memory=True) as profile:
        job()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


def costs(texts, rulings, scratch, rounds):
    """Of classifying one document. The weights are random, since neither speed nor memory depends on them."""
    pretrain(texts, source := scratch / "source", **MINI, layout="plain", epochs=0)
    jobs, kept = {}, {}
    for name, settings in MODELS.items():
        shape = {"window": 4096} if name == "Longformer" else settings | {"warm_start": "none"}
        _, model = untrained(Spec(encoder=str(source), segmenter="fixed", device="cpu", **shape), Labels((0, 1)))
        with_gates_open(model)
        documents = openings(model, rulings, TOKENS, count=1)
        jobs[name, "predict"] = lambda model=model, documents=documents: model.scores(documents)
        jobs[name, "train"] = rivals.our_training(model.network, model.runtime, model.reader(documents))
        weights = sum(parameter.nbytes for parameter in model.network.parameters())
        kept |= {(name, "predict"): weights, (name, "train"): 3 * weights}  # AdamW has two more numbers for each
    seconds = median_seconds(jobs, rounds)
    print_header(f"{TOKENS:,} tokens", "Prediction, tokens/s", "Peak MB", "Training, tokens/s", "Peak MB")
    for name in MODELS:
        keys = (name, "predict"), (name, "train")
        cells = ((TOKENS / seconds[key], (kept[key] + peak_bytes(jobs[key])) / 1e6) for key in keys)
        print_row(name, *(f"{figure:,.0f}" for pair in cells for figure in pair))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rulings", type=int, default=120, help="the budget: about 1,000 tokens of each")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["loss", "speed"])
    arguments = parser.parse_args()
    rulings = [row["text"] for row in read_rows(arguments.data / "echr/validation.jsonl.xz")]
    texts = [text[:4000] for text in rulings if len(text) > 4000][: arguments.rulings]
    with TemporaryDirectory() as scratch:
        if "loss" in arguments.only:
            losses(texts, Path(scratch))
        if "speed" in arguments.only:
            costs(texts, rulings, Path(scratch), arguments.rounds)


if __name__ == "__main__":
    main()
