"""Building one graph, and fitting any number of recipes on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wholedoc.core.arrays import Bools, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.spec import Spec
from wholedoc.models.graph.gradients import Gradients
from wholedoc.models.graph.linking import Linker
from wholedoc.models.graph.model import Scorer, graph_layers
from wholedoc.models.graph.recipes import GUESS_IMPORTANCE, Recipe, guesses
from wholedoc.models.linear.fitting import fit_tfidf
from wholedoc.models.ridge import Inputs, Mix, Ridge
from wholedoc.nn.graph import Gcn, States, unit
from wholedoc.text.ngrams import NgramCounts


@dataclass(frozen=True)
class Nodes:
    """Documents with their encoder's vectors. The labelled ones come first."""

    labelled: Corpus
    unlabelled: Sequence[str]
    vectors: Tensor

    @property
    def texts(self) -> list[str]:
        return [*(document.text for document in self.labelled.documents), *self.unlabelled]

    def without(self, rows: Ints) -> Nodes:
        kept = ~np.isin(np.arange(len(self.vectors)), rows)
        return Nodes(
            self.labelled.select(kept[: len(self.labelled)]), self.unlabelled, self.vectors[torch.from_numpy(kept)]
        )


class Learner:
    """`seconds` is the most that a GCN may train."""

    def __init__(self, spec: Spec, nodes: Nodes, of_words: Callable[[list[str]], Tensor], seconds: float) -> None:
        self.spec, self.labelled = spec, nodes.labelled
        self.gradients = Gradients(spec, nodes.labelled, np.random.default_rng(spec.seed))
        if spec.head == "ridge":  # first, since counting n-grams needs the most memory
            self.tfidf, self.features = fit_tfidf(NgramCounts.of(nodes.texts), slice(None), self.labelled.labels)
        self.centre = nodes.vectors.mean(0)
        self.own = unit(nodes.vectors - self.centre)
        self.linker, self.graph = Linker.fit(spec, nodes.texts, self.own)
        start = self._start(of_words)
        self.layers = graph_layers(spec, start.words.shape[1])
        if isinstance(self.layers, Gcn):
            self.gradients.train_gcn(self.layers, self.graph, start, seconds)
        self.settled = self.layers.settled(self.graph, start)
        self.spread = self.layers(start.documents, self.graph.documents, self.settled)
        if not self.linker.neighbours:  # and so no new document will read a document's state
            self.settled = [states._replace(documents=torch.zeros(0, states.words.shape[1])) for states in self.settled]

    def fitted(self, recipe: Recipe) -> Scorer:
        ridge = self.spec.head == "ridge"
        head = self._ridge(recipe) if ridge else self.gradients.fitted_head(self.own, self.spread, recipe.effort)
        return Scorer(self.centre, self.linker, self.layers, self.settled, head)

    def _start(self, of_words: Callable[[list[str]], Tensor]) -> States:
        words = torch.zeros(self.graph.documents.to_words.shape[1], self.own.shape[1])
        if len(words) and self.spec.graph != "diffusion":  # there, words only pass on what documents send
            words = of_words(self.linker.words.words)
            words = unit(words - words.mean(0))
        documents = self.linker.neighbours.keys if self.linker.neighbours else self.own
        return States(documents, F.pad(words, (documents.shape[1] - words.shape[1], 0)))

    def _ridge(self, recipe: Recipe) -> Ridge:
        inputs, truth, size = Inputs(self.features, self.own, self.spread), self.labelled.truth, len(self.labelled)

        def ridge(truth: Bools, mix: Mix) -> Ridge:
            importance = np.where(np.arange(len(truth)) < size, 1, GUESS_IMPORTANCE)
            mix = mix._replace(graph=1) if self.spec.fusion == "none" else mix
            return Ridge.fit(self.tfidf, inputs.select(slice(len(truth))), truth, importance[:, None], mix)

        if recipe.teacher:
            scores = ridge(truth, recipe.teacher).scores_of(inputs.select(slice(size, None))).numpy()
            truth = np.concatenate([truth, guesses(scores, truth.mean(0), self.labelled.labels.multi_label)])
        return ridge(truth, recipe.mix)
