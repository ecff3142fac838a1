"""Three learners on the same features, whose weights held-out documents set: SVMs, a kernel ridge and evidence."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from wholedoc.core.arrays import Floats, Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.plan import by_clock
from wholedoc.core.presets import fitted_to
from wholedoc.core.progress import Deadline, duration, log, progress
from wholedoc.core.spec import Spec
from wholedoc.data.splits import FOLDS, Split, every_label_first, interleaved_folds
from wholedoc.metrics.calibration import fit_weights
from wholedoc.models import Fit, linear, neural, split_within_cap
from wholedoc.models.encoding import encoder_within
from wholedoc.models.gate import with_gate
from wholedoc.models.hybrid.evidence import Evidence
from wholedoc.models.hybrid.model import HybridModel, VectorScorer
from wholedoc.models.linear.fitting import MOST_DENSE_LABELS, features_without
from wholedoc.models.linear.model import GATE, LinearModel
from wholedoc.models.neural.first_reading import Reader
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.ridge import LANDMARKS, Inputs, Mix, Ridge
from wholedoc.nn.graph import unit

_FOR_LEARNING = 0.4  # of the time, at most
_FEWEST_DOCUMENTS = 1000
_MIX = Mix(graph=0, vectors=0.5)
_KERNEL_CELLS = 60_000_000  # documents times landmarks, until there are only a few of those
_FEWEST_LANDMARKS = 512
_MOST_TARGETS = 30_000_000  # documents times labels, under a budget. The ridge keeps several arrays of that size
_NONE = np.zeros(0, int)

# Learning from the vectors takes about this many times as long as the SVMs do, and so many seconds for each document.
_TIMES_THE_SVMS, _SECONDS_A_DOCUMENT = 1.5, 0.001


def check(spec: Spec, labels: Labels) -> None:
    if len(labels) > MOST_DENSE_LABELS:
        raise InputError(
            f"hybrid weighs every n-gram and document for every label, and takes {MOST_DENSE_LABELS:,} at most. "
            f"There are {len(labels):,}: use --model linear or hat."
        )
    neural.check(spec, labels)


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(spec.seed)
        spec, encoder = encoder_within(spec, split, deadline)
        log.info(f"{spec.model}: TF-IDF and {spec.encoder}, on {encoder.runtime}.")
        capped = split_within_cap(split, encoder.reader, spec)
        words = linear.fit(fitted_to(spec, {"model": "linear", "max_tokens": None}), capped, Deadline())
        assert isinstance(words.model, LinearModel)
        learner = _read(spec, encoder, capped, words, deadline, gated=words.model.head is GATE)
        validated = np.intersect1d(learner.rows[learner.rows < len(split.valid)], words.held_out)
        if not split.is_enough(len(validated)):
            log.warning("The encoder had too little time, so hybrid falls back on linear. Give more --time.")
            return linear.fit(fitted_to(spec, {"model": "linear"}), split, deadline)
        # New documents are read whole, so only those that were can stand for them.
        of_vectors, scored, scores = learner.in_turn(capped.turns(spec.seed) if learner.whole else [validated])
    shares, fair = _weighed(np.concatenate([words.scores_for(scored)[None], scores]), split.labelled.select(scored))
    return Fit(spec, HybridModel(encoder, words.model.with_dense_weights(), of_vectors, shares), scored, fair)


def _read(spec: Spec, encoder: NeuralModel, split: Split, words: Fit, deadline: Deadline, gated: bool) -> _Learner:
    """As many documents as can be both read and learned from."""
    rng = np.random.default_rng(spec.seed)
    documents, learning = affordable(words, split, deadline.left)
    documents = by_clock("Documents to learn from", documents)
    chosen = np.sort(every_label_first(split.train, rng)[:documents])
    if len(chosen) < len(split.train):
        log.warning(f"There is time for the vectors of {len(chosen):,} of {len(split.train):,} training documents.")
    reading = Deadline(deadline.left - learning)
    taught, held_out = Reader.caching(encoder, rng).read_within(reading, split.train.select(chosen), split.valid)
    rows, segments = (
        np.array([*held_out.rows, *(len(split.valid) + chosen[taught.rows])]),
        held_out.vectors + taught.vectors,
    )
    whole = taught.share_read == 1
    return _Learner(split, rows, encoder.pooled(segments), segments, taught.most_segments, whole, gated)


def affordable(words: Fit, split: Split, seconds: float) -> tuple[int, float]:
    """How many training documents' vectors to learn from, and how long that will take, going by the SVMs' time."""
    fits, size = FOLDS + 1 if split.cross_validates else 1 + split.refit, len(split.train)
    each = (_TIMES_THE_SVMS * words.seconds + _SECONDS_A_DOCUMENT * fits * len(split.labelled)) / size
    most = size if math.isinf(seconds) else min(size, _MOST_TARGETS // len(split.train.labels))
    documents = int(min(max(_FOR_LEARNING * seconds / each, _FEWEST_DOCUMENTS), most))
    return documents, documents * each


@dataclass(frozen=True)
class _Learner:
    split: Split
    rows: Ints  # those of `split.labelled` that were read
    vectors: Tensor  # of each
    segments: list[Tensor]
    most_segments: int  # in a training document, read or not
    whole: bool
    gated: bool  # as the SVMs are

    def in_turn(self, turns: list[Ints]) -> tuple[VectorScorer, Ints, Floats]:
        """The final scorer, the rows that were held out, and their [2, rows, labels] scores."""
        clock, scored = Deadline(), [_NONE]
        scores: list[Floats] = [np.zeros((2, 0, len(self.split.train.labels)))]
        # The last round has the documents of the final SVMs, and so their vocabulary.
        rounds = [*turns, _NONE] if self.split.refit else [np.arange(len(self.split.valid))]
        with progress("Learning from the vectors") as advance:
            for done, held_out in enumerate(rounds, 1):
                scorer, features = self._without(held_out)
                if len(places := np.flatnonzero(np.isin(self.rows, held_out))):
                    scored.append(self.rows[places])
                    scores.append(scorer(features[scored[-1]], *self._read(places)))
                advance(done / len(rounds))
        log.info(f"Learning from the vectors took {duration(clock.elapsed)}.")
        return scorer, np.concatenate(scored), np.concatenate(scores, axis=1)

    def _without(self, held_out: Ints) -> tuple[VectorScorer, sparse.csr_array]:
        """With the TF-IDF of every row."""
        corpus, places = self.split.labelled, np.flatnonzero(~np.isin(self.rows, held_out))
        tfidf, features = features_without(held_out, self.split)
        vectors, segments = self._read(places)
        targets, centre = corpus.targets[self.rows[places]], vectors.mean(0)
        inputs = Inputs(features[self.rows[places]], unit(vectors - centre))
        landmarks = min(max(_KERNEL_CELLS // len(places), _FEWEST_LANDMARKS), LANDMARKS)
        targets, taught = with_gate(targets) if self.gated else (targets, np.ones((len(places), 1), bool))
        ridge = Ridge.fit(tfidf, inputs, targets.toarray(), taught.astype(np.float32), _MIX, landmarks)
        evidence = Evidence.fit(segments, targets, taught, corpus.labels.multi_label, self.most_segments)
        return VectorScorer(centre, ridge, evidence, corpus.labels.multi_label, self.gated), features

    def _read(self, places: Ints) -> tuple[Tensor, list[Tensor]]:
        return self.vectors[torch.from_numpy(places)], [self.segments[place] for place in places]


def _weighed(scores: Floats, held_out: Corpus) -> tuple[Floats, Floats]:
    """The learners' shares, and for each document its scores under shares that were chosen without it."""
    truth, multi_label = held_out.truth, held_out.labels.multi_label
    fair = np.zeros(truth.shape)
    for fold in interleaved_folds(len(truth)):
        fair[fold] = np.tensordot(fit_weights(scores[:, ~fold], truth[~fold], multi_label), scores[:, fold], 1)
    shares = fit_weights(scores, truth, multi_label)
    log.debug("The SVMs count {:.2f}, the ridge {:.2f} and the evidence {:.2f}.".format(*shares))
    return shares, fair
