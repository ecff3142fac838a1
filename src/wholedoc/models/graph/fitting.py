"""Choosing a recipe on documents that are outside the graph, then building the graph of them all."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split, folds
from wholedoc.metrics.decisions import Validation
from wholedoc.models import Fit
from wholedoc.models.encoding import encoder_within
from wholedoc.models.graph.learning import Learner, Nodes
from wholedoc.models.graph.model import GraphModel, Scorer
from wholedoc.models.graph.reading import WordVectors, read_nodes
from wholedoc.models.graph.recipes import Recipe, recipes

_FOR_ONE_GCN = 0.1  # of the time that is left after reading
_FEWEST_GCN_SECONDS = 5


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(spec.seed)
        spec, encoder = encoder_within(spec, split, deadline)
        log.info(f"{spec.model}: {spec.graph} over {spec.edges} edges, {spec.head} head, on {encoder.runtime}.")
        nodes, rows, whole = read_nodes(spec, encoder, split, deadline)
        parts: list[Ints] = [np.flatnonzero(rows < len(split.valid))] if len(split.valid) else []
        # A tuned encoder has seen the other documents' labels, and would flatter itself on them.
        if split.cross_validates and whole and spec.training == "frozen":
            parts = [part for part in folds(nodes.labelled, spec.seed) if len(part)]
            log.info(f"There are few labels, so all of them are cross-validated, in {len(parts)} folds.")
        # The same for every graph, or the last would not be the model that was validated.
        seconds = max(deadline.left * _FOR_ONE_GCN, _FEWEST_GCN_SECONDS)
        learner = partial(Learner, spec, of_words=WordVectors(encoder), seconds=seconds)
        scorer, held_out, scores = _chosen(spec, learner, nodes, parts, split.refit, deadline)
    return Fit(spec, GraphModel(encoder, scorer), rows[held_out], scores)


def _chosen(
    spec: Spec, learner: Callable[[Nodes], Learner], nodes: Nodes, parts: list[Ints], refit: bool, deadline: Deadline
) -> tuple[Scorer, Ints, Floats]:
    """The best recipe's scorer, the nodes that it was tried on, and its scores for them."""
    clock, labels, texts = Deadline(), nodes.labelled.labels, nodes.texts
    candidates = recipes(spec, len(nodes.unlabelled))
    if not parts:
        return learner(nodes).fitted(candidates[0]), np.zeros(0, int), np.zeros((0, len(labels)))

    scorers: dict[Recipe, Scorer] = {}
    scores: list[dict[Recipe, Floats]] = []  # by fold
    for part in parts:
        scorers.clear()  # to make room
        scorers = _in_time(learner(nodes.without(part)), candidates, Deadline() if scores else deadline)
        candidates, held_texts = [*scorers], [texts[row] for row in part]
        scores.append({recipe: scorer(held_texts, nodes.vectors[part]) for recipe, scorer in scorers.items()})
        if not by_clock("Another fold", deadline.left > 2 * clock.elapsed / len(scores)):
            break
    held_out = np.concatenate(parts[: len(scores)])
    task = nodes.labelled.truth[held_out], labels.multi_label, spec.metric
    results = {recipe: Validation.of(np.concatenate([fold[recipe] for fold in scores]), *task) for recipe in candidates}
    # On few documents the metric alone is mostly luck, and the loss alone is ruled by a few confident mistakes.
    best = min(results, key=lambda recipe: (results[recipe].constant, results[recipe].loss - results[recipe].score))
    table = ", ".join(f"{r.name} {result.score:.3f} (log loss {result.loss:.3f})" for r, result in results.items())
    log.info(f"Keeping {best.name}, after {duration(clock.elapsed)}. Held-out {spec.metric}: {table}.")

    if refit and by_clock("Refitting", deadline.left > clock.elapsed / len(scores)):
        scorers.clear()
        scorers[best] = learner(nodes).fitted(best)
    elif refit:
        log.info("There is no time to learn from the held-out documents as well.")
    return scorers[best], held_out, results[best].scores


def _in_time(learner: Learner, candidates: list[Recipe], deadline: Deadline) -> dict[Recipe, Scorer]:
    """The first at least."""
    tried = (r for place, r in enumerate(candidates) if not place or by_clock("Another recipe", deadline.left > 0))
    return {recipe: learner.fitted(recipe) for recipe in tried}
