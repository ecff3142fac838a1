"""What a magnet head has learned about the labels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from safetensors.numpy import load_file

from wholedoc.core.arrays import Floats
from wholedoc.core.folder import write_arrays

LABEL_GRAPH = "label_graph.safetensors"


@dataclass(frozen=True)
class LabelGraph:
    """Rows are in the order of `names`."""

    names: list[str]
    adjacency: Floats = field(repr=False)  # [labels, labels]: how much the row's label takes from the column's
    before: Floats = field(repr=False)  # [labels, width]: the vectors of the names or descriptions
    after: Floats = field(repr=False)  # [labels, features]: what the graph makes of those, and scores texts with

    @property
    def arrays(self) -> dict[str, Floats]:
        return {"adjacency": self.adjacency, "before": self.before, "after": self.after}

    def save(self, folder: Path) -> None:
        write_arrays(folder / LABEL_GRAPH, self.arrays)

    @classmethod
    def load(cls, folder: Path, names: list[str]) -> Self:
        return cls(names, **load_file(folder / LABEL_GRAPH))
