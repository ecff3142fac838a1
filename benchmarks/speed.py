"""Prediction, training and start-up on the CPU, side by side with transformers, on real court rulings.

python benchmarks/speed.py DATA_FOLDER
"""

import argparse
import subprocess
import sys
from pathlib import Path

import torch
import transformers

from wholedoc import Document
from wholedoc.core.labels import Labels
from wholedoc.core.presets import DEFAULT_ENCODER
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained

import rivals
from harness import median_seconds, print_header, print_row, read_rows


def openings(model, texts, tokens, count):
    """The first `tokens` tokens of each of `count` rulings that have as many."""
    documents = [Document(text) for text in texts if len(text) > 7 * tokens][:count]
    return [d.up_to(end) for d, end in zip(documents, model.reader.ends_of_first(tokens, documents), strict=True)]


def ids_of(model, documents, length):
    tokenizer = model.reader.tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    return torch.tensor([encoding.ids for encoding in tokenizer.encode_batch([d.text for d in documents])])


def matrix_product_rates():
    """FLOP/s by format: no model can go faster."""
    operands = {
        t: (torch.ones(1024, 768, dtype=t), torch.ones(3072, 768, dtype=t)) for t in (torch.float32, torch.bfloat16)
    }
    seconds = median_seconds(
        {t: lambda pair=pair: torch.nn.functional.linear(*pair) for t, pair in operands.items()}, 7
    )
    return {dtype: 2 * 1024 * 768 * 3072 / time for dtype, time in seconds.items()}


def report(job, tokens, seconds, model, passes, rate):
    """`passes` is the arithmetic of the job in forward passes. Only the S blocks' linear layers are counted."""
    config = model.network.encoder.config
    flops = passes * config.kinds.count("S") * 4 * config.width * (2 * config.width + config.hidden)
    for name, time in seconds.items():
        print_row(job, name, f"{tokens / time:,.0f}", f"{time / seconds['wholedoc']:.1f}x")
    print_row(job, "the limit from matrix products", f"{rate / flops:,.0f}", "")


def prediction(texts, rates, rounds):
    _, model = untrained(Spec(encoder="FacebookAI/roberta-base", device="cpu"), Labels((0, 1)))
    documents = openings(model, texts, 4096, count=1)
    model.scores(documents)
    ids, config = ids_of(model, documents, 4096), rivals.longformer_config()
    jobs = {"wholedoc": lambda: model.scores(documents)}  # from text, where the peer is handed its tokens
    jobs["Longformer-base as shipped"] = rivals.peer_prediction(rivals.peer(config, "cpu"), ids)
    if rates[torch.bfloat16] > rates[torch.float32]:
        jobs["Longformer-base in bf16"] = rivals.peer_prediction(rivals.peer(config, "cpu", torch.bfloat16), ids)
    report("Prediction, base size", 4096, median_seconds(jobs, rounds), model, 1, max(rates.values()))


def training(texts, rates, rounds):
    _, model = untrained(Spec(encoder=DEFAULT_ENCODER, device="cpu"), Labels((0, 1)))
    documents = openings(model, texts, 512, count=8)
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(DEFAULT_ENCODER)
    jobs = {
        "wholedoc": rivals.our_training(model.network, model.runtime, model.reader(documents)),
        "transformers' defaults": rivals.peer_training(theirs, ids_of(model, documents, 512)),
    }
    report("Training, MiniLM", 8 * 512, median_seconds(jobs, rounds), model, 3, max(rates.values()))


def start_up():
    commands = {"wholedoc --help": ["-m", "wholedoc", "--help"], "import torch": ["-c", "import torch"]}
    jobs = {
        name: lambda arguments=arguments: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
        for name, arguments in commands.items()
    }
    print_header("Command", "Seconds")
    for name, seconds in median_seconds(jobs, 5).items():
        print_row(name, f"{seconds:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    texts = [row["text"] for row in read_rows(arguments.data / "echr/validation.jsonl.xz")]
    rates = matrix_product_rates()
    print("Matrix products:", ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {dtype}" for dtype, rate in rates.items()))
    print_header("Job", "Model", "Tokens a second", "wholedoc's lead")
    prediction(texts, rates, arguments.rounds)
    training(texts, rates, arguments.rounds)
    start_up()


if __name__ == "__main__":
    main()
