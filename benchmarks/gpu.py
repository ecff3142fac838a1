"""A base-size HAT against Longformer-base and ModernBERT-base on a GPU, in training and in prediction.

python benchmarks/gpu.py DATA_FOLDER [--documents 32] [--tokens 8192]

The documents have the lengths of court rulings. Weights and tokens are random, since speed depends on neither, so
nothing is downloaded. Each peer gets batches of like length, and the best of several sizes, compiled or not.
"""

import argparse
import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import BPE
from torch.nn.utils.rnn import pad_sequence

from wholedoc.core.layouts import resolve_layout
from wholedoc.nn import HatConfig, HatEncoder, Network, PerLabelPooler
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.frozen import frozen
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime

import rivals
from harness import median_seconds, print_header, print_row, read_rows
from rivals import PADDING, ROOM

CHARACTERS_A_TOKEN = 4.7
JOBS = {"Prediction": 1, "Training": 3}  # in forward passes


def as_segments(ids):
    runs = [np.concatenate([[0], ids[start : start + ROOM], [2]]) for start in range(0, len(ids), ROOM)]
    return Segments(np.concatenate(runs), np.array([len(run) for run in runs]), np.zeros((len(runs), 2), int))


def our_jobs(ids, layers, runtime):
    config = HatConfig(resolve_layout("interleaved", layers), 50265, 768, 12, 3072, 512, 512)
    pooler = PerLabelPooler(config.width)
    network = Network(HatEncoder(config), pooler, torch.nn.Linear(pooler.features, 2)).to(runtime.device)
    encoder = frozen(network.encoder, Segmenter(Tokenizer(BPE())), runtime)  # only int8 would use the tokenizer
    documents = [as_segments(row.numpy()) for row in ids]

    @torch.no_grad()
    def prediction():
        network.eval()(read(encoder, documents, runtime), runtime.packing).cpu()

    return {"Prediction": prediction, "Training": rivals.our_training(network, runtime, documents)}


def peer_job(job, ids, config, runtime, size, compiled):
    """In our numeric format, and without dropout, as we are."""
    config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0
    parts = (ids[start : start + size] for start in range(0, len(ids), size))
    batches = [pad_sequence(part, True, PADDING).to(runtime.device) for part in parts]
    model = rivals.peer(config, runtime.device, runtime.floats if job == "Prediction" else torch.float32)
    model = torch.compile(model, dynamic=True) if compiled else model
    if job == "Training":
        return rivals.peer_training(model, batches, None if runtime.floats == torch.float32 else runtime.floats)
    return lambda: [rivals.peer_prediction(model, batch)() for batch in batches]


def at_its_best(make, sizes, compiling):
    tried = {}
    for setting in product(sizes, {False, compiling}):
        try:
            tried[setting] = median_seconds({"": make(*setting)}, 1)[""]
        except RuntimeError as error:  # out of memory, or it does not compile
            print(f"Not with {setting}: {error!s:.100}", file=sys.stderr)
    return make(*min(tried, key=tried.get))


def product_rate(runtime):
    """Operations a second in a large matrix product."""
    size = 8192 if runtime.device.type == "cuda" else 1024
    x = torch.rand(size, size, device=runtime.device, dtype=runtime.floats)
    return 2 * size**3 / median_seconds({"": lambda: x @ x}, 10)[""]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--batches", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, help="fewer than the real models have, to try the script out")
    arguments = parser.parse_args()
    runtime, layers = Runtime.choose(arguments.device, can_quantise=False), arguments.layers or 12
    lengths = [len(row["text"]) / CHARACTERS_A_TOKEN for row in read_rows(arguments.data / "echr/validation.jsonl.xz")]
    lengths = np.quantile(lengths, (np.arange(arguments.documents) + 0.5) / arguments.documents)
    ids = [torch.randint(10, 50_000, (min(int(length), arguments.tokens),)) for length in lengths]
    depth = {"num_hidden_layers": arguments.layers} if arguments.layers else {}
    peers = {
        "Longformer-base": rivals.longformer_config(max_position_embeddings=arguments.tokens + 514, **depth),
        "ModernBERT-base": transformers.ModernBertConfig(**depth),
    }
    tokens, ours = sum(map(len, ids)), our_jobs(ids, layers, runtime)
    limit = product_rate(runtime) / (2 * 12 * 768**2 * layers)  # tokens a second through our linear layers alone
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else "", runtime, f"{tokens:,} tokens")
    print_header("Job", "Model", "Tokens a second", "Share of the limit", "wholedoc's lead")
    for job, passes in JOBS.items():
        jobs = {"wholedoc": ours[job]}
        for name, config in peers.items():
            jobs[name] = at_its_best(partial(peer_job, job, ids, config, runtime), arguments.batches, arguments.compile)
        seconds = median_seconds(jobs, arguments.rounds)
        for name, time in seconds.items():
            share, lead = f"{passes * tokens / time / limit:.0%}", f"{time / seconds['wholedoc']:.1f}x"
            print_row(job, name, f"{tokens / time:,.0f}", *((share, "") if name == "wholedoc" else ("", lead)))


if __name__ == "__main__":
    main()
