"""The first of two stages: tuning the encoder on single segments that inherit their document's labels.

The result is cached. Models that differ only in what follows the encoder therefore share it, and its vectors too.
"""

import math
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import safetensors.torch
import torch

from wholedoc.core.cache import Cache
from wholedoc.core.corpus import Corpus
from wholedoc.core.digests import digest
from wholedoc.core.errors import InputError
from wholedoc.core.plan import by_clock
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.core.team import current_team
from wholedoc.data.splits import every_label_first
from wholedoc.metrics.decisions import Validation
from wholedoc.models.neural.assembly import linear_head
from wholedoc.models.neural.cached import fingerprint
from wholedoc.models.neural.first_reading import Reader
from wholedoc.models.neural.model import NeuralModel
from wholedoc.models.neural.stages import Stages, Tokens, epochs_to_see
from wholedoc.nn.encoder import TransformerEncoder
from wholedoc.nn.network import Encoder
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.training.budget import fair_share, layers_to_tune
from wholedoc.training.objectives import Examples
from wholedoc.training.reading import read

MOST_SEGMENTS = 20_000  # in an epoch, though every document gives one at least

_RECIPE = 1  # raise it when the same settings come to tune an encoder otherwise
_PROBE_SEGMENTS = 1500  # for the head to start from
_HELD_OUT_SEGMENTS = 400
_FOR_BOTH = 0.85  # of the time: for this stage and for reading. The rest is the pooler's
_FOR_SECOND_STAGE = 1.25  # readings of all the text
_FOR_PROBE = 0.1  # of this stage's time


def tune_on_segments(
    spec: Spec, model: NeuralModel, encoder: TransformerEncoder, train: Corpus, valid: Corpus, deadline: Deadline
) -> None:
    cache, key = Cache(), _key(spec, fingerprint(encoder, model.runtime, model.reader), train, valid)
    saved = current_team().agreed("Tuned encoder", cache.get([key])[0])
    if by_clock("Tuned before", saved is not None):
        if saved is None:
            raise InputError("The first run took its tuned encoder from a cache that no longer has it. Start afresh.")
        log.info("The encoder was tuned on these documents before, and is in the cache.")
        encoder.load_state_dict(safetensors.torch.load(saved))
        return

    seconds, speed = math.inf, math.inf
    if deadline.left < math.inf:
        reader = Reader(model, model.frozen(), np.random.default_rng())
        reader.measure_speed(train.documents)
        speed = reader.speed
        seconds = _FOR_BOTH * deadline.left - _FOR_SECOND_STAGE * (train.lengths.sum() + valid.lengths.sum()) / speed
    torch.manual_seed(spec.seed)
    if by_clock("Tuning on segments", seconds > 0) and _tune(
        spec, model, encoder, train, valid, Deadline(seconds), speed
    ):
        cache.put({key: safetensors.torch.save(encoder.state_dict())})
    else:
        log.info(f"The encoder stays frozen: one pass over the data takes {duration(train.lengths.sum() / speed)}.")


def _key(spec: Spec, encoder: str, *parts: Corpus) -> str:
    settings = spec.epochs, spec.learning_rate, spec.loss, spec.metric, spec.seed, spec.seconds
    return digest(version("wholedoc"), _RECIPE, encoder, settings, *(part.digest for part in parts))


def _tune(
    spec: Spec,
    model: NeuralModel,
    encoder: TransformerEncoder,
    train: Corpus,
    valid: Corpus,
    clock: Deadline,
    speed: float,
) -> bool:
    """Whether there was time for it. `speed` is in characters a second."""
    rng, labels = np.random.default_rng(spec.seed), train.labels
    taught = _single_segments(train.select(every_label_first(train, rng)), model.reader, MOST_SEGMENTS, rng)
    each = np.mean([np.diff(segment.spans).sum() + 1 for segment in taught.inputs]) / speed  # seconds to read one
    affordable = max(by_clock("Probe segments", min(_FOR_PROBE * clock.left / max(each, 1e-9), _PROBE_SEGMENTS)), 1)
    held_out = _single_segments(
        valid.select(rng.permutation(len(valid))[:_HELD_OUT_SEGMENTS]), model.reader, _HELD_OUT_SEGMENTS, rng
    )
    held_out = held_out.first(affordable)
    spec = replace(spec, head="linear", epochs=spec.epochs or epochs_to_see(4000, len(taught), fewest=1, most=10))
    depth, validating = encoder.config.depth, each * len(held_out)
    layers = layers_to_tune(depth, each * len(taught), validating, clock.left * (1 - 2 * _FOR_PROBE), model.runtime)
    if not layers:
        return False

    log.info(f"Tuning the encoder on {len(taught):,} single segments, spread over every document.")
    network = model.network.of_segments(linear_head(encoder.width, len(labels)), labels.multi_label)
    stages = Stages(spec, network.to(model.runtime.device), model.runtime, labels.multi_label, rng)
    best = _start_head(stages, model.frozen(), (taught.first(affordable), held_out), clock)
    stages.fine_tune(encoder, layers, model.reader, (taught, held_out), clock.left - validating, best)
    return True


def _start_head(stages: Stages, frozen: Encoder, data: Tokens, clock: Deadline) -> Validation:
    """On the encoder as it is: the gradients of a head that knows nothing would only damage it."""
    probe, check = (Examples(read(frozen, part.inputs, stages.runtime), part.targets) for part in data)
    stages.standardise(probe)
    return stages.train_head((probe, check), clock.left * _FOR_PROBE, "Starting a head on single segments")


def _single_segments(corpus: Corpus, segmenter: Segmenter, most: int, rng: np.random.Generator) -> Examples[Segments]:
    """Each document's share of `most` segments, as examples of their own: evenly spaced, or a lone one at random.

    Every document has a turn before any has a second, so the first few examples are a fair sample too.
    """
    documents = segmenter(corpus.documents)
    share = min(fair_share(np.array([len(document) for document in documents]), most), most)
    samples = [
        document.evenly_spaced(int(share)) if share >= 2 else document.select(rng.integers(len(document), size=1))
        for document in documents
    ]
    rows = np.arange(len(samples)).repeat([len(sample) for sample in samples])
    order = np.argsort(np.concatenate([rng.permutation(len(sample)) for sample in samples]), kind="stable")
    segments = [segment for sample in samples for segment in sample.apart()]
    return Examples([segments[place] for place in order], corpus.targets[rows[order]])
