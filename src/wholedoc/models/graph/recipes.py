"""The ways to learn on a graph, among which held-out documents choose."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from wholedoc.core.arrays import Bools, Floats
from wholedoc.core.spec import Spec
from wholedoc.models.ridge import Mix

GUESS_IMPORTANCE = 0.05  # beside a label's

_WORDS = Mix(graph=0.15, vectors=0.15)
_ENCODER = Mix(graph=0.15, vectors=1.5)
_GRAPH = Mix(graph=0.5, vectors=1.5)

_SHARPNESS = 1.7  # makes logits of a ridge's scores
_BALANCING_STEPS = 20


class Recipe(NamedTuple):
    name: str
    effort: int = 1  # how long gradients run
    mix: Mix = _ENCODER
    teacher: Mix | None = None  # whose guesses at the unlabelled documents are learned too


def recipes(spec: Spec, unlabelled: int) -> list[Recipe]:
    """The first is for when nothing can be held out."""
    if spec.head != "ridge":
        return [Recipe("long training", 9), Recipe("medium training", 3), Recipe("short training", 1)]
    taught = Recipe("the graph's guesses at unlabelled documents", mix=_WORDS, teacher=_GRAPH)
    plain = [
        Recipe("mostly the encoder"),
        Recipe("mostly the words", mix=_WORDS),
        Recipe("mostly the graph", mix=_GRAPH),
    ]
    return [taught, *plain] if unlabelled else plain


def guesses(scores: Floats, frequencies: Floats, multi_label: bool) -> Bools:
    """Few examples give timid scores, so with several labels each is guessed as often as the labelled have it.

    With one, a class that happens to have typical examples would swallow its neighbours. The shares are moved only
    halfway to the labelled ones, since people often label as many of a rare class as of a common one.
    """
    if multi_label:
        return (-scores).argsort(axis=0).argsort(axis=0) < np.round(frequencies * len(scores))
    probabilities = softmax(_SHARPNESS * scores.astype(np.float64), axis=1)
    shares = np.sqrt(frequencies * probabilities.mean(axis=0))
    for _ in range(_BALANCING_STEPS):
        probabilities *= shares / probabilities.mean(axis=0)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return np.arange(scores.shape[1]) == probabilities.argmax(axis=1)[:, None]
