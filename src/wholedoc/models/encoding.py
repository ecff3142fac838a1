"""A network that serves another family as its encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Dtype, Spec
from wholedoc.data.splits import Split
from wholedoc.models import neural
from wholedoc.models.neural.assembly import untrained
from wholedoc.models.neural.model import NeuralModel
from wholedoc.text.segments import Segmenter

_FOR_TUNING = 0.55  # of the time that is left


@dataclass(frozen=True)
class OnEncoder:
    """A model that reads as its encoder does."""

    encoder: NeuralModel

    @property
    def reader(self) -> Segmenter:
        return self.encoder.reader

    @property
    def formats(self) -> Sequence[Dtype]:
        return self.encoder.formats

    def in_format(self, dtype: Dtype) -> Self:
        return replace(self, encoder=self.encoder.in_format(dtype))


def encoder_spec(spec: Spec) -> Spec:
    """Its pooler and head serve only to tune it."""
    return replace(spec, head="linear", pooler="average" if spec.training == "frozen" else "per-label")


def encoder_within(spec: Spec, split: Split, deadline: Deadline) -> tuple[Spec, NeuralModel]:
    """With the spec as that encoder settles it."""
    if spec.training == "frozen":
        settled, model = untrained(encoder_spec(spec), split.train.labels)
        model.network.requires_grad_(False).eval()
        model = model.fit_to_learn_from(split.train.documents) if spec.dtype == "auto" else model
    else:
        tuned = neural.fit(encoder_spec(spec), split, Deadline(deadline.left * _FOR_TUNING))
        assert isinstance(tuned.model, NeuralModel)
        settled, model = tuned.spec, tuned.model
    return replace(settled, head=spec.head, pooler=spec.pooler), model
