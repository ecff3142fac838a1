"""What is learned on one graph, by each of the recipes that held-out documents choose among."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from wholedoc.core.arrays import Bools, Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.spec import Spec
from wholedoc.models.graph.linking import Linker
from wholedoc.models.graph.model import Scorer, fusion_head, graph_layers
from wholedoc.models.graph.ridge import Inputs, Mix, Ridge
from wholedoc.models.linear.fitting import fit_tfidf
from wholedoc.models.neural.stages import epochs_to_see
from wholedoc.nn.fusion import FusionHead
from wholedoc.nn.graph import DROPOUT, Diffusion, Gcn, States, unit
from wholedoc.text.ngrams import NgramCounts, Tfidf
from wholedoc.training.loop import Schedule, run_through
from wholedoc.training.losses import loss_named, prior_logits
from wholedoc.training.runtime import Runtime

_CPU = Runtime(torch.device("cpu"), "fp32")  # beside the encoder's work, the graph's is small
_GCN_RATE, _GCN_STEPS = 2e-2, 15  # steps for each unit of effort
_HEAD_RATE, _HEAD_STEPS, _HEAD_EPOCHS, _HEAD_BATCH = 2e-3, 100, 10, 32
_GUESS_IMPORTANCE = 0.3

_TEXT_FIRST, _GRAPH_FIRST = Mix(graph=0.15, vectors=0.3), Mix(graph=0.85, vectors=2)


class Recipe(NamedTuple):
    name: str
    effort: int = 3  # how long gradients run
    mix: Mix = _TEXT_FIRST
    teacher: Mix | None = None  # whose guesses at the unlabelled documents are learned too


def recipes(spec: Spec, unlabelled: int) -> list[Recipe]:
    """The first is for when nothing can be held out."""
    if spec.head != "ridge":
        return [Recipe("long training", 9), Recipe("medium training", 3), Recipe("short training", 1)]
    taught = Recipe("the graph's guesses at unlabelled documents", mix=Mix(0.5, 0.5), teacher=_GRAPH_FIRST)
    plain = [Recipe("mostly the text"), Recipe("mostly the graph", mix=_GRAPH_FIRST)]
    return [taught, *plain] if unlabelled else plain


@dataclass(frozen=True)
class Nodes:
    """Documents with their encoder's vectors. The labelled ones come first."""

    labelled: Corpus
    unlabelled: Sequence[str]
    vectors: Tensor

    @property
    def texts(self) -> list[str]:
        return [*(document.text for document in self.labelled.documents), *self.unlabelled]

    def without(self, rows: Ints) -> "Nodes":
        kept = ~np.isin(np.arange(len(self.vectors)), rows)
        return Nodes(
            self.labelled.select(kept[: len(self.labelled)]), self.unlabelled, self.vectors[torch.from_numpy(kept)]
        )


