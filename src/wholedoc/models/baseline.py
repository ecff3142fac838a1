"""The linear model of the same training data, which another model keeps so that it can be judged beside it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from wholedoc.core.folder import read_json, write_json
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.metrics.decisions import DecisionRule
from wholedoc.models import Model, linear
from wholedoc.models.blend import Blend
from wholedoc.models.linear.model import LinearModel

_FILE, _FOLDER = "baseline.json", "baseline"


@dataclass(frozen=True)
class Baseline:
    spec: Spec
    model: Model
    rule: DecisionRule

    def is_part_of(self, other: Model) -> bool:
        """It then needs no files of its own."""
        return _linear_part(other) is self.model

    def save(self, folder: Path, beside: Model) -> None:
        shared = self.is_part_of(beside)
        write_json(folder / _FILE, {"spec": asdict(self.spec), "decision_rule": self.rule.to_json(), "shared": shared})
        if not shared:
            (folder / _FOLDER).mkdir()
            self.model.save(folder / _FOLDER)

    @classmethod
    def load(cls, folder: Path, beside: Model, labels: Labels) -> Self | None:
        """None if there never was one, or if its folder was deleted."""
        if not (folder / _FILE).exists():
            return None
        saved = read_json(folder / _FILE)
        spec, model = Spec(**saved["spec"]), _linear_part(beside) if saved["shared"] else None
        if (folder / _FOLDER).exists():
            model = linear.load(folder / _FOLDER, spec, labels)
        return cls(spec, model, DecisionRule.from_json(**saved["decision_rule"])) if model else None


def _linear_part(model: Model) -> LinearModel | None:
    members = [member.model for member in model.members] if isinstance(model, Blend) else [model]
    parts = (getattr(member, "svms", member) for member in members)  # hybrid's
    return next((part for part in parts if isinstance(part, LinearModel)), None)
