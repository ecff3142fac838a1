"""Every setting, once: the source of the CLI's flags, the estimator's parameters and `model.json`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from wholedoc.core.errors import InputError
from wholedoc.core.layouts import resolve_layout

Metric = Literal["accuracy", "micro_f1", "macro_f1"]
Task = Literal["document", "segments", "pair", "choice"]
Cut = Literal["sentences", "fixed", "windows", "first"]
WarmStart = Literal["grouped", "linear", "random", "embeds-only", "none"]
Training = Literal["frozen", "two-stage", "end-to-end"]
WordLayer = Literal["cnn", "bilstm", "bilstm-final"]
Pool = Literal[
    "per-label",
    "max",
    "attentive",
    "mean",
    "first",
    "last",
    "lstm",
    "transformer",
    "attention",
    "average",
    "vote",
    "match",
    "none",
]
Head = Literal["linear", "magnet", "chain", "label-tree", "mlp", "ridge"]
GraphLayers = Literal["diffusion", "gcn", "typed-gcn"]
Fusion = Literal["concatenate", "attention", "none"]
EDGE_KINDS = "words", "pruned", "pmi", "neighbours"
Adjacency = Literal["cooccurrence", "binary", "xavier", "random", "identity"]
Loss = Literal["cross-entropy", "class-balanced", "asymmetric"]
Solver = Literal["svm", "logistic"]
Device = Literal["auto", "cpu", "cuda", "mps"]
Dtype = Literal["auto", "fp32", "bf16", "fp16", "int8"]
# A file's path until it is read, and then a mapping from labels to strings. A flag can only be the first.
if TYPE_CHECKING:
    PerLabel = Any
else:
    PerLabel = str

PASSAGES = 5  # of evidence for a label, by default
TO_LABEL = 100  # documents that an audit asks to have labelled

_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_LARGEST = 2**31 - 1
_RANGES = {
    "epochs": (0, _LARGEST),
    "seed": (0, _LARGEST),
    "max_tokens": (1, _LARGEST),
    "segment_length": (4, _LARGEST),
    "stride": (1, _LARGEST),
    "window": (4, 65_536),
    "word_units": (2, 4096),
    "width": (64, 4096),
    "depth": (1, 48),
    "vocabulary": (300, 1_000_000),
}


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A setting that is None is left to the named model."""

    model: str = "auto"
    """A name from `wholedoc models`. auto tries as many as there is time for, and blends the best."""
    task: Task = "document"
    """What gets a label: a document, each of its segments, or a pair with a hypothesis; or a choice among options."""
    encoder: str | None = None
    """Hub name or folder of a pretrained encoder. By default all-MiniLM-L6-v2, or auto's choice."""
    time: str | float | None = None
    """Time budget, such as 90s, 10m or 1h30m. auto has 10m unless told otherwise."""
    metric: Metric = "micro_f1"
    """What selection and thresholds aim for. With one label per document, micro_f1 is accuracy."""
    target_precision: float | None = None
    """Such as 0.95. Predictions that are not sure enough to be right that often are marked for review."""
    epochs: int | None = None
    """Most passes of training the encoder. 0 leaves a pretrained one frozen."""
    learning_rate: float | None = None
    """Peak rate of training the encoder. By default it follows the encoder's width."""
    seed: int = 0
    """Seed of the validation split and of training."""
    max_tokens: int | None = None
    """Read only this many tokens of each document. By default all are read."""
    segmenter: Cut | None = None
    """Pack whole sentences, cut fixed runs, slide overlapping windows, or read only the first window."""
    segment_length: int | None = None
    """Tokens in a segment, special ones included. By default 128, or 200 in a window."""
    stride: int | None = None
    """Tokens between the starts of windows. By default, three quarters of a window."""
    window: int | None = None
    """Tokens that the encoder reads at once, across segments, as in longformer. By default 4096 there."""
    layout: str | None = None
    """interleaved, early, late, adhoc, plain, a name such as I1, or a string such as 'S|SD|D'."""
    warm_start: WarmStart = "grouped"
    """Which of the encoder's layers each block starts from."""
    training: Training | None = None
    """Leave the encoder as it is, tune it on single segments first, or tune it with the whole network."""
    word_layer: WordLayer | None = None
    """What reads the word vectors of cnn, bilstm and magnet."""
    word_units: int | None = None
    """Its filters, or its units in each direction."""
    word_vectors: str | None = None
    """A GloVe or word2vec file, or the encoder's: embeddings or contextual."""
    pooler: Pool | None = None
    """The aggregator: how a document's segments are combined."""
    pool_over: Literal["vectors", "posteriors"] | None = None
    """What the pooler sees of a segment: its vector, or its probability for each label."""
    segment_positions: Literal["learned", "none"] | None = None
    """Whether the transformer pooler knows the order of the segments."""
    graph: GraphLayers | None = None
    """How vectors pass along the edges of gcn's and bertg's graph."""
    edges: str | None = None
    """Its edges, joined by commas: words or pruned, pmi, neighbours."""
    fusion: Fusion | None = None
    """How the encoder's vector is joined with the graph's. none leaves it out."""
    head: Head | None = None
    """What scores the labels."""
    adjacency: Adjacency | None = None
    """What the magnet head's label graph starts as."""
    descriptions: PerLabel | None = None
    """For the magnet head: a file with the columns label and description. By default, labels' names are used."""
    label_tree: PerLabel | None = None
    """For the label-tree head: a file with the columns label and parent. By default, the tree is learned."""
    loss: Loss | None = None
    """What a network minimises. The last two favour rare labels."""
    solver: Solver | None = None
    """What is fitted to each label on TF-IDF."""
    device: Device = "auto"
    """Where the network runs."""
    dtype: Dtype = "auto"
    """Numeric format. auto picks the hardware's fastest, and predicts in it if it keeps 99.5% of fp32's decisions."""

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def seconds(self) -> float | None:
        return None if self.time is None else _seconds(self.time)

    @property
    def edge_kinds(self) -> list[str]:
        return self.edges.split(",") if self.edges else []


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def choices(setting: str, settings: type = Spec) -> tuple[str, ...]:
    """The values that a setting can take, if they are a fixed few."""
    kind = settings.__annotations__.get(setting) or Spec.__annotations__[setting]
    return next((get_args(member) for member in (kind, *get_args(kind)) if get_origin(member) is Literal), ())


