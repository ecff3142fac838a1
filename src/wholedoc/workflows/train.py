"""From a labelled corpus to a trained model: split, fit, and fit the decision rule."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np

from wholedoc.core.corpus import Corpus
from wholedoc.core.digests import digest
from wholedoc.core.document import Document
from wholedoc.core.errors import EncoderUnavailableError, InputError, explaining_gpu_memory, listing
from wholedoc.core.journal import current_journal
from wholedoc.core.labels import Labels
from wholedoc.core.plan import Plan, following
from wholedoc.core.presets import AUTO, candidates, unused, with_defaults
from wholedoc.core.progress import Deadline, log
from wholedoc.core.spec import Spec, flag
from wholedoc.core.tasks import with_options_shuffled
from wholedoc.core.team import alone, current_team
from wholedoc.data.copies import prints_of
from wholedoc.data.label_files import with_label_files
from wholedoc.data.splits import ENOUGH_TO_BLEND, ENOUGH_TO_PROMISE, Split, hold_out
from wholedoc.metrics.decisions import DecisionRule, Validation, majority_score
from wholedoc.models import Fit, family_of
from wholedoc.models.card import Standing, Summary
from wholedoc.models.review import ReviewQueue
from wholedoc.models.trained import TrainedModel
from wholedoc.workflows.auto import Climb
from wholedoc.workflows.baseline import baseline_beside, linear_if_cheap
from wholedoc.workflows.precision import in_safe_format


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the best model that auto had by then."""

    def __init__(self, trained: TrainedModel) -> None:
        super().__init__()  # or a traceback would print the model
        self.trained = trained


def train(
    spec: Spec,
    corpus: Corpus,
    valid: Corpus | None = None,
    unlabelled: Sequence[Document] = (),
    spent: float = 0,
    plan: Plan | None = None,
) -> TrainedModel:
    """`spent` is how many seconds of the budget are gone already, as in reading the files."""
    clock = Deadline()
    corpus, unlabelled = set_apart(corpus, unlabelled, [with_defaults(spec)])
    return train_prepared(prepared(spec, corpus), corpus, valid, unlabelled, spent + clock.elapsed, plan, baseline=True)


@explaining_gpu_memory()
def train_prepared(
    spec: Spec,
    corpus: Corpus,
    valid: Corpus | None,
    unlabelled: Sequence[Document],
    spent: float = 0,
    plan: Plan | None = None,
    baseline: bool = False,
) -> TrainedModel:
    """With `baseline`, a named model has the linear one fitted beside it. auto has one in any case."""
    deadline = Deadline(None if spec.seconds is None else spec.seconds - spent)
    if idle := unused(spec):
        log.warning(f"This {spec.model} model has no use for {', '.join(map(flag, idle))}.")
    split = _split(spec, corpus, valid, unlabelled)
    data = digest(split.train.digest, split.valid.digest, *split.unlabelled)
    if plan and plan.data != data:
        raise InputError("The plan is for other documents. Give the same files and columns, or leave out --plan.")
    current_team().check_same("data or settings", (data, spec))
    if journal := current_journal():
        journal.begin(asdict(spec), data)
    plan, climb = plan or Plan(spec, data), Climb(spec, split)
    linear: Fit | None = None

    @alone()
    def finished(fit: Fit, standings: Sequence[Standing], deadline: Deadline, plan: Plan = plan) -> TrainedModel:
        trained = _with_rule(fit, standings, corpus, split, replace(plan, steps=[each.step for each in climb.tried]))
        trained = replace(trained, baseline=baseline_beside(fit, linear or climb.linear, split))
        return _told(in_safe_format(trained, split.labelled, fit.scores, deadline))

    with following(plan.choices):
        if spec.model != AUTO:
            linear = linear_if_cheap(spec, split) if baseline else None
            return finished(family_of(spec).fit(spec, split, deadline), [], deadline)
        try:
            climb.run(deadline, plan.steps)
            return finished(*climb.best(), deadline)
        except KeyboardInterrupt:
            if not climb.tried:
                raise
    log.warning("Choosing among the finished candidates. Press Ctrl-C again to stop at once.")
    hasty = deepcopy(plan)  # whose further choices a resumed run should not repeat
    with following(hasty.choices, "interrupted"):
        raise Interrupted(finished(*climb.best(), Deadline(0), hasty))


def _split(spec: Spec, corpus: Corpus, valid: Corpus | None, unlabelled: Sequence[Document]) -> Split:
    split = hold_out(corpus, spec.seed) if valid is None else _given_split(corpus, usable(valid, "validation"))
    log.info(
        f"Training on {len(split.train):,} documents and validating on {len(split.valid):,}, "
        f"with {len(corpus.labels):,} labels ({_kind(corpus.labels)})."
    )
    if unlabelled and _builds_graph(spec):
        split = replace(split, unlabelled=not_in(split.labelled, unlabelled))
        log.info(f"There are {len(split.unlabelled):,} unlabelled documents for a graph.")
    if spec.target_precision:
        return replace(split, wanted=ENOUGH_TO_PROMISE)
    return replace(split, wanted=ENOUGH_TO_BLEND) if spec.model == AUTO else split


