"""Reading any pretrained encoder, and writing one that we have pre-trained."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from wholedoc.core.folder import MANIFEST, check_intact, read_json, reading, write_arrays, write_json
from wholedoc.core.layouts import entries_of_layout, layout_of_entries
from wholedoc.models.neural.adapted import load_adapted
from wholedoc.models.neural.renaming import ARCHITECTURES, Checkpoint, Weights, renamed
from wholedoc.models.neural.sources import Source
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.tasks import MaskedLmHead

# Not the HAT authors' type: their code has no gates, and would run these weights wrongly.
_OURS = "wholedoc"

# The dense layer, the norm and the bias of a masked-LM head.
_MASKED_LM_HEADS = (
    ("lm_head.dense", "lm_head.layer_norm", "lm_head"),  # ours, HAT, RoBERTa, Longformer, MPNet
    ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions"),  # BERT
    ("vocab_transform", "vocab_layer_norm", "vocab_projector"),  # DistilBERT
    ("head.dense", "head.norm", "decoder"),  # ModernBERT
)


def load_checkpoint(name: str) -> Checkpoint:
    source = Source(name)
    with reading(f"The encoder {name}"):
        config = source.config()
        model_type = config.pop("model_type", None)
        if model_type == _OURS:
            if ((folder := Path(name).expanduser()) / MANIFEST).is_file():
                check_intact(folder, read_json(folder / MANIFEST))
            return _ours(source, config)
        return renamed(source) if model_type in ARCHITECTURES else load_adapted(source, model_type)


def masked_lm_weights(name: str) -> Weights:
    """Those that the checkpoint has, under our names. A sentence encoder has none."""
    weights = Source(name).weights()
    endings = {"weight": "weight", "gamma": "weight", "bias": "bias", "beta": "bias"}
    return {
        ours + kind: weights[f"{theirs}.{ending}"]
        for head in _MASKED_LM_HEADS
        for ours, theirs in zip(("dense.", "layer_norm.", ""), head, strict=True)
        for ending, kind in endings.items()
        if f"{theirs}.{ending}" in weights and ours + kind != "weight"
    }


def save_checkpoint(folder: Path, encoder: TransformerEncoder, head: MaskedLmHead | None, tokenizer: Tokenizer) -> None:
    config = asdict(encoder.config)
    layout = entries_of_layout(config.pop("layout"))
    write_json(folder / "config.json", {"model_type": _OURS, "encoder_layout": layout, **config})
    weights = encoder.state_dict() | (head.state_dict(prefix="lm_head.") if head else {})
    write_arrays(folder / "model.safetensors", {name: tensor.cpu() for name, tensor in weights.items()})
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")


def _ours(source: Source, saved: dict[str, Any]) -> Checkpoint:
    config, weights = HatConfig(layout_of_entries(saved.pop("encoder_layout")), **saved), source.weights()

    def under(prefix: str) -> Weights:
        return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}

    adapted = under("theirs.")
    words = (t for name, t in adapted.items() if t.dim() == 2 and len(t) == config.vocabulary and "embed" in name)
    return Checkpoint(
        config,
        source.tokenizer(),
        {"words.weight": next(words)} if adapted else under("embeddings."),
        weights["segment_positions.weight"],
        [under(f"blocks.{index}.") for index in range(len(config.kinds))],
        adapted,
        keeps_layout=True,
    )
