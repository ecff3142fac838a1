"""A weighted sum of other models' scores. `auto` makes one, and each member is saved in a folder of its own."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from wholedoc.core.arrays import Floats
from wholedoc.core.document import Document
from wholedoc.core.folder import read_json, write_json
from wholedoc.core.label_graph import LabelGraph
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Dtype, Spec
from wholedoc.models import Model, Rounded, capped, load_model


class Member(NamedTuple):
    spec: Spec
    model: Model
    weight: float


@dataclass(frozen=True)
class Blend:
    members: Sequence[Member]

    @property
    def reader(self) -> Self:
        return self

    def ends_of_first(self, count: int, documents: Sequence[Document]) -> list[int]:
        """As far as any member reads. Each counts tokens in its own way."""
        return np.max([model.reader.ends_of_first(count, documents) for _, model, _ in self.members], axis=0).tolist()

    @property
    def contents(self) -> str:
        return " ".join(
            [f"{len(self.members)} models."]
            + [f"`{_folder(n, spec)}` holds {model.contents}." for n, (spec, model, _) in enumerate(self.members)]
        ).removesuffix(".")

    @property
    def label_graph(self) -> LabelGraph | None:
        return next(filter(None, (getattr(m.model, "label_graph", None) for m in reversed(self.members))), None)

    @property
    def formats(self) -> Sequence[Dtype]:
        each = [model.formats for _, model, _ in self.members if isinstance(model, Rounded)] or [["fp32"]]
        return [dtype for dtype in each[0] if all(dtype in formats for formats in each)]

    def in_format(self, dtype: Dtype) -> Self:
        return type(self)(
            [m._replace(model=m.model.in_format(dtype)) if isinstance(m.model, Rounded) else m for m in self.members]
        )

    def scores(self, documents: Sequence[Document]) -> Floats:
        each = [weight * model.scores(capped(documents, model.reader, spec)) for spec, model, weight in self.members]
        return np.sum(each, axis=0)

    def save(self, folder: Path) -> None:
        write_json(folder / "members.json", [{"spec": asdict(m.spec), "weight": m.weight} for m in self.members])
        for number, (spec, model, _) in enumerate(self.members):
            (own := folder / _folder(number, spec)).mkdir()
            model.save(own)


def load(folder: Path, spec: Spec, labels: Labels) -> Blend:
    members = []
    for number, saved in enumerate(read_json(folder / "members.json")):
        own = replace(Spec(**saved["spec"]), device=spec.device, dtype=spec.dtype)
        members.append(Member(own, load_model(folder / _folder(number, own), own, labels), saved["weight"]))
    return Blend(members)


def _folder(number: int, spec: Spec) -> str:
    return f"{number + 1}-{spec.model}"