def _with_rule(fit: Fit, standings: Sequence[Standing], corpus: Corpus, split: Split, plan: Plan) -> TrainedModel:
    held_out, spec = split.labelled.select(fit.held_out), fit.spec
    rule = DecisionRule.fit(fit.scores, held_out.truth, corpus.labels.multi_label, spec.metric)
    if spec.task == "choice":  # no place among the options is favoured, however many there are
        rule = replace(rule, offsets=np.zeros(1), favours=None)
    summary = _summary(fit, corpus, held_out)
    if standings:  # whose score for the choice is not flattered by the choosing
        majority, *_, choice = standings
        summary = replace(summary, held_out=choice.held_out, score=choice.score, majority_score=majority.score)
    summary, seen = replace(summary, standings=standings), np.unique(prints_of(split.labelled))
    target = spec.target_precision
    review = ReviewQueue.fit(target, rule, fit.scores, held_out, split) if target else None
    return TrainedModel(spec, corpus.labels, fit.model, rule, summary, corpus.columns, plan, seen, review)


def _told(trained: TrainedModel) -> TrainedModel:
    summary, metric = trained.summary, trained.spec.metric
    if summary.too_rare and summary.held_out:
        log.info(f"Learned, but too rare to evaluate: {listing(summary.too_rare)}.")
    if table := summary.table(metric):
        log.info("\n".join(["", *table, ""]))
    (log.warning if summary.constant or not summary.held_out else log.info)(summary.verdict(metric))
    if review := trained.review:
        (log.info if review.automated else log.warning)(review.verdict(trained.labels))
    return trained


def _builds_graph(spec: Spec) -> bool:
    return any(candidate.graph for candidate in candidates(spec))


def prepared(spec: Spec, corpus: Corpus) -> Spec:
    """Refuses what could not be trained on this corpus, and reads the files that the spec names."""
    _check_learnable(corpus)
    spec = with_label_files(with_defaults(spec), corpus.labels)
    checked = candidates(spec)
    try:
        for candidate in checked[:1] + checked[1:][-1:]:  # auto's others check no setting that the last does not
            family_of(candidate).check(candidate, corpus.labels)
    except EncoderUnavailableError:
        if spec.model != AUTO or spec.encoder:  # auto can do without one of its own
            raise
    return spec


def set_apart(corpus: Corpus, more: Sequence[Document], specs: Iterable[Spec]) -> tuple[Corpus, list[Document]]:
    """The labelled documents, and if any of the models can use them, the unlabelled ones with `more`."""
    if not any(map(_builds_graph, specs)):
        if more:
            log.warning(f"The {len(more):,} unlabelled documents are left out: only auto, bertg and gcn use such.")
        return usable(corpus, "training"), []
    # Each once: the word pairs of a text that is there twice would count as shared, and be saved.
    distinct = {d.text: d for d in (*corpus.select(~corpus.labelled).documents, *more) if not d.is_empty}
    return usable(corpus.select(corpus.labelled), "training"), [*distinct.values()]


def not_in(corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    """A file of unlabelled text often repeats the labelled, which would bring held-out documents into the graph."""
    texts = {document.text for document in corpus.documents}
    others = [document for document in documents if document.text not in texts]
    if copies := len(documents) - len(others):
        log.info(f"{copies:,} unlabelled documents are copies of labelled ones, and are left out.")
    return others


def usable(corpus: Corpus, purpose: str) -> Corpus:
    unlabelled, empty = ~corpus.labelled, corpus.labelled & corpus.empty
    for rows, reason in (unlabelled, "are not labelled"), (empty, "have no text"):
        if rows.any():
            ids = listing((corpus.ids[row] for row in np.flatnonzero(rows).tolist()), most=3)
            log.warning(f"{rows.sum():,} {purpose} documents {reason} and are left out (ids {ids}).")
    if (unlabelled | empty).all():
        raise InputError(f"There is no {purpose} document with both a text and a label.")
    corpus = corpus.select(~(unlabelled | empty))
    return with_options_shuffled(corpus) if corpus.task == "choice" else corpus


def _check_learnable(corpus: Corpus) -> None:
    counts = corpus.label_counts
    if ((counts == 0) | (counts == corpus.answers.sum())).all():
        present = listing(corpus.labels.values[column] for column in np.flatnonzero(counts)) or "none"
        raise InputError(f"Every document has the same label ({present}). Add examples of another one.")
    if len(corpus) > 50 and counts.max() == 1:
        raise InputError("No two documents share a label. Check that the label column is the right one.")


def _given_split(corpus: Corpus, valid: Corpus) -> Split:
    known = corpus.labels
    if copies := np.isin(prints_of(valid), prints_of(corpus)).sum():
        log.warning(f"{copies:,} validation documents are also training ones, which flatters the scores.")
    valid = valid.aligned_with(known)
    if unknown := valid.labels.values[len(known) :]:
        log.warning(f"Validation ignores the labels that the training data lacks: {listing(unknown)}.")
    valid = replace(valid, labels=known, targets=valid.targets[:, : len(known)])
    answered = np.add.reduceat(valid.targets.sum(axis=1), np.cumsum(valid.answers) - valid.answers) == valid.answers
    return Split(corpus, valid.select(answered | known.multi_label), refit=False)


def _kind(labels: Labels) -> str:
    return "multi-label" if labels.multi_label else "binary" if len(labels) == 2 else "multi-class"


def _summary(fit: Fit, corpus: Corpus, held_out: Corpus) -> Summary:
    counts, labels = corpus.label_counts, corpus.labels
    too_rare = [labels.names[column] for column in np.flatnonzero(held_out.label_counts == 0)]
    rows = corpus.targets.shape[0]
    summary = Summary(
        len(corpus), counts.tolist(), too_rare, 0, None, None, False, rows if rows > len(corpus) else None
    )
    if not len(held_out):
        return summary
    task = held_out.truth, labels.multi_label, fit.spec.metric
    result, majority = Validation.of(fit.scores, *task), majority_score(counts / rows, *task)
    return replace(
        summary, held_out=len(held_out), score=result.score, majority_score=majority, constant=result.constant
    )
