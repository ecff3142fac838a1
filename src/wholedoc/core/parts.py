"""Which parts go together, and why the others do not."""

from typing import Any

from wholedoc.core.layouts import resolve_layout
from wholedoc.core.spec import Spec, flag

# These go before a model's own defaults.
TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "segments": {"pooler": "none"},
    "pair": {"pooler": "match"},
    "choice": {"pooler": "match"},
}

# Settings that come with a part, whichever model it is in.
PART_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    ("word_layer", "cnn"): {"word_units": 128, "word_vectors": "embeddings"},
    ("word_layer", "bilstm"): {"word_units": 50, "word_vectors": "embeddings"},
    ("word_layer", "bilstm-final"): {"word_units": 250, "word_vectors": "embeddings"},
    ("pooler", "transformer"): {"segment_positions": "learned"},
    ("head", "magnet"): {"adjacency": "cooccurrence"},
}

_POOLING = "pooler", "pool_over"
_OF_NETWORKS = "segmenter", "window", "layout", "training", "word_layer", *_POOLING, "loss"
_NOT_OF_HYBRID = "word_layer", *_POOLING, "head", "loss"
_OF_GRAPHS = "graph", "edges", "fusion"


def misfits(spec: Spec, family: str) -> dict[str, str]:
    """The settings that make no sense beside the others, each with a message that says why."""
    neural, graph, ridge = family != "linear", family == "graph", spec.head == "ridge"
    hybrid = family == "hybrid"
    words, end_to_end = spec.word_layer is not None, spec.training == "end-to-end"
    tfidf = f"{spec.model} takes the TF-IDF of a whole document, and has no segments or network"
    task, per_segment, asked = spec.task != "document", spec.task == "segments", spec.task in ("pair", "choice")
    rules = [
        ("task", task and family != "neural", "it gives labels to whole documents. hat and longformer do every task"),
        ("training", task and spec.training == "two-stage", f"with --task {spec.task}, use frozen or end-to-end"),
        ("pool_over", task and spec.pool_over == "posteriors", "only --task document has them"),
        ("pooler", per_segment != (spec.pooler == "none"), "--task segments, and no other, has --pooler none"),
        ("pooler", not asked and spec.pooler == "match", "it compares a text with a hypothesis or an option"),
        ("pooler", asked and spec.pooler in ("average", "vote"), "it would score the text apart from what is asked"),
        ("max_tokens", per_segment, "every segment gets a label, and so must be read"),
        ("segmenter", per_segment and spec.segmenter == "first", "every segment gets a label, and so must be read"),
        ("head", spec.task == "choice" and spec.head == "magnet", "options are not labels"),
        ("loss", spec.task == "choice" and spec.loss != "cross-entropy", "options are not labels"),
        ("window", words, "a word layer reads each segment alone"),
        *((setting, not neural, tfidf) for setting in _OF_NETWORKS),
        *((setting, hybrid, "it has its own heads, on a frozen encoder") for setting in _NOT_OF_HYBRID),
        ("training", hybrid and spec.training != "frozen", "its encoder is frozen. hat tunes one"),
        ("head", not neural and spec.head == "magnet", f"the label graph scores dense vectors, and {tfidf}"),
        ("head", neural and spec.head in ("chain", "label-tree"), "it is made of linear models on TF-IDF"),
        *((setting, not graph, "only gcn and bertg build a graph of the corpus") for setting in _OF_GRAPHS),
        *((setting, graph, "a graph takes the mean and the opening of a document's segments") for setting in _POOLING),
        ("head", not graph and spec.head in ("mlp", "ridge"), "it scores the vectors of gcn and bertg"),
        ("head", graph and spec.head == "magnet", "a graph's vectors are scored by --head linear, mlp or ridge"),
        ("fusion", ridge and spec.fusion == "attention", "gradients train it. It needs --head mlp or linear"),
        ("loss", ridge and spec.graph == "diffusion" and spec.training == "frozen", "--head ridge has its own"),
        ("solver", neural and not hybrid, "a network is trained by gradients. It has a --loss"),
        ("stride", spec.segmenter != "windows", "only --segmenter windows has one"),
        ("word_vectors", not words, "only a --word-layer reads them, as in cnn, bilstm and magnet"),
        ("word_units", not words, "only a --word-layer has them, as in cnn, bilstm and magnet"),
        ("layout", words and "D" in resolve_layout(spec.layout or "plain", 1), "a word layer reads each segment alone"),
        ("training", words and not end_to_end, "a word layer starts untrained, and needs --training end-to-end"),
        ("word_layer", graph and not end_to_end, "it starts untrained, and needs --training end-to-end"),
        ("epochs", words and spec.epochs == 0, "a word layer starts untrained, and needs an epoch at least"),
        ("segment_positions", spec.pooler != "transformer", "only --pooler transformer has them"),
        (
            "pooler",
            end_to_end and spec.pooler == "vote",
            "no gradient passes through a vote. It needs a transformer with --training frozen or two-stage",
        ),
        (
            "pool_over",
            spec.pool_over == "posteriors" and spec.pooler in ("average", "vote"),
            f"--pooler {spec.pooler} makes posteriors of the vectors itself",
        ),
        (
            "pool_over",
            spec.pool_over == "posteriors" and end_to_end,
            "they come from a classifier of segments. It needs a transformer with --training frozen or two-stage",
        ),
        ("adjacency", spec.head != "magnet", "only --head magnet has a label graph"),
        ("descriptions", spec.head != "magnet", "only --head magnet reads them"),
        ("label_tree", spec.head != "label-tree", "only --head label-tree follows one"),
    ]
    found: dict[str, str] = {}
    for setting, broken, reason in rules:
        if broken and (value := getattr(spec, setting)) is not None:
            found.setdefault(setting, f"{flag(setting)} {value!s:.60} does not fit this {spec.model} model: {reason}.")
    return found
