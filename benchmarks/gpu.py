"""A base-size HAT against Longformer-base and ModernBERT-base on a GPU, in training and in prediction.

python benchmarks/gpu.py DATA_FOLDER [--documents 32] [--tokens 8192]

The documents have the lengths of court rulings. Weights and tokens are random, since speed depends on neither, so
nothing is downloaded. Each peer gets the best of several batch sizes, with its layers compiled or not. Longformer's
batches are of like length, and ModernBERT's have no padding.
"""

import argparse
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import BPE
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from wholedoc.core.layouts import resolve_layout
from wholedoc.nn import HatConfig, HatEncoder, Network, PerLabelPooler
from wholedoc.nn.attention import Runs
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.frozen import frozen
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime

import rivals
from harness import median_seconds, print_header, print_row, read_rows
from rivals import PADDING, ROOM

CHARACTERS_A_TOKEN = 4.7
LAYERS = 12
JOBS = {"Prediction": 1, "Training": 3}  # in forward passes


def as_segments(ids):
    runs = [np.concatenate([[0], ids[start : start + ROOM], [2]]) for start in range(0, len(ids), ROOM)]
    return Segments(np.concatenate(runs), np.array([len(run) for run in runs]), np.zeros((len(runs), 2), int))


def our_jobs(ids, runtime):
    config = HatConfig(resolve_layout("interleaved", LAYERS), 50265, 768, 12, 3072, 512, 512)
    pooler = PerLabelPooler(config.width)
    network = Network(HatEncoder(config), pooler, torch.nn.Linear(pooler.features, 2)).to(runtime.device)
    encoder = frozen(network.encoder, Segmenter(Tokenizer(BPE())), runtime)  # only int8 would use the tokenizer
    documents = [as_segments(row.numpy()) for row in ids]

    @torch.no_grad()
    def prediction():
        network.eval()(read(encoder, documents, runtime), runtime.packing).cpu()

    return {"Prediction": prediction, "Training": rivals.our_training(network, runtime, documents)}


class Longformer(torch.nn.Module):
    sizes = 2, 4, 8

    def __init__(self, tokens):
        super().__init__()
        self.model = rivals.peer(rivals.longformer_config(max_position_embeddings=tokens + 514), "cpu")
        self.layers = self.model.longformer.encoder.layer

    def batch(self, ids, device):
        ids = pad_sequence(ids, True, PADDING).to(device)
        return ids, (ids != PADDING).long()

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask).logits


class ModernBert(torch.nn.Module):
    """On the FlashAttention kernel that we use, with its sliding windows, and documents end to end."""

    sizes = 8, 16, 32

    def __init__(self, tokens):
        super().__init__()
        transformers.AttentionInterface.register("end_to_end", self.attention)
        config = transformers.ModernBertConfig(max_position_embeddings=tokens, attn_implementation="end_to_end")
        self.model, self.head = transformers.ModernBertModel(config), torch.nn.Linear(config.hidden_size, 2)
        self.layers = self.model.layers

    @staticmethod
    def attention(module, queries, keys, values, mask, runs, sliding_window, **_):
        inputs = (x[0].transpose(0, 1).to(values.dtype) for x in (queries, keys, values))
        window = (sliding_window - 1 if sliding_window else -1,) * 2
        return varlen_attn(*inputs, runs.edges, runs.edges, runs.longest, runs.longest, window_size=window), None

    def batch(self, ids, device):
        lengths = [*map(len, ids)]
        runs = Runs(torch.tensor(np.cumsum([0, *lengths]), dtype=torch.int32, device=device), max(lengths))
        return torch.cat(ids)[None].to(device), torch.cat([*map(torch.arange, lengths)])[None].to(device), runs

    def forward(self, ids, positions, runs):
        no_masks = dict.fromkeys(self.model.config.layer_types)
        return self.head(self.model(ids, no_masks, positions, runs=runs).last_hidden_state[0, runs.edges[:-1]])


PEERS = {"ModernBERT-base": ModernBert, "Longformer-base": Longformer}


def peer_job(job, model, ids, runtime, size):
    batches = [model.batch(ids[start : start + size], runtime.device) for start in range(0, len(ids), size)]

    @torch.no_grad()
    def prediction():
        torch.cat([model.eval()(*batch) for batch in batches]).cpu()

    def losses():
        for batch in batches:
            with runtime.autocast():
                scores = model.train()(*batch)
            yield cross_entropy(scores.float(), torch.arange(len(scores), device=runtime.device) % 2)

    return prediction if job == "Prediction" else rivals.peer_training(model, losses)


def at_its_best(job, peer, ids, runtime, compiling):
    """In our numeric format, and without dropout, as we are."""
    tried, plain = {}, peer(max(map(len, ids))).to(runtime.device, runtime.floats if job == "Prediction" else None)
    for compiled in sorted({False, compiling}):
        model = deepcopy(plain)
        for layer in model.layers if compiled else ():
            layer.compile(dynamic=True)
        for size in peer.sizes:
            setting = f"{job}, {peer.__name__}, {size} at a time{', compiled' * compiled}"
            try:
                work = peer_job(job, model, ids, runtime, size)
                tried[work] = median_seconds({"": work}, 2)[""]
                print(f"{setting}: {tried[work]:.3f} s", file=sys.stderr)
            except RuntimeError as error:  # out of memory, or it does not compile
                print(f"{setting}: {error!s:.300}", file=sys.stderr)
    return min(tried, key=tried.get)


def product_rate(runtime):
    """Operations a second in a large matrix product."""
    x = torch.randn(8192, 8192, device=runtime.device, dtype=runtime.floats)
    return 10 * 2 * len(x) ** 3 / median_seconds({"": lambda: [x @ x for _ in range(10)]}, 5)[""]


def random_documents(data, count, most_tokens):
    lengths = [len(row["text"]) / CHARACTERS_A_TOKEN for row in read_rows(data / "echr/validation.jsonl.xz")]
    lengths = np.quantile(lengths, (np.arange(count) + 0.5) / count)
    return [torch.randint(10, 50_000, (min(int(length), most_tokens),)) for length in lengths]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=8192)
    parser.add_argument("--jobs", nargs="+", default=[*JOBS], choices=JOBS)
    parser.add_argument("--peers", nargs="*", default=[*PEERS], choices=PEERS)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    runtime, ids = Runtime.choose("cuda"), random_documents(arguments.data, arguments.documents, arguments.tokens)
    tokens, ours, rate = sum(map(len, ids)), our_jobs(ids, runtime), product_rate(runtime)
    limit = rate / (2 * 12 * 768**2 * LAYERS)  # tokens a second through the S blocks' linear layers alone
    print(f"{torch.cuda.get_device_name()}, {runtime.dtype}, {rate / 1e12:.0f} TFLOP/s, {tokens:,} tokens")
    print_header("Job", "Model", "Tokens a second", "Share of the limit", "wholedoc's lead")
    for job in arguments.jobs:
        peers = {name: at_its_best(job, PEERS[name], ids, runtime, arguments.compile) for name in arguments.peers}
        seconds = median_seconds({"wholedoc": ours[job]} | peers, rounds=10)
        for name, time in seconds.items():
            share, lead = f"{JOBS[job] * tokens / time / limit:.0%}", f"{time / seconds['wholedoc']:.1f}x"
            print_row(job, name, f"{tokens / time:,.0f}", *((share, "") if name == "wholedoc" else ("", lead)))


if __name__ == "__main__":
    main()