class Learner:
    """Builds the graph of `nodes` once, for any number of recipes. `seconds` is the most that a GCN may train."""

    def __init__(self, spec: Spec, nodes: Nodes, of_words: Callable[[list[str]], Tensor], seconds: float) -> None:
        self.spec, self.nodes, self.labelled, self.seconds = spec, nodes, nodes.labelled, seconds
        self.rng = np.random.default_rng(spec.seed)
        self.centre = nodes.vectors.mean(0)
        self.own = unit(nodes.vectors - self.centre)
        self.linker, self.graph = Linker.fit(spec, nodes.texts, self.own)
        words = torch.zeros(self.graph.documents.to_words.shape[1], self.own.shape[1])
        if len(words) and spec.graph != "diffusion":  # there, words only pass on what documents send
            words = of_words(self.linker.words.words)
            words = unit(words - words.mean(0))
        documents = self.linker.neighbours.keys if self.linker.neighbours else self.own
        self.start = States(documents, F.pad(words, (documents.shape[1] - words.shape[1], 0)))
        self._spread: dict[int, tuple[Gcn | Diffusion, list[States], Tensor]] = {}

    def fitted(self, recipe: Recipe) -> Scorer:
        if recipe.effort not in self._spread:
            self._spread[recipe.effort] = self._settle(recipe.effort)
        layers, settled, spread = self._spread[recipe.effort]
        head = self._ridge(recipe, spread) if self.spec.head == "ridge" else self._fusion(recipe.effort, spread)
        if not self.linker.neighbours:  # and so no new document will read a document's state
            settled = [states._replace(documents=torch.zeros(0, states.words.shape[1])) for states in settled]
        return Scorer(self.centre, self.linker, layers, settled, head)

    def _settle(self, effort: int) -> tuple[Gcn | Diffusion, list[States], Tensor]:
        """The graph's layers, the states that they store, and each document's vector as read from those."""
        layers = graph_layers(self.spec, self.start.words.shape[1])
        if isinstance(layers, Gcn):
            self._train_gcn(layers, effort)
        settled = layers.settled(self.graph, self.start)
        return layers, settled, layers(self.start.documents, self.graph.documents, settled)

    def _train_gcn(self, gcn: Gcn, effort: int) -> None:
        """On all labels at once, since each step computes every node anyway."""
        size, received = len(self.labelled), gcn.received(self.graph, self.start)
        links = self.graph.documents[np.arange(size)]
        head = nn.Sequential(nn.Dropout(DROPOUT), last := nn.Linear(gcn.width, len(self.labelled.labels)))

        def scores(rows: Ints) -> Tensor:
            hidden = gcn.hidden(received)
            return head(gcn.output(hidden.documents[:size], links, gcn.sent(self.graph, hidden))[rows])

        schedule = Schedule("Training the GCN", [], _GCN_STEPS * effort, size, seconds=self.seconds)
        self._train(nn.ModuleList([gcn, head]), last, scores, schedule, _GCN_RATE)

    def _fusion(self, effort: int, spread: Tensor) -> FusionHead:
        head = fusion_head(self.spec, (self.own.shape[1], spread.shape[1]), self.labelled.labels)
        epochs = effort * epochs_to_see(_HEAD_STEPS * _HEAD_BATCH, len(self.labelled), fewest=1, most=_HEAD_EPOCHS)

        def scores(rows: Ints) -> Tensor:
            return head(self.own[rows], spread[rows])

        self._train(head, head.head, scores, Schedule("Training the head", [], epochs, _HEAD_BATCH), _HEAD_RATE)
        return head

    def _train(
        self, module: nn.Module, last: nn.Linear, scores: Callable[[Ints], Tensor], schedule: Schedule, rate: float
    ) -> None:
        multi_label, truth = self.labelled.labels.multi_label, torch.from_numpy(self.labelled.truth).float()
        loss = loss_named(self.spec.loss, multi_label, truth.sum(0))
        last.bias.data.copy_(prior_logits(self.labelled.targets, multi_label))

        def losses(rows: Ints) -> Iterator[Tensor]:
            yield loss(scores(rows), truth[rows]) / len(rows)

        schedule = replace(schedule, rates=[(rate, [*module.train().parameters()])])
        run_through(losses, len(truth), schedule, _CPU, self.rng)
        module.requires_grad_(False).eval()

    @cached_property
    def _ngrams(self) -> tuple[Tfidf, sparse.csr_array]:
        return fit_tfidf(NgramCounts.of(self.nodes.texts), slice(None), self.labelled.labels)

    def _ridge(self, recipe: Recipe, spread: Tensor) -> Ridge:
        (tfidf, features), size = self._ngrams, len(self.labelled)
        inputs, truth = Inputs(features, self.own, spread), self.labelled.truth

        def ridge(truth: Bools, mix: Mix) -> Ridge:
            rows = np.arange(len(truth))
            mix = mix._replace(graph=1) if self.spec.fusion == "none" else mix
            return Ridge.fit(tfidf, inputs.select(rows), truth, np.where(rows < size, 1, _GUESS_IMPORTANCE), mix)

        if recipe.teacher:
            scores = ridge(truth, recipe.teacher).scores_of(inputs.select(np.arange(size, len(spread)))).numpy()
            truth = np.concatenate([truth, _guesses(scores, truth.mean(0), self.labelled.labels.multi_label)])
        return ridge(truth, recipe.mix)


def _guesses(scores: Floats, frequencies: Floats, multi_label: bool) -> Bools:
    """Few examples give timid scores, so with several labels each is guessed as often as the labelled have it."""
    if not multi_label:
        return np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    return (-scores).argsort(axis=0).argsort(axis=0) < np.round(frequencies * len(scores))
