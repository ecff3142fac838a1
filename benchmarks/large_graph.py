"""The time and memory of the graph, apart from the encoder: random vectors stand in for its output.

python benchmarks/large_graph.py DATA_FOLDER [--documents 11314] [--edges words,pmi,neighbours] [--fit]

Past the 11,314 training posts of 20 Newsgroups, documents are spliced from halves of two posts.
"""

import argparse
import random
import resource
from pathlib import Path

import torch

from wholedoc.core.corpus import Corpus
from wholedoc.core.presets import with_defaults
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.models.graph.learning import Learner, Nodes
from wholedoc.models.graph.recipes import recipes

from harness import print_header, print_row, read_rows


def posts(rows, count):
    rng = random.Random(0)
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]
    for first, second in (rng.sample(rows, 2) for _ in range(count - len(rows))):
        texts.append(first["text"][: len(first["text"]) // 2] + second["text"][len(second["text"]) // 2 :])
        labels.append(first["label"])
    return Corpus.of(texts[:count], labels[:count])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=11_314)
    parser.add_argument("--edges", default="words,pmi,neighbours")
    parser.add_argument("--fit", action="store_true", help="also fit bertg's head")
    arguments = parser.parse_args()
    corpus = posts(read_rows(arguments.data / "20newsgroups/train.jsonl.xz"), arguments.documents)
    spec = with_defaults(Spec(model="bertg", edges=arguments.edges, head=None if arguments.fit else "linear"))
    torch.manual_seed(0)
    nodes, clock = Nodes(corpus, [], torch.randn(len(corpus), 768)), Deadline()
    learner = Learner(spec, nodes, of_words=None, seconds=clock.left)
    if arguments.fit:
        learner.fitted(recipes(spec, unlabelled=0)[0])
    edges = sum(links.to_documents.nnz + links.to_words.nnz for links in learner.graph)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # kilobytes, on Linux
    print_header("Documents", "Edges", "Time", "Peak memory")
    print_row(f"{len(corpus):,}", f"{edges:,}", f"{clock.elapsed:.0f} s", f"{peak:.1f} GB")


if __name__ == "__main__":
    main()
