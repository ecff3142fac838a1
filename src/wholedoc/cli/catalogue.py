"""`wholedoc models`: the named models and their parts, from the tables that training uses."""

from typing import Any

from wholedoc.core.presets import AUTO, AUTO_CANDIDATES, PRESETS, with_defaults
from wholedoc.core.spec import EDGE_KINDS, Spec, choices, flag

_PARTS = (
    "task",
    "segmenter",
    "word_layer",
    "word_vectors",
    "training",
    "pooler",
    "pool_over",
    "graph",
    "edges",
    "fusion",
    "head",
    "adjacency",
    "loss",
    "solver",
)
_OPEN_CHOICES = {"word_vectors": ("embeddings", "contextual", "FILE"), "edges": EDGE_KINDS}


def catalogue() -> dict[str, Any]:
    models = {name: _parts(name) for name in PRESETS}
    about_auto = {"about": f"The default: the best blend of {', '.join(AUTO_CANDIDATES)} in the time"}
    parts = {flag(part): choices(part) or _OPEN_CHOICES[part] for part in _PARTS}
    return {"models": {AUTO: about_auto} | models, "parts": parts}


def _parts(name: str) -> dict[str, str | None]:
    spec, preset = with_defaults(Spec(model=name)), PRESETS[name]
    head: str | None
    if preset.family == "linear":
        encoder, head = "TF-IDF", spec.solver if spec.head == "linear" else spec.head
    elif preset.family == "hybrid":
        encoder, head = "TF-IDF, transformer", f"{spec.solver}, ridge, evidence"
    else:
        transformer = "Longformer" if spec.window else "transformer" if spec.layout == "plain" else "HAT"
        encoder, head = f"{spec.word_layer}, {spec.word_vectors}" if spec.word_layer else transformer, spec.head
    pooler = f"{spec.graph}, {spec.edges}" if spec.graph else spec.pooler
    return {"segmenter": spec.segmenter, "encoder": encoder, "pooler": pooler, "head": head, "about": preset.about}
