"""What an audit asks a person to look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from wholedoc.core.corpus import Id
from wholedoc.core.labels import Label


class Finding(NamedTuple):
    id: Id
    action: Literal["check", "rare", "label"]  # its label is likely wrong, or too rare to judge, or it has none
    label: Label | list[Label] | None
    suggested: Label | list[Label]
    doubt: float  # from 0 to 1
    text: str  # its opening
    source: Literal["data", "unlabelled"] = "data"  # whose ids may be the same


@dataclass(frozen=True)
class Findings:
    rows: Sequence[Finding]  # for each action, the most useful first

    def records(self) -> Iterator[dict[str, Any]]:
        return (row._asdict() for row in self.rows)
