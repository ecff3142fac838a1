"""From a spec to a model's parts: fresh from a pretrained encoder, or from a model folder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn

from wholedoc.core.errors import InputError
from wholedoc.core.folder import read_json
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.presets import DEFAULT_ENCODER
from wholedoc.core.spec import Spec
from wholedoc.data.word_vectors import check_word_vectors
from wholedoc.models.neural.checkpoints import load_checkpoint
from wholedoc.models.neural.label_graph import MAX_GRAPH_LABELS
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.neural.warm_start import encoder_for, encoder_of
from wholedoc.models.neural.word_files import table_from_file
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.hat import HatEncoder
from wholedoc.nn.network import Network, Pooler, Posteriors
from wholedoc.nn.pooling import (
    POOLS,
    Attentive,
    MatchPooler,
    PerLabelPooler,
    PosteriorPooler,
    VectorPooler,
    last,
    masked_mean,
)
from wholedoc.nn.sequences import Recurrent, SequencePooler, SingleHead, Transformer
from wholedoc.nn.tasks import ChoiceNetwork, SegmentNetwork
from wholedoc.nn.words import BiLstm, Convolution, WordEncoder, WordTable
from wholedoc.text.segments import Segmenter
from wholedoc.training.runtime import Runtime

Pretrained = TransformerEncoder | WordTable

_SEGMENT_LENGTHS = {"sentences": 128, "fixed": 128, "windows": 200, "first": 512}
_LONGEST_OVER_A_TABLE = 4096


def check(spec: Spec, labels: Labels) -> None:
    if spec.loss == "asymmetric" and not labels.multi_label:
        raise InputError("--loss asymmetric needs multi-label data: it discounts each label's easy negatives.")
    if spec.head == "magnet" and len(labels) > MAX_GRAPH_LABELS:
        raise InputError(
            f"--head magnet relates every pair of labels, and takes {MAX_GRAPH_LABELS:,} at most. "
            f"There are {len(labels):,}: use --head linear, or --model label-tree."
        )
    Runtime.choose(spec.device, spec.dtype)
    if path := _word_file(spec):
        check_word_vectors(path)
    elif spec.encoder != DEFAULT_ENCODER or spec.segment_length or spec.stride or spec.max_tokens or spec.window:
        with torch.random.fork_rng(devices=[]):
            _runtime(spec, _pretrained(spec, texts=())[2])


def untrained(spec: Spec, labels: Labels, texts: Iterable[str] = ()) -> tuple[Spec, NeuralModel]:
    """A model with a linear head, and the spec with what its encoder settles.

    The rarer words of a file of word vectors are kept if they are in `texts`.
    """
    spec, segmenter, source = _pretrained(spec, texts)
    runtime = _runtime(spec, source)
    return spec, NeuralModel(segmenter, _network(spec, source, labels).to(runtime.device), runtime)


def load(folder: Path, spec: Spec, labels: Labels) -> NeuralModel:
    weights = load_file(folder / "model.safetensors")
    with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's random numbers
        table = weights.get("encoder.source.words.weight")
        source = encoder_of(HatConfig(**read_json(folder / "encoder.json"))) if table is None else WordTable(table)
        network = _network(spec, source, labels)
    network.load_state_dict(weights)
    runtime = _runtime(spec, source)
    segmenter = segmenter_for(spec, Tokenizer.from_file(str(folder / "tokenizer.json")), source)
    graph = LabelGraph.load(folder, labels.names) if spec.head == "magnet" else None
    return NeuralModel(segmenter, network.to(runtime.device), runtime, graph)


def _runtime(spec: Spec, source: Pretrained) -> Runtime:
    if isinstance(source, WordTable):  # a word layer is in fp32, and there is nothing else
        return Runtime.choose(spec.device, "fp32")
    return Runtime.choose(spec.device, spec.dtype, can_quantise=isinstance(source, HatEncoder))


def _word_file(spec: Spec) -> Path | None:
    return None if spec.word_vectors in (None, "embeddings", "contextual") else Path(spec.word_vectors).expanduser()


def _pretrained(spec: Spec, texts: Iterable[str]) -> tuple[Spec, Segmenter, Pretrained]:
    source: Pretrained
    if path := _word_file(spec):
        spec, (tokenizer, source) = replace(spec, encoder=None), table_from_file(path, texts)
    elif spec.word_vectors == "embeddings":
        checkpoint = load_checkpoint(str(spec.encoder))
        tokenizer, source = checkpoint.tokenizer, WordTable(checkpoint.embeddings["words.weight"])
    else:
        checkpoint = load_checkpoint(str(spec.encoder))
        tokenizer, (spec, source) = checkpoint.tokenizer, encoder_for(spec, checkpoint)
    segmenter = segmenter_for(spec, tokenizer, source)
    if spec.segmenter == "first":
        if (spec.max_tokens or 0) > segmenter.room:
            raise InputError(
                f"--max-tokens {spec.max_tokens} is more than the {segmenter.room} of the one window that "
                f"{spec.model} reads. hat, robert and tobert read further."
            )
        spec = replace(spec, max_tokens=spec.max_tokens or segmenter.room)
    return replace(spec, segment_length=segmenter.length), segmenter, source


def segmenter_for(spec: Spec, tokenizer: Tokenizer, source: Pretrained) -> Segmenter:
    cut, config = spec.segmenter or "sentences", source.config if isinstance(source, TransformerEncoder) else None
    positions = config.window or config.token_positions if config else _LONGEST_OVER_A_TABLE
    length = spec.segment_length or min(_SEGMENT_LENGTHS[cut], positions)
    if length > positions:
        raise InputError(
            f"--segment-length {length} is more than the {positions} positions that the encoder "
            "has. Use shorter segments: documents are read to the end whatever their length."
        )
    closed = not (config and config.pretrained_as_hat)
    return Segmenter(tokenizer, cut, length, spec.stride, closed, per_part=spec.task == "segments")


def _network(spec: Spec, source: Pretrained, labels: Labels) -> Network:
    encoder = source if isinstance(source, TransformerEncoder) and not spec.word_layer else _word_encoder(spec, source)
    posteriors = None
    if spec.pool_over == "posteriors":
        posteriors = Posteriors(linear_head(encoder.width, len(labels)), labels.multi_label)
    pooler = pooler_for(spec, len(labels) if posteriors else encoder.width, labels)
    kind = {"segments": SegmentNetwork, "choice": ChoiceNetwork}.get(spec.task, Network)
    return kind(encoder, pooler, linear_head(pooler.features, 1 if spec.task == "choice" else len(labels)), posteriors)


def _word_encoder(spec: Spec, source: Pretrained) -> WordEncoder:
    units = int(spec.word_units or 0)
    if spec.word_layer == "cnn":
        return WordEncoder(source, Convolution(source.width, units))
    return WordEncoder(source, BiLstm(source.width, units, final=spec.word_layer == "bilstm-final"))


def pooler_for(spec: Spec, width: int, labels: Labels) -> Pooler:
    units = min(max(30, 4 * len(labels)), 512)  # the paper's 30 would choke many labels
    match spec.pooler:
        case "per-label" | None:
            # Through a mean, a word layer that starts from nothing would never find one cue in a long document.
            return PerLabelPooler(width, POOLS["max" if spec.word_layer else "mean"])
        case "average" | "vote":
            return PosteriorPooler(width, labels.multi_label, vote=spec.pooler == "vote")
        case "lstm":
            return SequencePooler(width, Recurrent(width), last, units)
        case "transformer":
            return SequencePooler(width, Transformer(width, spec.segment_positions == "learned"), masked_mean, units)
        case "attention":
            return SequencePooler(width, SingleHead(width), masked_mean, units)
        case "match":
            return MatchPooler(width)
        case "none":
            return VectorPooler(width, POOLS["first"])  # of one segment
        case "attentive":
            return VectorPooler(width, Attentive(width))
        case name:
            return VectorPooler(width, POOLS[name])


def linear_head(features: int, labels: int) -> nn.Linear:
    head = nn.Linear(features, labels)
    nn.init.zeros_(head.weight)
    return head
