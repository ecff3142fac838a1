"""The named models: each is a family and the parts that it fills in."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from wholedoc.core.errors import InputError
from wholedoc.core.parts import PART_DEFAULTS, misfits
from wholedoc.core.spec import Spec

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

AUTO = "auto"
AUTO_TIME = "10m"
AUTO_CANDIDATES = "linear", "hat"  # quickest first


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

PRESETS = {
    "linear": Preset("linear", "An SVM for each label", _TFIDF),
    "one-vs-rest": Preset("linear", "linear, by its usual name", _TFIDF),
    "binary-relevance": Preset("linear", "Logistic regression for each label", _TFIDF | {"solver": "logistic"}),
    "chain": Preset("linear", "Classifier chain", _TFIDF | {"head": "chain"}),
    "label-tree": Preset("linear", "Hierarchical SVM", _TFIDF | {"head": "label-tree"}),
    "hat": Preset("neural", "Hierarchical attention transformer", _NETWORK | {"pooler": "per-label"}),
    "robert": Preset("neural", "An LSTM over windows", _WINDOWS | {"pooler": "lstm"}),
    "tobert": Preset("neural", "A transformer over windows", _WINDOWS | {"pooler": "transformer"}),
    "bert": Preset(
        "neural",
        "Reads only the first window",
        _NETWORK | {"segmenter": "first", "layout": "plain", "pooler": "average"},
    ),
    "cnn": Preset("neural", "Convolutions over word vectors", _WORDS | {"word_layer": "cnn"}),
    "bilstm": Preset("neural", "A BiLSTM over word vectors", _WORDS | {"word_layer": "bilstm"}),
    "magnet": Preset(
        "neural", "A BiLSTM, and graph attention over the labels", _MAGNET | {"word_layer": "bilstm-final"}
    ),
}


def with_defaults(spec: Spec) -> Spec:
    """The spec with its model's defaults wherever the user set nothing. Parts that do not fit are refused."""
    for reason in _misfits(spec).values():
        raise InputError(reason)
    return replace(spec, time=spec.time or AUTO_TIME) if spec.model == AUTO else _filled(spec)


def shared_by(common: Spec, models: Sequence[Mapping[str, Any]]) -> list[Spec]:
    """Each model's own settings, over those of the common ones that fit it. One that fits none is refused."""
    specs = [Spec(**asdict(common) | own) for own in map(dict, models)]
    unfit = [_misfits(spec) for spec in specs]
    for reason in _in_all(unfit).values():
        raise InputError(reason)
    unset: list[dict[str, Any]] = [
        dict.fromkeys(settings) | dict(own) for settings, own in zip(unfit, models, strict=True)
    ]
    return [with_defaults(replace(spec, **changes)) for spec, changes in zip(specs, unset, strict=True)]


def candidates(spec: Spec) -> list[Spec]:
    """The models that training on this spec may try."""
    return shared_by(spec, [{"model": name} for name in AUTO_CANDIDATES]) if spec.model == AUTO else [spec]


def _filled(spec: Spec) -> Spec:
    if spec.model not in PRESETS:
        raise InputError(f"There is no model {spec.model!r}. Choose from {', '.join([AUTO, *PRESETS])}.")
    spec = _with_unset(spec, PRESETS[spec.model].defaults)
    for (setting, part), defaults in PART_DEFAULTS.items():
        if getattr(spec, setting) == part:
            spec = _with_unset(spec, defaults)
    return spec


def _with_unset(spec: Spec, defaults: dict[str, Any]) -> Spec:
    return replace(spec, **{name: value for name, value in defaults.items() if getattr(spec, name) is None})


def _misfits(spec: Spec) -> dict[str, str]:
    if spec.model == AUTO:
        return _in_all([_misfits(replace(spec, model=name)) for name in AUTO_CANDIDATES])
    return misfits(_filled(spec), neural=PRESETS[spec.model].family == "neural")


def _in_all(unfit: list[dict[str, str]]) -> dict[str, str]:
    return {setting: reason for setting, reason in unfit[-1].items() if all(setting in other for other in unfit)}
