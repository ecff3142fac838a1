"""Each network's speed on Reuters stories, beside the limit that its matrix products set.

python benchmarks/presets.py DATA_FOLDER
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from wholedoc import Document
from wholedoc.core.labels import Labels
from wholedoc.core.presets import PRESETS, with_defaults
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained
from wholedoc.models.neural.cached import CachingWordEncoder
from wholedoc.nn import HatEncoder

import rivals
from harness import median_seconds, print_header, print_row, read_rows
from speed import matrix_product_rates

BATCH = 32


def multiplications(part, segments):
    """In one forward pass of an encoder or a word layer."""
    lengths = [int(length) for document in segments for length in document.lengths]
    if not isinstance(part, HatEncoder):
        return sum(lengths) * sum(weight.numel() for weight in part.parameters() if weight.ndim == 2)
    width, hidden = part.config.width, part.config.hidden
    per_layer = sum(length * width * (4 * width + 2 * hidden + 2 * length) for length in lengths)
    return per_layer * part.config.kinds.count("S")


def row(name, texts, rate, rounds):
    spec, model = untrained(with_defaults(Spec(model=name, device="cpu")), Labels((0, 1)))
    documents = [Document(text) for text in texts]
    if spec.max_tokens:
        documents = [*map(Document.up_to, documents, model.reader.ends_of_first(spec.max_tokens, documents))]
    network, segments = model.network, model.reader(documents)
    reading = multiplications(network.source, segments) if isinstance(network.source, HatEncoder) else 0
    work = {"prediction": reading, "training": 3 * reading}
    if spec.word_layer:  # no gradient reaches the word vectors, and after the first epoch they come from the cache
        layer = multiplications(network.encoder.layer, segments)
        work = {"prediction": reading + layer, "training": 2 * layer}
    seconds = median_seconds({"prediction": lambda: model.scores(documents)}, rounds)
    if spec.word_vectors == "contextual":
        network.encoder = CachingWordEncoder(network.source, network.encoder, model.runtime)
    seconds |= median_seconds({"training": rivals.our_training(network, model.runtime, segments)}, rounds)
    return [
        cell
        for job in work
        for cell in (f"{len(texts) / seconds[job]:,.0f}", f"{2 * work[job] / seconds[job] / rate:.0%}")
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", nargs="+", default=[name for name in PRESETS if PRESETS[name].family == "neural"])
    arguments = parser.parse_args()
    texts = [row["text"] for row in read_rows(arguments.data / "reuters/train.jsonl.xz")[::200][:BATCH]]
    rate = max(matrix_product_rates().values())
    torch.manual_seed(0)
    print_header("Model", "Prediction, documents/s", "Of the limit", "Training, documents/s", "Of the limit")
    with TemporaryDirectory() as os.environ["WHOLEDOC_CACHE"]:
        for name in arguments.only:
            print_row(name, *row(name, texts, rate, arguments.rounds))


if __name__ == "__main__":
    main()
