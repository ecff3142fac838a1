"""Which parts go together, and why the others do not."""

from typing import Any

from wholedoc.core.layouts import resolve_layout
from wholedoc.core.spec import Spec, flag

# Settings that come with a part, whichever model it is in.
PART_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    ("word_layer", "cnn"): {"word_units": 128, "word_vectors": "embeddings"},
    ("word_layer", "bilstm"): {"word_units": 50, "word_vectors": "embeddings"},
    ("word_layer", "bilstm-final"): {"word_units": 250, "word_vectors": "embeddings"},
    ("pooler", "transformer"): {"segment_positions": "learned"},
    ("head", "magnet"): {"adjacency": "cooccurrence"},
}

_OF_NETWORKS = "segmenter", "layout", "training", "word_layer", "pooler", "pool_over", "loss"


def misfits(spec: Spec, neural: bool) -> dict[str, str]:
    """The settings that make no sense beside the others, each with a message that says why."""
    words, end_to_end = spec.word_layer is not None, spec.training == "end-to-end"
    tfidf = f"{spec.model} takes the TF-IDF of a whole document, and has no segments or network"
    rules = [
        *((setting, not neural, tfidf) for setting in _OF_NETWORKS),
        ("head", not neural and spec.head == "magnet", f"the label graph scores dense vectors, and {tfidf}"),
        ("head", neural and spec.head in ("chain", "label-tree"), "it is made of linear models on TF-IDF"),
        ("solver", neural, "a network is trained by gradients. It has a --loss"),
        ("stride", spec.segmenter != "windows", "only --segmenter windows has one"),
        ("word_vectors", not words, "only a --word-layer reads them, as in cnn, bilstm and magnet"),
        ("word_units", not words, "only a --word-layer has them, as in cnn, bilstm and magnet"),
        ("layout", words and "D" in resolve_layout(spec.layout or "plain", 1), "a word layer reads each segment alone"),
        ("training", words and not end_to_end, "a word layer starts untrained, and needs --training end-to-end"),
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
