"""From unlabelled text to an encoder that `--encoder` takes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import torch

from wholedoc.core.arrays import Ints, filled
from wholedoc.core.document import Document
from wholedoc.core.errors import InputError, explaining_gpu_memory
from wholedoc.core.folder import check_destination, nearest_folder, new_folder
from wholedoc.core.journal import Journal, checkpoint_of, journalled
from wholedoc.core.plan import by_clock, following
from wholedoc.core.pretraining import Pretraining
from wholedoc.core.progress import Deadline, duration, log
from wholedoc.core.spec import Spec
from wholedoc.core.team import current_team
from wholedoc.models.neural.checkpoints import save_checkpoint
from wholedoc.models.neural.stages import fine_tuning_rate, rates_with_gates
from wholedoc.models.neural.starting_points import blank_segment, masked_lm_head, network_for, starting_encoder
from wholedoc.nn.network import Network
from wholedoc.text.segments import Segmenter, Segments
from wholedoc.text.spool import Spool
from wholedoc.training.budget import gradient_tokens
from wholedoc.training.loop import Rates, Schedule, optimise
from wholedoc.training.pretexts import MaskedLm, MaskedSegment, Pretext, SegmentOrder
from wholedoc.training.reading import read_end_to_end
from wholedoc.training.runtime import Runtime
from wholedoc.training.saved_state import check_same_start
from wholedoc.workflows.unlabelled import Stream, examples

_PRETEXTS: dict[str, type[Pretext]] = {
    "masked-lm": MaskedLm,
    "segment-order": SegmentOrder,
    "masked-segment": MaskedSegment,
}

_WINDOW = 1024
_VOCABULARY_CHARACTERS, _VOCABULARY_PER_SECOND = 50_000_000, 100_000  # for a new tokenizer; and of the budget
_EXAMPLES_BETWEEN_LOG_LINES = 50_000
_STEPS_IN_A_BATCH = 8  # a step has this share of the tokens that the device reads at once
_NEW_RATE, _NEW_WIDTH = 5e-4, 256  # for weights that start at random, at that width
_FOR_INTAKE, _FOR_ONE_VALIDATION = 0.25, 0.1  # of the time


@dataclass(frozen=True)
class Outcome:
    objective: str
    documents: int
    tokens: int  # in the training examples
    tokens_seen: int  # in training, over all epochs
    held_out_tokens: int
    loss_before: float
    loss: float
    accuracy_before: float
    accuracy: float

    def __str__(self) -> str:
        return (
            f"Held-out {self.objective} loss went from {self.loss_before:.3f} to {self.loss:.3f}. Accuracy went from "
            f"{self.accuracy_before:.1%} to {self.accuracy:.1%} of {_PRETEXTS[self.objective].accuracy_of}."
        )


def pretrain(
    settings: Pretraining, documents: Iterable[Document], folder: Path, overwrite: bool = False, resume: bool = False
) -> Outcome:
    with journalled(checkpoint_of(folder), resume, overwrite) as journal, following({}), explaining_gpu_memory():
        if current_team().leads:
            check_destination(folder, overwrite)
        return _pretrain(settings, documents, folder, overwrite, journal)


def _pretrain(
    settings: Pretraining, documents: Iterable[Document], folder: Path, overwrite: bool, journal: Journal
) -> Outcome:
    deadline, rng = Deadline(settings.spec.seconds), np.random.default_rng(settings.seed)
    team = current_team()
    runtime, kind = Runtime.choose(settings.device, settings.dtype, can_quantise=False), _PRETEXTS[settings.objective]
    # Beside the output, since the usual place for temporary files may itself be memory.
    with torch.random.fork_rng(devices=[]), TemporaryFile(dir=nearest_folder(folder)) as file:
        torch.manual_seed(settings.seed)
        stream = Stream(documents, deadline.left * _FOR_INTAKE, settings.seed)
        sample = stream.peek(
            by_clock("Vocabulary", min(_VOCABULARY_CHARACTERS, _VOCABULARY_PER_SECOND * deadline.left + 1))
        )
        spec, segmenter, encoder = team.agreed("Encoder", starting_encoder(settings, sample))  # with one vocabulary
        blank, train, window = blank_segment(segmenter), Spool(file), spec.window or settings.window or _WINDOW
        valid, counts = _take_in(stream, segmenter, window, kind, train, encoder.config.vocabulary, rng)
        team.check_same("data or settings", (stream.digest, settings))
        journal.begin(asdict(settings), stream.digest)
        check_same_start(encoder)
        log.info(f"Pre-training {spec.model} as {spec.layout} on {train.tokens:,} tokens, on {runtime}.")

        lm_head, inherited = masked_lm_head(spec, encoder, counts)
        head = lm_head if kind is MaskedLm else network_for(settings.objective, encoder)
        torch.nn.ModuleList([encoder, head]).to(runtime.device).requires_grad_(False)
        budget = gradient_tokens(encoder.config, encoder.config.depth, runtime)
        pretext = _sized(kind(encoder, head, runtime, train, valid, blank, budget, rng), deadline)
        clock = Deadline()
        before = pretext.validate()
        per_step = round(runtime.batch_tokens / _STEPS_IN_A_BATCH * len(train) / train.tokens / kind.passes)
        per_step = by_clock("Examples in a step", max(per_step, 1) * team.size)  # a resumed run may be on others
        rates = _rates(spec, pretext, new_head=not inherited or head is not lm_head)
        schedule = Schedule("Pre-training", rates, settings.epochs, per_step, seconds=deadline.left - clock.elapsed)
        after = optimise(pretext, schedule, before, runtime, rng, pretext.seen) if settings.epochs else before
    if after is before and settings.epochs:
        log.warning("The held-out loss did not fall, so the encoder is saved as it started.")

    sizes = stream.count, train.tokens, sum(pretext.seen), sum(len(example.ids) for example in pretext.valid)
    outcome = Outcome(settings.objective, *sizes, before.loss, after.loss, before.score, after.score)
    if not team.leads:
        return outcome
    with new_folder(folder, {"pretraining": asdict(settings), "outcome": asdict(outcome)}, overwrite) as draft:
        save_checkpoint(draft, encoder, lm_head if inherited or head is lm_head else None, segmenter.tokenizer)
        (draft / "README.md").write_text(_card(spec, outcome), encoding="utf-8")
    log.info(f"Saved {folder} after {duration(deadline.elapsed)}.")
    return outcome


def _take_in(
    stream: Stream,
    segmenter: Segmenter,
    window: int,
    kind: type[Pretext],
    train: Spool,
    words: int,
    rng: np.random.Generator,
) -> tuple[list[Segments], Ints]:
    """Fills `train`. Gives the held-out examples, and how often each token is in the others."""
    if window < kind.fewest_segments * segmenter.length:
        raise InputError(f"--window {window} must hold {kind.fewest_segments} segment(s) of {segmenter.length} tokens.")
    counts, lone = np.zeros(words, int), 0

    def usable(documents: list[Document]) -> Iterator[Segments]:
        nonlocal lone
        for example in examples(documents, segmenter, window):
            if len(example) >= kind.fewest_segments:
                yield example
            else:
                lone += 1

    for number, example in enumerate(chain.from_iterable(map(usable, stream.batches())), 1):
        train.append(example)
        np.add.at(counts, example.ids, 1)
        if number % _EXAMPLES_BETWEEN_LOG_LINES == 0:
            log.info(f"Tokenised {stream.count:,} documents.")
    valid = [*usable(stream.held_out)]
    if lone:
        log.warning(f"{lone:,} stretches of text are one segment long, and are left out: this objective needs two.")
    if not len(train) or len(valid) < kind.passes:
        raise InputError(
            f"There is too little text: the {stream.count:,} document(s) give {len(train):,} example(s) to learn from "
            f"and {len(valid):,} to hold out. Give more documents, or longer ones."
        )
    return [valid[row] for row in rng.permutation(len(valid))], counts


def _sized(pretext: Pretext, deadline: Deadline) -> Pretext:
    """With no more held-out examples than there is time for, and a network's standardiser fitted."""
    encoder, runtime, clock = pretext.encoder, pretext.runtime, Deadline()
    sample = [pretext.train[row] for row in pretext.rng.permutation(len(pretext))[:64].tolist()]
    sample = sample[next(filled([len(example.ids) for example in sample], 2 * _WINDOW))]
    vectors = read_end_to_end(encoder, sample, runtime)
    speed = sum(len(example.ids) for example in sample) / clock.elapsed / pretext.passes
    if isinstance(pretext.head, Network):
        pretext.head.standardiser.fit(vectors)
    affordable = _FOR_ONE_VALIDATION * deadline.left * speed
    enough = by_clock("Held out", next(filled([len(example.ids) for example in pretext.valid], affordable)).stop)
    return replace(pretext, valid=pretext.valid[: max(enough, pretext.passes)])


def _rates(spec: Spec, pretext: Pretext, new_head: bool) -> Rates:
    encoder = pretext.encoder
    new = _NEW_RATE * math.sqrt(_NEW_WIDTH / encoder.width)
    pretrained = spec.encoder is not None and spec.warm_start not in ("embeds-only", "none")
    rate = spec.learning_rate or (fine_tuning_rate(encoder.width) if pretrained else new)
    head = [parameter for name, parameter in pretext.head.named_parameters() if not name.startswith("encoder.")]
    return [*rates_with_gates(rate, [encoder]), (max(rate, new) if new_head else rate, head)]


def _card(spec: Spec, outcome: Outcome) -> str:
    origin = "a pretrained encoder, whose licence applies" if spec.encoder else "scratch, with a vocabulary of the text"
    return (
        f"# A wholedoc `{spec.model}` encoder\n\n"
        f"    wholedoc train documents.csv --model {spec.model} --encoder THIS_FOLDER -o model\n\n"
        f"It was pre-trained for {outcome.tokens_seen:,} tokens, from {origin}. {outcome} "
        "The settings are in `model.json`.\n\n"
        "It holds no document and no code, but a language model can remember phrases that it saw often.\n"
    )