def check_fields(settings: Any) -> None:
    for field in fields(settings):
        if (value := getattr(settings, field.name)) is not None or field.default is not None:
            value = value if isinstance(field.default, bool) else _checked(field.name, value, type(settings))
            object.__setattr__(settings, field.name, value)
    if settings.layout is not None:
        resolve_layout(settings.layout, depth=1)


def _checked(name: str, value: Any, settings: type) -> Any:
    """The value as a plain Python one, since a grid search hands over numpy's and a caller a Path."""
    if (allowed := choices(name, settings)) and value not in allowed:
        raise InputError(f"{flag(name)} must be one of {', '.join(allowed)}, not {value!r}.")
    if name in _RANGES:
        least, most = _RANGES[name]
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"{flag(name)} must be a whole number from {least} to {most}, not {value!r}.")
        return int(value)
    if name == "learning_rate":
        if not isinstance(value, Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{flag(name)} must be a number above 0, not {value!r}.")
        return float(value)
    if name == "target_precision":
        if not isinstance(value, Real) or not 0 < float(value) < 1:
            raise InputError(f"{flag(name)} must be a fraction between 0 and 1, such as 0.95, not {value!r}.")
        return float(value)
    if name == "time":
        seconds = _seconds(value)
        return value if isinstance(value, str) else seconds
    if name == "edges":
        return _edges(value)
    if name in ("descriptions", "label_tree") and isinstance(value, Mapping):
        return dict(value)
    return str(value)


def _edges(value: Any) -> str:
    given = set(re.findall(r"[^\s,]+", ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)))
    if not given or given - set(EDGE_KINDS):
        raise InputError(f"--edges must be some of {', '.join(EDGE_KINDS)}, joined by commas, not {value!r}.")
    if {"words", "pruned"} <= given:
        raise InputError("--edges has both words and pruned, which is the strongest few of them. Choose one.")
    if "pmi" in given and not given & {"words", "pruned"}:
        raise InputError("--edges pmi joins words to each other, and needs words or pruned to join them to documents.")
    return ",".join(kind for kind in EDGE_KINDS if kind in given)


def _seconds(time: str | float) -> float:
    part = r"(\d+(?:\.\d+)?)\s*(?:(h)(?:ours?)?|(m)(?:in|inutes?)?|(s)(?:ec|econds?)?)\s*"
    text = (f"{time:f}s" if isinstance(time, Real) else str(time)).strip().lower()
    seconds = sum(float(number) * _SECONDS_IN["".join(unit)] for number, *unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not seconds:
        raise InputError(f"--time must be a duration with a unit, such as 90s, 10m or 1h30m, not {time!r}.")
    return seconds
