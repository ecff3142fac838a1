"""Checkpoints that `transformers` runs for us, and a Longformer started from one that we run ourselves."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType

import torch
from torch import nn

from wholedoc.core.errors import InputError, listing
from wholedoc.models.neural.renaming import BERT_BLOCK, Checkpoint
from wholedoc.models.neural.sources import Source
from wholedoc.nn.adapter import imported_transformers, their_config
from wholedoc.nn.encoder import HatConfig
from wholedoc.text.segments import SECTION_SEGMENTS

ATTENTION_WINDOW = 128


def load_adapted(source: Source, model_type: object) -> Checkpoint:
    with _quiet_transformers() as transformers:
        if (theirs := their_config(source.config())) is None:
            raise InputError(
                f"{source.name} has the model_type {model_type!r}, which is no encoder that transformers knows. "
                "Give one such as BERT or ModernBERT: wholedoc runs no code that comes with a model."
            )
        options: dict[str, object] = {"dtype": torch.float32, "trust_remote_code": False, "output_loading_info": True}
        if model_type == "big_bird":  # which would switch to it for good on meeting a short text
            theirs.attention_type = "original_full"
        model, report = transformers.AutoModel.from_pretrained(source.weights_file().parent, config=theirs, **options)
        _check_ignores_padding(source.name, model, model.config.vocab_size)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(f"The encoder {source.name} lacks weights that its config calls for: {listing(missing, 4)}.")
    theirs, words = model.config, model.get_input_embeddings().weight.detach()
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)  # RoBERTa's kin count on from it
    config = HatConfig(
        layout="|".join("S" * theirs.num_hidden_layers),
        vocabulary=len(words),
        width=theirs.hidden_size,
        heads=theirs.num_attention_heads,
        hidden=getattr(theirs, "intermediate_size", None) or 4 * theirs.hidden_size,
        token_positions=theirs.max_position_embeddings - (0 if padding is None else padding + 1),
        segment_positions=SECTION_SEGMENTS,
        eps=getattr(theirs, "layer_norm_eps", 1e-5),
        adapted={k: v for k, v in json.loads(theirs.to_json_string(use_diff=False)).items() if k != "_name_or_path"},
    )
    parts = {"words.weight": words}, 0.02 * torch.randn(SECTION_SEGMENTS, config.width)
    return Checkpoint(config, source.tokenizer(), *parts, [{}] * config.depth, model.state_dict())


def as_longformer(checkpoint: Checkpoint, window: int) -> Checkpoint:
    """The HAT paper's baseline: the position table is tiled, and global attention starts as a copy of the local."""
    ours, embeddings = checkpoint.config, checkpoint.embeddings
    if "D" in ours.kinds or ours.gated:
        raise InputError("A HAT cannot become a Longformer. Use --model hat, with no --window, or another --encoder.")
    # Its positions count on from the id of padding, for which any will do.
    tiled = embeddings["positions.weight"][(torch.arange(window + 1) - 1) % ours.token_positions]
    weights = {
        "embeddings.word_embeddings.weight": embeddings["words.weight"],
        "embeddings.position_embeddings.weight": tiled,
        "embeddings.token_type_embeddings.weight": torch.zeros(1, ours.width),
        "embeddings.LayerNorm.weight": embeddings["norm.weight"],
        "embeddings.LayerNorm.bias": embeddings["norm.bias"],
    }
    for index, block in enumerate(checkpoint.blocks):
        for name, stacked in block.items():
            part, kind = name.split(".")
            for theirs, tensor in zip(BERT_BLOCK[part], stacked.chunk(len(BERT_BLOCK[part])), strict=True):
                for copy in (theirs, f"{theirs}_global") if part == "qkv" else (theirs,):
                    weights[f"encoder.layer.{index}.{copy}.{kind}"] = tensor
    adapted = {
        "model_type": "longformer",
        "vocab_size": ours.vocabulary,
        "hidden_size": ours.width,
        "num_hidden_layers": ours.depth,
        "num_attention_heads": ours.heads,
        "intermediate_size": ours.hidden,
        "hidden_act": ours.activation,
        "layer_norm_eps": ours.eps,
        "attention_window": ATTENTION_WINDOW,
        "max_position_embeddings": len(tiled),
        "type_vocab_size": 1,
        "pad_token_id": 0,
    }
    config = replace(ours, adapted=adapted, token_positions=window)
    return replace(checkpoint, config=config, blocks=[{}] * ours.depth, adapted=weights)


def _check_ignores_padding(name: str, model: nn.Module, words: int) -> None:
    ids = torch.arange(5, 21)[None] % words
    with torch.no_grad():
        masks = torch.ones_like(ids[:, :8]), (torch.arange(16) < 8).long()[None]
        alone, padded = (
            model(input_ids=ids[:, : m.shape[1]], attention_mask=m).last_hidden_state[:, :8] for m in masks
        )
    if not torch.allclose(alone, padded, atol=1e-3, rtol=1e-3):
        raise InputError(f"The encoder {name} reads its padding, so a text's scores would depend on other texts.")


@contextmanager
def _quiet_transformers() -> Iterator[ModuleType]:
    """It would report every weight of a task head that we have no use for."""
    transformers = imported_transformers()
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
