"""What a time budget can afford, worked out from measured speed."""

import math

import numpy as np

from wholedoc.core.arrays import Ints
from wholedoc.core.plan import by_clock
from wholedoc.nn.encoder import HatConfig
from wholedoc.training.runtime import Runtime

WORD_LAYER_TOKENS = 32_768  # in one backward pass

_TRAINING_COST = 3.2  # of a block, in forward passes
_INT8_SPEED = 1.5  # beside the format that is trained in
_FEWEST_GRADIENT_TOKENS = 4096


def fair_share(lengths: Ints, affordable: float) -> float:
    """The most that can be read of each document, when short ones leave what they do not need to the rest."""
    if lengths.sum() <= affordable:
        return math.inf
    rising = np.sort(lengths)
    shares = (affordable - (np.cumsum(rising) - rising)) / np.arange(len(rising), 0, -1)
    return float(shares[(shares < rising).argmax()])


def layers_to_tune(depth: int, reading: float, validating: float, seconds: float, runtime: Runtime) -> int:
    """As many upper layers as leave time for an epoch; or a third of them, for half an epoch; or none.

    `reading` and `validating` are the seconds of one pass without gradients over each part of the data.
    """
    training = _TRAINING_COST * (_INT8_SPEED if runtime.dtype == "int8" else 1)

    def cost(layers: int, passes: float) -> float:
        return passes * reading * (1 + (training - 1) * layers / depth) + validating

    fewest = max(depth // 3, 1)
    affordable = [layers for layers in range(fewest, depth + 1) if cost(layers, 1) <= seconds]
    return by_clock("Layers to tune", max(affordable, default=fewest if cost(fewest, 0.5) <= seconds else 0))


def gradient_tokens(config: HatConfig, layers: int, runtime: Runtime) -> int:
    """How many tokens a backward pass through `layers` S blocks has memory for."""
    return max(runtime.activation_bytes // (layers * _bytes_in_a_block(config, runtime)), _FEWEST_GRADIENT_TOKENS)


def recomputed_tokens(config: HatConfig, layers: int, runtime: Runtime) -> int:
    """The same if only the blocks' inputs are kept. That costs a third more time, which a CPU cannot spare."""
    if runtime.device.type == "cpu" or config.adapted:
        return 0
    return runtime.activation_bytes // (layers * 4 * config.width + _bytes_in_a_block(config, runtime))


def _bytes_in_a_block(config: HatConfig, runtime: Runtime) -> int:
    """That each token leaves for the backward pass."""
    return (8 * config.width + 2 * config.hidden) * (4 if runtime.floats.itemsize == 4 else 3)
