"""Text in and scores out on the CPU, side by side with each peer at its best. It needs `pip install onnx onnxruntime`.

python benchmarks/speed.py DATA_FOLDER [--only prediction base training linear latency length]
"""

import argparse
import random
import resource
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from multiprocessing import get_context
from pathlib import Path

import torch
import transformers

from wholedoc import Classifier, Document
from wholedoc.core.labels import Labels
from wholedoc.core.presets import DEFAULT_ENCODER
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import untrained
from wholedoc.training.runtime import Runtime, native_formats

import rivals
from harness import (
    empty_cache,
    median_seconds,
    openings,
    print_header,
    print_row,
    product_rates,
    read_rows,
    with_gates_open,
)

FORMATS = native_formats("cpu")
FLOATS = Runtime.choose("cpu").floats
LENGTHS = 10_000, 100_000, 1_000_000


def hat(encoder=DEFAULT_ENCODER):
    return with_gates_open(untrained(Spec(encoder=encoder, device="cpu"), Labels((0, 1)))[1])


def tokens_in(model, texts):
    return sum(len(s.ids) - 2 * len(s) for s in model.reader([*map(Document, texts)]))


def pace_and_peak(text, tokens):
    model = hat()
    [document] = openings(model, [text], tokens, count=1)
    model.scores([Document(text[:20_000])])
    [seconds] = median_seconds({"": lambda: model.scores([document])}, 1 if tokens > 10_000 else 5).values()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # kilobytes, on Linux


