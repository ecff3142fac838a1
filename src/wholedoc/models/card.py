"""What a model was trained on and how it did, and the model card that says so."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from wholedoc.core.labels import Labels
from wholedoc.core.progress import duration
from wholedoc.core.spec import Dtype, Spec
from wholedoc.models.review import ReviewQueue

_ANSWERS = {
    "document": "each document {} of {:,} labels",
    "segments": "each segment of a document {} of {:,} labels",
    "pair": "each pair of a document and a hypothesis {} of {:,} labels",
    "choice": "the number of the option that best fits a document",
}
_EXTRAS = {
    "seen.safetensors": "has a hash of each training document, so that `evaluate` can tell them from new ones. Whoever "
    "has a document, or can guess it exactly, can tell as much. The model works without that file",
    "baseline": "is a TF-IDF model for `evaluate --report` to compare with. It has the words of the training text, and "
    "the word pairs that two or more documents share. The model works without that folder",
    "review.json": "has the words that two or more training documents share, and how common each is",
}


@dataclass(frozen=True)
class Standing:
    """A row of auto's table."""

    name: str
    held_out: int
    score: float
    interval: Sequence[float]
    seconds: float | None = None  # of training
    documents_per_second: float | None = None
    kept: bool = False

    @property
    def cells(self) -> list[str]:
        costs = ["", ""] if self.seconds is None else [duration(self.seconds), f"{self.documents_per_second:,.1f}"]
        return [self.name, f"{self.score:.3f}", "{:.3f}-{:.3f}".format(*self.interval), *costs, "kept" * self.kept]


@dataclass(frozen=True)
class Summary:
    documents: int
    label_counts: list[int]
    too_rare: list[str]  # labels with no held-out example, so nothing is known of how they do
    held_out: int
    score: float | None  # None when there were too few documents to hold any out
    majority_score: float | None
    constant: bool
    segments: int | None = None  # where it is they that have the labels
    # For each format that was shown to be safe, the margin under which a document is read again more finely.
    close_calls: dict[Dtype, float] = field(default_factory=dict)
    standings: Sequence[Standing] = ()

    @classmethod
    def from_json(cls, standings: Sequence[dict[str, Any]] = (), **others: Any) -> Self:
        return cls(standings=[Standing(**row) for row in standings], **others)

    @property
    def frequencies(self) -> list[float]:
        return [count / (self.segments or self.documents) for count in self.label_counts]

    def table(self, metric: str) -> list[str]:
        """Its lines, indented. A model that auto did not choose has none."""
        rows = [["candidate", metric, "95% interval", "training", "docs/s", ""], *(row.cells for row in self.standings)]
        first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = (["  ", name.ljust(first), *map(str.rjust, cells, others, strict=True)] for name, *cells in rows)
        return ["  ".join(line).rstrip() for line in lines if self.standings]

    def verdict(self, metric: str) -> str:
        if self.score is None:
            return "There were too few documents to hold any out, so the model is untested and uncalibrated."
        result = (
            f"{metric} is {self.score:.3f} on {self.held_out:,} held-out documents; "
            f"the majority baseline gets {self.majority_score:.3f}."
        )
        return f"The model is constant: it gives every document the same answer. {result}" if self.constant else result


def model_card(
    spec: Spec, labels: Labels, summary: Summary, contents: str, review: ReviewQueue | None, folder: Path
) -> str:
    """`folder` has the other files already."""
    too_rare = set(summary.too_rare)
    # Quoted and indented as code, so that no label can turn into Markdown or HTML.
    rows = [
        f"    {count:>9,}  {json.dumps(name, ensure_ascii=False)}"
        + ("  (too rare to evaluate)" if name in too_rare else "")
        for name, count in zip(labels.names, summary.label_counts, strict=True)
    ]
    return "\n".join(
        [
            "---\nlibrary_name: wholedoc\npipeline_tag: text-classification\n---\n",
            f"# A wholedoc `{spec.model}` classifier\n",
            f"It gives {_ANSWERS[spec.task].format('any number' if labels.multi_label else 'one', len(labels))}, "
            f"and reads {f'its first {spec.max_tokens:,} tokens' if spec.max_tokens else 'all of it'}.\n",
            "    wholedoc predict THIS_FOLDER documents.csv -o predictions.csv\n",
            "On the Hugging Face Hub, its `owner/name` can stand for the folder.\n",
            "## Training\n",
            f"It was given {summary.documents:,} documents. {summary.verdict(spec.metric)} "
            "Held-out documents also guide training and set the decision rule, so new ones may score lower. "
            "The settings are in `model.json`.\n",
            *summary.table(spec.metric),
            *([f"\nThe review queue:\n\n    {review.verdict(labels, len(labels))}"] if review else []),
            "\nExamples per label:\n",
            *rows,
            "\n## What the folder holds\n",
            f"It holds {contents}. It holds no training document, and no code.\n",
            *(f"`{name}` {about}.\n" for name, about in _EXTRAS.items() if (folder / name).exists()),
        ]
    )
