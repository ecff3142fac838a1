"""The settings of pre-training: the flags of `wholedoc pretrain`, and the parameters of `wholedoc.pretrain`."""

from dataclasses import dataclass, fields
from typing import Literal

from wholedoc.core.errors import InputError
from wholedoc.core.presets import with_defaults
from wholedoc.core.spec import Device, Dtype, Spec, WarmStart, check_fields, flag

Pretext = Literal["masked-lm", "segment-order", "masked-segment"]

HEAD_WIDTH = 64

_OF_SCRATCH = "width", "depth", "vocabulary"


@dataclass(frozen=True, kw_only=True)
class Pretraining:
    objective: Pretext = "masked-lm"
    """masked-lm restores hidden tokens, segment-order sorts shuffled segments, masked-segment picks a missing one."""
    model: Literal["hat", "longformer"] = "hat"
    """The kind of encoder to make."""
    encoder: str | None = None
    """Hub name or folder of the encoder to start from. By default, all-MiniLM-L6-v2."""
    from_scratch: bool = False
    """Start from random weights, and train a tokenizer too."""
    width: int | None = None
    """From scratch: a multiple of 64. By default 256, the HAT paper's mini size."""
    depth: int | None = None
    """From scratch: the layers of a Longformer, or the S blocks of a family of layouts. By default 6."""
    vocabulary: int | None = None
    """From scratch: the most tokens that the tokenizer has. By default 16,000."""
    layout: str | None = None
    """interleaved, early, late, adhoc, plain, a name such as I1, or a string such as 'S|SD|D'."""
    warm_start: WarmStart = "grouped"
    """Which of the encoder's layers each block starts from."""
    segment_length: int | None = None
    """Tokens in a segment, special ones included. By default 128."""
    window: int | None = None
    """Tokens in an example. A longer document makes several. By default 1024, or 4096 for longformer."""
    epochs: int = 1
    """Most passes over the text."""
    time: str | float | None = None
    """Time budget, such as 90s, 10m or 1h30m."""
    learning_rate: float | None = None
    """Peak rate. By default it follows the encoder's width."""
    seed: int = 0
    """Seed of the held-out documents and of training."""
    device: Device = "auto"
    """Where the network runs."""
    dtype: Dtype = "auto"
    """Numeric format. auto picks the fastest that the hardware supports natively."""

    def __post_init__(self) -> None:
        check_fields(self)
        for setting in _OF_SCRATCH if not self.from_scratch else ():
            if getattr(self, setting):
                raise InputError(f"{flag(setting)} is for --from-scratch: a pretrained encoder has its own.")
        if self.from_scratch and (self.encoder or self.warm_start != "grouped"):
            raise InputError("--from-scratch starts from no encoder. Leave out --encoder and --warm-start.")
        if (self.width or 0) % HEAD_WIDTH:
            raise InputError(f"--width must be a multiple of {HEAD_WIDTH}, the width of one attention head.")

    @property
    def spec(self) -> Spec:
        """Of a classifier that would start from the same encoder."""
        shared = {field.name: getattr(self, field.name) for field in fields(self) if hasattr(Spec, field.name)}
        if self.model == "hat":
            del shared["window"]  # which would make it a Longformer
        return with_defaults(Spec(**shared))