@dataclass
class Table:
    data: Path
    rounds: int

    def __post_init__(self):
        self.rates = product_rates()
        print("Matrix products:", ", ".join(f"{rate / 1e9:,.0f} GOP/s in {name}" for name, rate in self.rates.items()))
        print_header("Job", "By", "Rate", "Share of the limit", "wholedoc's lead")

    @cached_property
    def posts(self):
        rows = read_rows(self.data / "20newsgroups/train.jsonl.xz")
        random.Random(0).shuffle(rows)
        return [row["text"] for row in rows], [row["label"] for row in rows]

    @cached_property
    def rulings(self):
        return [row["text"] for row in read_rows(self.data / "echr/validation.jsonl.xz")]

    @cached_property
    def classifier(self):
        """A trained one, so that its close calls are read again."""
        with empty_cache():
            fitted = Classifier("hat", epochs=0, device="cpu").fit(*(column[-2000:] for column in self.posts))
        with_gates_open(fitted.model_.model)
        return fitted

    def limit(self, model, passes=1):
        """Tokens a second, if the S blocks' linear layers were all the work."""
        config, formats = model.network.encoder.config, FORMATS if passes == 1 else set(FORMATS) - {"int8"}
        operations = passes * config.depth * 4 * config.width * (2 * config.width + config.hidden)
        return max(self.rates[name] for name in formats) / operations

    def report(self, job, jobs, amount, unit, limit=None, rounds=None):
        """The first of the jobs is the one that leads are of."""
        seconds = median_seconds(jobs, rounds or self.rounds)
        for name, time in seconds.items():
            lead = "" if name.startswith("wholedoc") else f"{time / next(iter(seconds.values())):.2f}x"
            print_row(
                job, name, f"{amount / time:,.0f} {unit}/s", f"{amount / time / limit:.0%}" if limit else "", lead
            )
            job = ""

    def prediction(self):
        texts, model = self.posts[0][:300], self.classifier.model_.model
        tokens, documents = tokens_in(model, texts), [*map(Document, texts)]
        peers = {
            "`transformers`, tuned": rivals.at_its_best(rivals.tuned_transformers(FLOATS), texts),
            "ONNX Runtime, int8": rivals.at_its_best(rivals.onnx_sessions(), texts),
        }
        jobs = {"wholedoc": lambda: self.classifier.predict_proba(texts)}
        jobs |= {f"wholedoc, all {name}": partial(model.in_format(name).scores, documents) for name in FORMATS}
        self.report("Prediction, MiniLM", jobs | peers, tokens, "tokens", self.limit(model))
        _, plain = untrained(Spec(encoder=DEFAULT_ENCODER, device="cpu"), Labels((0, 1)))
        jobs = {"wholedoc": lambda: plain.vectors(documents)}
        self.report("Frozen encoding, MiniLM", jobs | peers, tokens, "tokens", self.limit(model))

    def base(self):
        model = hat("FacebookAI/roberta-base")
        documents = openings(model, self.rulings, 4096, count=1)
        jobs = {f"wholedoc, all {name}": partial(model.in_format(name).scores, documents) for name in FORMATS[:2]}
        ids = rivals.ids_of(model, documents, 4096)  # the peers are spared tokenising
        jobs["Longformer-base as shipped"] = rivals.peer_prediction(rivals.peer(rivals.longformer_config(), "cpu"), ids)
        modern = rivals.peer(transformers.ModernBertConfig(), "cpu", FLOATS)
        jobs["ModernBERT-base in its fastest format"] = rivals.peer_prediction(modern, ids)
        self.report("Prediction, base size, 4,096 tokens", jobs, 4096, "tokens", self.limit(model), rounds=2)

    def training(self):
        model = hat()
        documents = openings(model, self.rulings, 4 * rivals.ROOM, count=16)
        step = rivals.our_training(model.network, model.runtime, model.reader(documents))
        jobs = {"wholedoc": lambda: (model.reader(documents), step())}
        texts = [document.text for document in documents]
        for attention, chunks in ("eager", 16), ("eager", 64), ("sdpa", 16):
            peer = rivals.TunedTraining(2, FLOATS, chunks=chunks, attention=attention)
            jobs[f"`transformers`, {attention}, {chunks} chunks at once"] = partial(peer.step, texts, [0, 1] * 8)
        self.report("Fine-tuning, MiniLM", jobs, 64 * rivals.ROOM, "tokens", self.limit(model, passes=3), rounds=7)

    def linear(self):
        (texts, labels), test = self.posts, read_rows(self.data / "20newsgroups/test.jsonl.xz")
        models = {"wholedoc": Classifier("linear"), "scikit-learn": rivals.tfidf_svm()}
        jobs = {name: partial(model.fit, texts, labels) for name, model in models.items()}
        self.report("`linear`, training", jobs, len(texts), "posts")
        texts, labels = [row["text"] for row in test], [row["label"] for row in test]
        jobs = {f"{name}, {m.score(texts, labels):.1%} right": partial(m.predict, texts) for name, m in models.items()}
        self.report("`linear`, prediction", jobs, len(texts), "posts")

    def latency(self):
        texts = [text.partition("Subject:")[2].partition("\n")[0] for text in self.posts[0][:100]]
        jobs = {"wholedoc": lambda: [self.classifier.predict_proba([text]) for text in texts]}
        for floats in {torch.float32, FLOATS}:
            pipeline = transformers.pipeline("text-classification", DEFAULT_ENCODER, device="cpu", dtype=floats)
            jobs[f"`pipeline`, {str(floats).removeprefix('torch.')}"] = lambda run=pipeline: [*map(run, texts)]
        self.report("One short text at a time", jobs, len(texts), "texts")

    def length(self):
        limit = self.limit(hat())
        for tokens in LENGTHS:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that the peak is this document's
                seconds, peak = fresh.submit(pace_and_peak, "\n".join(self.rulings)[: 8 * tokens], tokens).result()
            rate = tokens / seconds
            cells = f"wholedoc, in {peak:.1f} GB", f"{rate:,.0f} tokens/s", f"{rate / limit:.0%}"
            print_row(f"One document of {tokens:,} tokens", *cells, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["length", "prediction", "latency", "base", "training", "linear"])
    arguments = parser.parse_args()
    table = Table(arguments.data, arguments.rounds)
    for name in arguments.only:
        getattr(table, name)()


if __name__ == "__main__":
    main()
