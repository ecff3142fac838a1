"""SetFit (Tunstall et al. 2022) on the encoder and the labels of `few_labels.py`. It needs `pip install setfit`.

python benchmarks/setfit_peer.py DATA_FOLDER
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from datasets import Dataset
from sentence_transformers.sentence_transformer.losses import BatchAllTripletLoss
from setfit import SetFitModel, Trainer, TrainingArguments

from wholedoc.core.presets import DEFAULT_ENCODER

from harness import DRAWS, TEST_SAMPLE, drawn, percent, print_header, print_row, read_rows

PER_CLASS = 10
VALIDATION_POSTS = 500

# Left to itself SetFit trains on every pair of posts, which is 2,375 steps and hours on two cores for each draw.
SETTINGS = {
    "head alone": None,
    "pairs, 100 steps": {"max_steps": 100, "body_learning_rate": 1e-4},
    "triplets, 5 epochs": {"loss": BatchAllTripletLoss, "num_epochs": 5, "batch_size": 40, "body_learning_rate": 1e-4},
}


# Its fastest format. Weights change at every step, so their casts cannot be kept.
FAST = torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False), cache_enabled=False)


@FAST
def trained(rows, settings):
    start = time.perf_counter()
    model = SetFitModel.from_pretrained(DEFAULT_ENCODER, head_params={"C": 10})
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    if settings is None:
        model.fit(texts, labels, num_epochs=1)
    else:
        numbers = np.unique(labels, return_inverse=True)
        model.labels = numbers[0].tolist()
        with TemporaryDirectory() as folder:
            quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
            data = Dataset.from_dict({"text": texts, "label": numbers[1]})
            Trainer(model, TrainingArguments(folder, **quiet, **settings), train_dataset=data).train()
    return model, time.perf_counter() - start


@FAST
def accuracy(model, rows):
    return np.mean(np.array(model.predict([row["text"] for row in rows])) == [row["label"] for row in rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data / "20newsgroups"
    train = read_rows(folder / "train.jsonl.xz")
    labelled, others = drawn(train, PER_CLASS, seed=0)

    print_header("Settings", "Validation", "Training")
    tried = {}
    for name, settings in SETTINGS.items():
        model, seconds = trained(labelled, settings)
        tried[name] = accuracy(model, others[:VALIDATION_POSTS]), model
        print_row(name, *percent(tried[name][0]), f"{seconds:.0f} s")
    best = max(tried, key=lambda name: tried[name][0])

    test = read_rows(folder / "test.jsonl.xz")[TEST_SAMPLE]
    print_header("Draw", f"{best}, on {len(test):,} test posts")
    for seed in range(DRAWS):
        model = trained(drawn(train, PER_CLASS, seed)[0], SETTINGS[best])[0] if seed else tried[best][1]
        print_row(seed, *percent(accuracy(model, test)))


if __name__ == "__main__":
    main()
