"""A base-size HAT against Longformer-base and ModernBERT-base on a GPU, in training and in prediction.

Weights and tokens are random, since speed depends on neither, so nothing is downloaded.

    python benchmarks/gpu.py [--documents 8] [--tokens 4096]
"""

import argparse

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import BPE

from wholedoc.core.layouts import resolve_layout
from wholedoc.nn import HatConfig, HatEncoder, Network, PerLabelPooler
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.frozen import frozen
from wholedoc.training.reading import read
from wholedoc.training.runtime import Runtime

import rivals
from harness import median_seconds, print_header, print_row
from rivals import ROOM


def as_segments(ids):
    runs = [np.concatenate([[0], ids[start : start + ROOM], [2]]) for start in range(0, len(ids), ROOM)]
    return Segments(np.concatenate(runs), np.array([len(run) for run in runs]), np.zeros((len(runs), 2), int))


def our_jobs(ids, layers, runtime):
    config = HatConfig(resolve_layout("interleaved", layers), 50265, 768, 12, 3072, 512, 512)
    pooler = PerLabelPooler(config.width)
    network = Network(HatEncoder(config), pooler, torch.nn.Linear(pooler.features, 2)).to(runtime.device)
    encoder = frozen(network.encoder, Segmenter(Tokenizer(BPE())), runtime)  # only int8 would use the tokenizer
    documents = [as_segments(row) for row in ids.cpu().numpy()]

    @torch.no_grad()
    def prediction():
        network.eval()(read(encoder, documents, runtime), runtime.packing).cpu()

    return prediction, rivals.our_training(network, runtime, documents)


def peer_jobs(ids, config, runtime):
    """In our numeric format, and without dropout, as we are."""
    dtype = runtime.floats
    config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0
    return (
        rivals.peer_prediction(rivals.peer(config, runtime.device, dtype), ids),
        rivals.peer_training(rivals.peer(config, runtime.device), ids, None if dtype == torch.float32 else dtype),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, help="fewer than the real models have, to try the script out")
    arguments = parser.parse_args()
    runtime = Runtime.choose(arguments.device, can_quantise=False)
    ids = torch.randint(10, 50_000, (arguments.documents, arguments.tokens), device=runtime.device)
    depth = {"num_hidden_layers": arguments.layers} if arguments.layers else {}
    models = {
        "wholedoc": our_jobs(ids, arguments.layers or 12, runtime),
        "Longformer-base": peer_jobs(ids, rivals.longformer_config(**depth), runtime),
        "ModernBERT-base": peer_jobs(ids, transformers.ModernBertConfig(**depth), runtime),
    }
    print(torch.cuda.get_device_name() if arguments.device == "cuda" else "", runtime)
    print_header("Job", "Model", "Tokens a second", "wholedoc's lead")
    for index, job in enumerate(["Prediction", "Training"]):
        seconds = median_seconds({name: jobs[index] for name, jobs in models.items()}, arguments.rounds)
        for name, time in seconds.items():
            print_row(job, name, f"{ids.numel() / time:,.0f}", f"{time / seconds['wholedoc']:.1f}x")


if __name__ == "__main__":
    main()
