"""BERT, RoBERTa, XLM-R, DistilBERT, MiniLM and HAT checkpoints, renamed for our one block."""

import re
from dataclasses import dataclass, field
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from wholedoc.core.errors import InputError, listing
from wholedoc.core.layouts import layout_of_entries
from wholedoc.models.neural.sources import Source
from wholedoc.nn.block import ACTIVATIONS
from wholedoc.nn.encoder import HatConfig

Weights = dict[str, Tensor]

HAT = "hierarchical-transformer"

# Our name for each part of a block, and theirs. Several of theirs are stacked into one of ours.
BERT_BLOCK = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "mix": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}
_DISTILBERT_BLOCK = {
    "qkv": ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    "mix": ["attention.out_lin"],
    "attention_norm": ["sa_layer_norm"],
    "up": ["ffn.lin1"],
    "down": ["ffn.lin2"],
    "output_norm": ["output_layer_norm"],
}
_DISTILBERT_CONFIG = {
    "dim": "hidden_size",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
_HAT_BLOCKS = {"S": "sentence_encoder", "D": "document_encoder"}


@dataclass(frozen=True)
class _Architecture:
    layers: str
    block: dict[str, list[str]]
    positions_follow_padding: bool = False


_ROBERTA = _Architecture("encoder.layer", BERT_BLOCK, positions_follow_padding=True)
ARCHITECTURES = {
    "bert": _Architecture("encoder.layer", BERT_BLOCK),
    "distilbert": _Architecture("transformer.layer", _DISTILBERT_BLOCK),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "camembert": _ROBERTA,
    HAT: _ROBERTA,
}


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained encoder under our names. One that is no HAT has a layout of S blocks alone."""

    config: HatConfig
    tokenizer: Tokenizer
    embeddings: Weights
    segment_positions: Tensor
    blocks: list[Weights]
    adapted: Weights = field(default_factory=dict)  # of a `transformers` model, in place of embeddings and S blocks
    keeps_layout: bool = False  # it was pre-trained in that one


def renamed(source: Source) -> Checkpoint:
    theirs = {_DISTILBERT_CONFIG.get(key, key): value for key, value in source.config().items()}
    for key, values in {"hidden_act": [*ACTIVATIONS], "position_embedding_type": ["absolute"]}.items():
        if key in theirs and theirs[key] not in values:
            raise InputError(
                f"The encoder {source.name} has the {key} {theirs[key]!r}. wholedoc runs {listing(values)}."
            )
    return _renamed(source.name, theirs, source.tokenizer(), _unprefixed(source.weights()))


def _unprefixed(weights: Weights) -> Weights:
    """The encoder's weights, without the prefix that a task head adds and with today's LayerNorm names."""
    found = {}
    for key, tensor in weights.items():
        if match := re.fullmatch(r"(?:\w+\.)?((?:embeddings|encoder|transformer)\..+)", key):
            found[match[1].replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")] = tensor.float()
    found.pop("embeddings.position_ids", None)
    return found


def _renamed(name: str, theirs: dict[str, Any], tokenizer: Tokenizer, weights: Weights) -> Checkpoint:
    """Takes each tensor out of `weights`, so that any left over can be named."""
    architecture, is_hat = ARCHITECTURES[theirs["model_type"]], theirs["model_type"] == HAT
    layout = layout_of_entries(theirs["encoder_layout"]) if is_hat else "|".join("S" * theirs["num_hidden_layers"])
    first_position = theirs["pad_token_id"] + 1 if architecture.positions_follow_padding else 0
    positions = weights.pop("embeddings.position_embeddings.weight")[first_position:]
    token_type = weights.pop("embeddings.token_type_embeddings.weight", torch.zeros(1))[0]
    embeddings = {
        "words.weight": weights.pop("embeddings.word_embeddings.weight"),
        "positions.weight": positions + token_type,
        "norm.weight": weights.pop("embeddings.LayerNorm.weight"),
        "norm.bias": weights.pop("embeddings.LayerNorm.bias"),
    }
    blocks, segment_positions = [], positions
    for index, entry in enumerate(layout.split("|")):
        layer = f"{architecture.layers}.{index}"
        blocks += [_block(weights, f"{layer}.{_HAT_BLOCKS[k]}" if is_hat else layer, architecture) for k in entry]
        if "D" in entry:  # each layer repeats the one table, which counts segments from 1
            segment_positions = weights.pop(f"{layer}.position_embeddings.weight")[1:]
    if weights:
        raise InputError(f"The encoder {name} has weights that its config does not explain: {listing(weights, 4)}.")
    if tokenizer.get_vocab_size() > len(embeddings["words.weight"]):
        raise InputError(f"The tokenizer of {name} has more tokens than its weights. They do not belong together.")
    config = HatConfig(
        layout=layout,
        vocabulary=len(embeddings["words.weight"]),
        width=theirs["hidden_size"],
        heads=theirs["num_attention_heads"],
        hidden=theirs["intermediate_size"],
        token_positions=len(positions),
        segment_positions=len(segment_positions),
        eps=theirs.get("layer_norm_eps", 1e-12),
        activation=theirs.get("hidden_act", "gelu"),
        pretrained_as_hat=is_hat,
    )
    return Checkpoint(config, tokenizer, embeddings, segment_positions, blocks, keeps_layout=is_hat)


def _block(weights: Weights, prefix: str, architecture: _Architecture) -> Weights:
    return {
        f"{ours}.{kind}": torch.cat([weights.pop(f"{prefix}.{part}.{kind}") for part in parts])
        for ours, parts in architecture.block.items()
        for kind in ("weight", "bias")
    }
