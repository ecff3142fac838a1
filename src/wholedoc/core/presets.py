"""The named models: each is a family and the parts that it fills in."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from wholedoc.core.errors import InputError
from wholedoc.core.parts import PART_DEFAULTS, TASK_DEFAULTS, misfits
from wholedoc.core.spec import Spec

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# auto's, each with its time to read a text beside the first's.
ENGLISH_ENCODERS = {DEFAULT_ENCODER: 1.0, "intfloat/e5-small-v2": 1.8, "intfloat/e5-base-v2": 5.0}
MULTILINGUAL_ENCODERS = {
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 1.0,
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": 2.8,
}
# The next size up, which only a GPU predicts with at a useful speed.
ON_A_GPU = {
    "intfloat/e5-base-v2": {"intfloat/e5-large-v2": 17.0},
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": {"intfloat/multilingual-e5-large": 10.0},
}

AUTO = "auto"
AUTO_TIME = "10m"
AUTO_CANDIDATES = "linear", "hybrid", "bertg", "hat"


@dataclass(frozen=True)
class Preset:
    family: str  # the module under `wholedoc.models`
    about: str
    defaults: dict[str, Any]


_TFIDF = {"head": "linear", "solver": "svm"}
_NETWORK = {
    "encoder": DEFAULT_ENCODER,
    "segmenter": "sentences",
    "training": "end-to-end",
    "pool_over": "vectors",
    "head": "linear",
    "loss": "cross-entropy",
}
_WINDOWS = _NETWORK | {"segmenter": "windows", "layout": "plain", "training": "two-stage"}
_WORDS = _NETWORK | {"word_vectors": "embeddings", "pooler": "max"}
_MAGNET = _WORDS | {"word_vectors": "contextual", "pooler": "per-label", "head": "magnet"}
_FROZEN = {"encoder": DEFAULT_ENCODER, "segmenter": "sentences", "layout": "plain", "training": "frozen"}
_GCN = _FROZEN | {"graph": "gcn", "edges": "words", "fusion": "none", "head": "linear"}
_BERTG = _FROZEN | {"graph": "diffusion", "edges": "neighbours", "fusion": "concatenate", "head": "ridge"}

PRESETS = {
    "linear": Preset("linear", "An SVM for each label", _TFIDF),
    "one-vs-rest": Preset("linear", "linear, never with a gate", _TFIDF),
    "binary-relevance": Preset("linear", "Logistic regression for each label", _TFIDF | {"solver": "logistic"}),
    "chain": Preset("linear", "Classifier chain", _TFIDF | {"head": "chain"}),
    "label-tree": Preset("linear", "Hierarchical SVM", _TFIDF | {"head": "label-tree"}),
    "hybrid": Preset("hybrid", "TF-IDF and a frozen encoder together", _FROZEN | {"solver": "svm"}),
    "hat": Preset("neural", "Hierarchical attention transformer", _NETWORK | {"pooler": "per-label"}),
    "robert": Preset("neural", "An LSTM over windows", _WINDOWS | {"pooler": "lstm"}),
    "tobert": Preset("neural", "A transformer over windows", _WINDOWS | {"pooler": "transformer"}),
    "bert": Preset(
        "neural",
        "Reads only the first window",
        _NETWORK | {"segmenter": "first", "layout": "plain", "pooler": "average"},
    ),
    "longformer": Preset("neural", "One long window at a time", _NETWORK | {"window": 4096, "pooler": "per-label"}),
    "cnn": Preset("neural", "Convolutions over word vectors", _WORDS | {"word_layer": "cnn"}),
    "bilstm": Preset("neural", "A BiLSTM over word vectors", _WORDS | {"word_layer": "bilstm"}),
    "magnet": Preset(
        "neural", "A BiLSTM, and graph attention over the labels", _MAGNET | {"word_layer": "bilstm-final"}
    ),
    "gcn": Preset("graph", "Graph convolutions over documents and words", _GCN),
    "bertg": Preset("graph", "The encoder and a graph together, for few labels", _BERTG),
    "bertg-original": Preset(
        "graph", "BERTG as published", _GCN | {"edges": "pruned", "fusion": "concatenate", "head": "mlp"}
    ),
}


def with_defaults(spec: Spec) -> Spec:
    """The spec with its model's defaults wherever the user set nothing. Parts that do not fit are refused."""
    if spec.model == AUTO and spec.task != "document":
        spec = replace(spec, model="hat", time=spec.time or AUTO_TIME)
    if spec.model == AUTO:
        candidates(spec)
        return replace(spec, time=spec.time or AUTO_TIME)
    for reason in _misfits(spec).values():
        raise InputError(reason)
    return _filled(spec)


def shared_by(common: Spec, models: Sequence[Mapping[str, Any]]) -> list[Spec]:
    """Each model's own settings, over those of the common ones that fit it. One that fits none is refused."""
    specs, unfit = zip(*(_fitting(common, own) for own in models), strict=True)
    for setting, reason in unfit[-1].items():
        if all(setting in others for others in unfit):
            raise InputError(reason)
    return [with_defaults(spec) for spec in specs]


def _fitting(common: Spec, own: Mapping[str, Any]) -> tuple[Spec, dict[str, str]]:
    """The spec without the common settings that do not fit, and those. One can take another with it."""
    own = {"task": common.task, **own}  # which is never dropped
    spec = Spec(**{**asdict(common), **own})
    dropped: dict[str, str] = {}
    while spec.model != AUTO and (
        unfit := {k: why for k, why in _misfits(spec).items() if k not in own and getattr(spec, k) is not None}
    ):
        dropped |= unfit
        unset: dict[str, Any] = dict.fromkeys(unfit)
        spec = replace(spec, **unset)
    return spec, dropped


def fitted_to(common: Spec, own: Mapping[str, Any]) -> Spec:
    """The same for one model, and with none refused."""
    return with_defaults(_fitting(common, own)[0])


def candidates(spec: Spec) -> list[Spec]:
    """The models that training on this spec may try."""
    return shared_by(spec, [{"model": name} for name in AUTO_CANDIDATES]) if spec.model == AUTO else [spec]


def _filled(spec: Spec) -> Spec:
    if spec.model not in PRESETS:
        raise InputError(f"There is no model {spec.model!r}. Choose from {', '.join([AUTO, *PRESETS])}.")
    spec = _with_unset(spec, PRESETS[spec.model].defaults | TASK_DEFAULTS.get(spec.task, {}))
    for (setting, part), defaults in PART_DEFAULTS.items():
        if getattr(spec, setting) == part:
            spec = _with_unset(spec, defaults)
    return spec


def _with_unset(spec: Spec, defaults: dict[str, Any]) -> Spec:
    return replace(spec, **{name: value for name, value in defaults.items() if getattr(spec, name) is None})


def _misfits(spec: Spec) -> dict[str, str]:
    return misfits(_filled(spec), PRESETS[spec.model].family)


def unused(spec: Spec) -> list[str]:
    """Settings that the model has no use for. They are not refused, so that one set of them serves any model."""
    if spec.model == AUTO:
        return []
    idle = ["epochs", "learning_rate"] if spec.training in (None, "frozen") else []
    if PRESETS[spec.model].family == "linear":
        idle += ["encoder", "segment_length"]
    return [setting for setting in idle if getattr(spec, setting)]
