"""What pre-training starts from: a pretrained encoder or a random one, and a head for each objective."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from wholedoc.core.arrays import Ints
from wholedoc.core.errors import InputError
from wholedoc.core.layouts import resolve_layout
from wholedoc.core.pretraining import HEAD_WIDTH, Pretext, Pretraining
from wholedoc.core.spec import Spec
from wholedoc.models.neural.assembly import linear_head, segmenter_for
from wholedoc.models.neural.checkpoints import load_checkpoint, masked_lm_weights
from wholedoc.models.neural.renaming import Checkpoint
from wholedoc.models.neural.warm_start import encoder_for, initialise_as_bert
from wholedoc.nn.encoder import HatConfig, TransformerEncoder
from wholedoc.nn.hat import HatEncoder
from wholedoc.nn.pooling import MatchPooler, VectorPooler, first
from wholedoc.nn.tasks import ChoiceNetwork, MaskedLmHead, SegmentNetwork
from wholedoc.text.segments import SECTION_SEGMENTS, Segmenter, Segments
from wholedoc.text.vocabulary import trained_tokenizer

_MINI_WIDTH, _MINI_DEPTH, _VOCABULARY, _SEGMENT_LENGTH = 256, 6, 16_000, 128


def starting_encoder(settings: Pretraining, texts: Iterable[str]) -> tuple[Spec, Segmenter, TransformerEncoder]:
    """A new tokenizer is trained on `texts`."""
    spec = settings.spec
    if settings.from_scratch:
        checkpoint = _random(settings, texts)
        spec = replace(spec, encoder=None)
    else:
        checkpoint = load_checkpoint(str(spec.encoder))
    spec, encoder = encoder_for(spec, checkpoint)
    return spec, segmenter_for(spec, checkpoint.tokenizer, encoder), encoder


def _random(settings: Pretraining, texts: Iterable[str]) -> Checkpoint:
    tokenizer, width = trained_tokenizer(texts, settings.vocabulary or _VOCABULARY), settings.width or _MINI_WIDTH
    layout = resolve_layout(settings.layout or "interleaved", settings.depth or _MINI_DEPTH)
    if settings.model == "longformer":
        layout = "|".join("S" * layout.count("S"))
    shape = width, width // HEAD_WIDTH, 4 * width, settings.segment_length or _SEGMENT_LENGTH, SECTION_SEGMENTS
    config = HatConfig(layout, tokenizer.get_vocab_size(), *shape)
    # No token hears the closing blocks, so masked LM would leave them random, to spoil every segment's vector.
    config = replace(config, gated=range(config.first_closing, len(config.kinds)))
    made = HatEncoder(config).apply(initialise_as_bert)
    parts = made.embeddings.state_dict(), made.segment_positions.weight.detach(), [b.state_dict() for b in made.blocks]
    return Checkpoint(config, tokenizer, *parts, keeps_layout=True)


def blank_segment(segmenter: Segmenter) -> Segments:
    added = segmenter.tokenizer.get_added_tokens_decoder()
    masks = [number for number, token in added.items() if token.content.lower() in ("[mask]", "<mask>")]
    if not masks:
        raise InputError("The encoder's tokenizer has no mask token. Give another --encoder, or --from-scratch.")
    opening, closing = segmenter.special_ids
    ids = np.array([*opening, masks[0], *closing], dtype=np.int32)
    return Segments(ids, np.array([len(ids)]), np.zeros((1, 2), int))


def masked_lm_head(spec: Spec, encoder: TransformerEncoder, counts: Ints) -> tuple[MaskedLmHead, bool]:
    """And whether it is the checkpoint's own. A new one starts at the frequencies that `counts` of the tokens give."""
    head = MaskedLmHead(encoder.width, encoder.words, encoder.config.eps)
    theirs = masked_lm_weights(spec.encoder) if spec.encoder and spec.warm_start != "none" else {}
    if inherited := "dense.weight" in theirs:
        head.load_state_dict(head.state_dict() | theirs)
    else:
        with torch.no_grad():
            head.bias.copy_(torch.from_numpy(np.log((counts + 0.1) / counts.sum())))
            head.layer_norm.weight.fill_(min(0.5 / encoder.words.weight.norm(dim=1).mean().item(), 1))  # and near them
    return head, inherited


def network_for(objective: Pretext, encoder: TransformerEncoder) -> nn.Module:
    """The two tasks on segments have the heads of `--task segments` and `--task choice`."""
    if objective == "segment-order":
        return SegmentNetwork(encoder, VectorPooler(encoder.width, first), linear_head(encoder.width, 1))
    pooler = MatchPooler(encoder.width)
    return ChoiceNetwork(encoder, pooler, linear_head(pooler.features, 1))
