"""The one mapping between the caller's label values and the columns of a score matrix."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from wholedoc.core.errors import InputError, listing
from wholedoc.core.progress import log

Label = str | int | float | bool

MAX_LABELS = 50_000


def name_of(label: Label) -> str:
    """A label as a file spells it: 7 and 7.0 are `7`, and True is `true`."""
    if isinstance(label, str):
        return label
    return json.dumps(int(label) if isinstance(label, float) and label.is_integer() else label)


def key_of(name: str) -> str:
    """A name without its letter case and spacing: ` Doc ID` and `doc_id` have one key."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Labels:
    """`values[j]` is the label of column j. With `indicator`, the caller gave a 0/1 matrix and gets one back."""

    values: tuple[Label, ...]
    multi_label: bool = False
    indicator: bool = False

    @classmethod
    def found_in(cls, labels: Iterable[Label], multi_label: bool) -> Self:
        distinct: dict[str, Label] = {}
        for label in labels:
            first = distinct.setdefault(name_of(label), label)
            if first != label:
                raise InputError(f"The labels include both {first!r} and {label!r}. Write them the same way.")
        if len(distinct) > MAX_LABELS:
            raise InputError(
                f"There are {len(distinct):,} different labels, and the limit is {MAX_LABELS:,}. "
                "Check that the label column is the right one."
            )
        return cls(tuple(sorted(distinct.values(), key=lambda v: (isinstance(v, str), v))), multi_label)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def names(self) -> list[str]:
        return [name_of(value) for value in self.values]

    @cached_property
    def _columns(self) -> dict[str, int]:
        # A model trained on JSON's 7 or true may be evaluated on a spreadsheet's 7.0 or TRUE, or the reverse.
        respelt: dict[str, int] = {}
        for column, name in enumerate(self.names):
            if name.lower() in ("true", "false"):
                respelt |= dict.fromkeys((name.lower(), name.upper(), name.title()), column)
            elif (whole := name.removesuffix(".0")).removeprefix("-").isdecimal():
                respelt |= dict.fromkeys((whole, f"{whole}.0"), column)
        return respelt | {name: column for column, name in enumerate(self.names)}

    @property
    def lookalikes(self) -> list[list[str]]:
        """`Tax` and `tax.` are probably one label, but only the user can say."""
        spellings = defaultdict(list)
        for name in self.names:
            spellings[key_of(unicodedata.normalize("NFKC", name)).removesuffix(".0").rstrip(".")].append(name)
        return [names for names in spellings.values() if len(names) > 1]

    def column(self, label: Label) -> int | None:
        return self._columns.get(name_of(label))

    def including(self, others: Iterable[Label]) -> Labels:
        """These labels in the same columns, then those of `others` that are new."""
        new = tuple(label for label in others if self.column(label) is None)
        return Labels(self.values + new, self.multi_label, self.indicator)


def warn_of_lookalikes(where: str, labels: Labels) -> None:
    if alike := [name for names in labels.lookalikes for name in names]:
        log.warning(f"{where}: {listing(alike)} count as different labels. Spell each label one way.")
