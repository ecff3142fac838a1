"""Building an encoder of any layout from a pretrained one."""

from dataclasses import replace

from torch import nn

from wholedoc.core.errors import InputError
from wholedoc.core.layouts import resolve_layout
from wholedoc.core.spec import Spec, WarmStart
from wholedoc.models.neural.adapted import as_longformer
from wholedoc.models.neural.renaming import Checkpoint
from wholedoc.nn.adapter import AdaptedEncoder
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.hat import HatEncoder


def encoder_of(config: HatConfig) -> TransformerEncoder:
    return AdaptedEncoder(config) if config.adapted else HatEncoder(config)


def encoder_for(spec: Spec, checkpoint: Checkpoint) -> tuple[Spec, TransformerEncoder]:
    """With the spec as the checkpoint settles it."""
    if spec.window and not checkpoint.config.adapted:
        checkpoint = as_longformer(checkpoint, spec.window)
    theirs = checkpoint.config
    layout = resolve_layout(spec.layout or _usual_layout(spec, checkpoint), theirs.depth)
    spec = replace(spec, layout=layout, window=spec.window and min(spec.window, theirs.token_positions))
    checkpoint = replace(checkpoint, config=replace(theirs, window=spec.window))
    return spec, warm_started(checkpoint, layout, spec.warm_start)


def _usual_layout(spec: Spec, checkpoint: Checkpoint) -> str:
    if spec.word_layer or spec.window:
        return "plain"
    if checkpoint.keeps_layout:
        return checkpoint.config.layout
    return "adhoc" if checkpoint.adapted else "interleaved"


def warm_started(checkpoint: Checkpoint, layout: str, how: WarmStart = "grouped") -> TransformerEncoder:
    """Blocks that the checkpoint did not have start as the identity, so a fresh HAT equals its encoder."""
    theirs, config = checkpoint.config, replace(checkpoint.config, layout=layout)
    if theirs.adapted:
        _check_adaptable(config, theirs, how)
    donors = _donors(config.kinds, theirs.kinds, how)
    same = [donor is not None and theirs.kinds[donor] == kind for donor, kind in zip(donors, config.kinds, strict=True)]
    gated = (index for index, donor in enumerate(donors) if not same[index] or donor in theirs.gated)
    encoder = encoder_of(replace(config, gated=() if how in ("embeds-only", "none") else tuple(gated)))

    encoder.apply(initialise_as_bert)
    if isinstance(encoder, AdaptedEncoder):
        encoder.theirs.load_state_dict(encoder.theirs.state_dict() | checkpoint.adapted)
    if isinstance(encoder, HatEncoder) and how != "none":
        encoder.embeddings.load_state_dict(checkpoint.embeddings)
    if how != "none":
        encoder.segment_positions.load_state_dict({"weight": checkpoint.segment_positions})
    for block, donor, keeps_gate in zip(encoder.blocks, donors, same, strict=True):
        if donor is not None:
            weights = {name: t for name, t in checkpoint.blocks[donor].items() if keeps_gate or name != "gate"}
            block.load_state_dict(block.state_dict() | weights)
    return encoder


def _check_adaptable(ours: HatConfig, theirs: HatConfig, how: WarmStart) -> None:
    cause = "transformers runs this encoder's layers, and they cannot be taken apart"
    if ours.kinds.rstrip("D") != "S" * theirs.depth:
        raise InputError(f"--layout must be plain or adhoc: {cause}.")
    if how not in ("grouped", "random"):
        raise InputError(f"--warm-start must be grouped or random: {cause}.")


def _donors(kinds: str, theirs: str, how: WarmStart) -> list[int | None]:
    """For each of our blocks, the checkpoint's block that it copies, or None for random weights."""
    if how in ("embeds-only", "none"):
        return [None] * len(kinds)
    if how == "linear":
        return [index if index < len(theirs) else None for index in range(len(kinds))]
    unused = {kind: iter([index for index, other in enumerate(theirs) if other == kind]) for kind in "SD"}
    donors: list[int | None] = []
    latest_layer: int | None = 0
    for kind in kinds:
        if kind == "S":
            latest_layer = next(unused["S"], None)
            donors.append(latest_layer)
        else:
            donors.append(next(unused["D"], latest_layer) if how == "grouped" else None)
    return donors


def initialise_as_bert(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)
