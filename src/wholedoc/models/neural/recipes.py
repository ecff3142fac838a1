"""The order of the stages, for each kind of network."""

from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from wholedoc.core.arrays import Ints
from wholedoc.core.corpus import Corpus
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.data.splits import Split
from wholedoc.metrics.decisions import Validation
from wholedoc.models import Fit, within_cap
from wholedoc.models.neural.assembly import untrained
from wholedoc.models.neural.cached import CachingWordEncoder
from wholedoc.models.neural.first_reading import Reader
from wholedoc.models.neural.first_stage import tune_on_segments
from wholedoc.models.neural.label_graph import folded, label_texts, magnet_head
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.neural.stages import Stages, Vectors, epochs_to_see, fine_tuning_rate
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.words import WordEncoder
from wholedoc.text.segments import evenly_spaced
from wholedoc.training.budget import fair_share, layers_to_tune
from wholedoc.training.objectives import Examples
from wholedoc.training.saved_state import check_same_start

# Shares of the time that is left when a stage starts.
_FOR_READING = 0.9
_FOR_HEAD = 0.6
_FOR_LATER_STAGES = 0.95  # the rest is for the decision rule and for saving
_FOR_ONE_VALIDATION = 0.15

_WORD_LAYER_RATE = 2e-3
_MOST_SINGLE_VECTORS = 40_000


def fit(spec: Spec, split: Split, deadline: Deadline) -> Fit:
    labels = split.train.labels
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(spec.seed)
        texts = chain((document.text for document in split.train.documents), label_texts(spec, labels))
        spec, model = untrained(spec, labels, texts)
        check_same_start(model.network)
        model = model.fit_to_learn_from(split.train.documents) if spec.dtype == "auto" else model
        encoder = model.network.encoder
        spec = _with_schedule(spec, encoder.width, len(split.train))
        reads = f"{spec.word_layer} over {spec.word_vectors}" if spec.word_layer else f"{spec.encoder} as {spec.layout}"
        reads += f", {spec.window:,} tokens at once" if spec.window else ""
        log.info(f"{spec.model}: {reads}, {spec.pooler} pooler, {spec.head} head, on {model.runtime}.")
        # With nothing held out, the training documents at least show which weights have broken down.
        parts = split.train, split.valid if len(split.valid) else split.train
        train, valid = (within_cap(part, model.reader, spec) for part in parts)
        if spec.head == "magnet":
            model.network.head = magnet_head(spec, model, train)
        stages = Stages(spec, model.network, model.runtime, labels.multi_label, np.random.default_rng(spec.seed))
        if isinstance(encoder, WordEncoder):
            rows, best = _fit_over_words(stages, model, encoder, train, valid, deadline)
        else:
            rows, best = _fit_over_segments(stages, model, encoder, train, valid, deadline)
        model = folded(model, labels)
    model.network.requires_grad_(False).eval()
    held_out = slice(None if len(split.valid) else 0)
    return Fit(spec, model, rows[held_out], best.scores[held_out])


def _with_schedule(spec: Spec, width: int, documents: int) -> Spec:
    """Under two-stage training the epochs are left open: they depend on how many segments there are."""
    if spec.word_layer:
        epochs, rate = epochs_to_see(40_000, documents, fewest=4, most=30), _WORD_LAYER_RATE
    else:
        epochs, rate = epochs_to_see(1600, documents, fewest=3, most=10), fine_tuning_rate(width)
    if spec.epochs is None and spec.training == "end-to-end":
        spec = replace(spec, epochs=epochs)
    return spec if spec.training == "frozen" else replace(spec, learning_rate=spec.learning_rate or rate)


def _fit_over_segments(
    stages: Stages, model: NeuralModel, encoder: TransformerEncoder, train: Corpus, valid: Corpus, deadline: Deadline
) -> tuple[Ints, Validation]:
    """Cheapest first: read everything once, train what can learn from those vectors, then perhaps the encoder."""
    spec = stages.spec
    if spec.training == "two-stage" and spec.epochs != 0:
        tune_on_segments(spec, model, encoder, train, valid, deadline)
        torch.manual_seed(spec.seed)  # so that what follows is the same whether or not that came from the cache
    reader = Reader.caching(model, stages.rng)
    taught, held_out = reader.read_within(Deadline(deadline.left * _FOR_READING), train, valid)
    model.network.expect(taught.most_segments)
    best = _train_on_vectors(stages, encoder, (taught.as_vectors, held_out.as_vectors), deadline)

    if spec.training == "end-to-end" and spec.epochs:
        reading, validating = taught.lengths.sum() / reader.speed, held_out.characters / reader.speed
        seconds = deadline.left * _FOR_LATER_STAGES
        if layers := layers_to_tune(encoder.config.depth, reading, validating, seconds, model.runtime):
            tokens = taught.as_tokens(model.reader), held_out.as_tokens(model.reader)
            best = stages.fine_tune(
                encoder, layers, model.reader, tokens, deadline.left * _FOR_LATER_STAGES - validating, best
            )
        else:
            log.info(f"The encoder stays frozen: one pass over the data takes {duration(reading)}.")
    return np.array(held_out.rows), best


def _train_on_vectors(stages: Stages, encoder: TransformerEncoder, data: Vectors, deadline: Deadline) -> Validation:
    network, (train, valid) = stages.network, data
    stages.standardise(train)
    if network.posteriors:
        alone = replace(stages, network=network.of_segments(network.posteriors.head, stages.multi_label))
        alone.train_head((_apart(train), valid), deadline.left * _FOR_HEAD / 2, "Classifying single segments")
    elif stages.spec.pooler in ("average", "vote") and stages.spec.training != "end-to-end":
        return stages.train_head((_apart(train), valid), deadline.left * _FOR_HEAD)
    best = stages.train_head(data, deadline.left * _FOR_HEAD)
    return stages.train_closing_blocks(encoder, data, deadline.left * _FOR_LATER_STAGES, best)


def _apart(documents: Examples[Tensor]) -> Examples[Tensor]:
    """Segments as examples of their own, with their document's labels. No one document floods the rest."""
    counts = np.array([len(vectors) for vectors in documents.inputs])
    kept = np.minimum(counts, max(fair_share(counts, _MOST_SINGLE_VECTORS), 1)).astype(int)
    places = map(evenly_spaced, kept.tolist(), counts.tolist(), strict=True)
    segments = [row for vectors, rows in zip(documents.inputs, places, strict=True) for row in vectors[rows].split(1)]
    return Examples(segments, documents.targets[np.arange(len(counts)).repeat(kept)])


def _fit_over_words(
    stages: Stages, model: NeuralModel, plain: WordEncoder, train: Corpus, valid: Corpus, deadline: Deadline
) -> tuple[Ints, Validation]:
    encoder = (
        CachingWordEncoder(plain.source, plain, model.reader, model.runtime)
        if isinstance(plain.source, TransformerEncoder)
        else plain
    )
    reader = Reader(model, encoder.eval(), stages.rng)
    held_out = reader.read_held_out(valid, deadline.left * _FOR_ONE_VALIDATION)
    tokens = Examples(model.reader(train.documents), train.targets, train.answers), held_out.as_tokens(model.reader)
    model.network.expect(max(map(len, tokens[0].inputs)))
    model.network.encoder = encoder
    best = stages.train_word_layer(encoder, tokens, deadline.left * _FOR_LATER_STAGES)
    model.network.encoder = plain
    return np.array(held_out.rows), best
