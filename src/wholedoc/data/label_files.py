"""What the user says about the labels themselves: a description of each, or its parent in a tree."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from wholedoc.core.corpus import as_label
from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Label, Labels, name_of
from wholedoc.core.progress import log
from wholedoc.core.spec import Spec, flag
from wholedoc.data.files import File
from wholedoc.data.reading import read_table

MAX_TREE_DEPTH = 100

_COLUMNS = {"descriptions": "description", "label_tree": "parent"}
_WITHOUT = {"descriptions": "start from their names", "label_tree": "hang from its root"}


def with_label_files(spec: Spec, labels: Labels) -> Spec:
    """The spec with each file's content in place of its path, as a mapping from labels' names."""
    settings: dict[str, Any] = {
        name: _mapping(spec, name, labels) for name in _COLUMNS if getattr(spec, name) is not None
    }
    if "label_tree" in settings:
        _check_tree(settings["label_tree"])
    return replace(spec, **settings)


def _mapping(spec: Spec, setting: str, labels: Labels) -> dict[str, str]:
    given = getattr(spec, setting)
    where = flag(setting) if isinstance(given, Mapping) else given
    pairs = given.items() if isinstance(given, Mapping) else _read_pairs(Path(given).expanduser(), _COLUMNS[setting])
    folded = {name.strip().casefold(): name for name in labels.names}

    def name(cell: Any) -> str:
        """As the training data spells it, where it is a label. A blank is the empty string."""
        if isinstance(value := as_label(cell, f"An entry of {where}"), list):
            raise InputError(f"An entry of {where} is a list. Give each label one {_COLUMNS[setting]}.")
        return "" if value is None else _spelling(value, labels, folded)

    found: dict[str, str] = {}
    for label, value in ((name(label), name(value)) for label, value in pairs):
        if label and found.setdefault(label, value) != value:
            raise InputError(f"{where} gives {label!r} more than one {_COLUMNS[setting]}. Keep one.")
    # In a tree, a blank parent is the root.
    known = {*found, *found.values()} if setting == "label_tree" else {label for label in found if found[label]}
    absent = [label for label in labels.names if label not in known]
    if len(absent) == len(labels):
        raise InputError(f"{where} has none of the training data's labels, which are {listing(labels.names)}.")
    if absent:
        log.warning(f"These labels are not in {where}, and {_WITHOUT[setting]}: {listing(absent)}.")
    return found | dict.fromkeys(absent, "")


def _spelling(value: Label, labels: Labels, folded: dict[str, str]) -> str:
    """A name that is no label is noted in `folded`, so that it too has one spelling."""
    column, name = labels.column(value), name_of(value).strip()
    return folded.setdefault(name.casefold(), name) if column is None else labels.names[column]


def _read_pairs(path: Path, second: str) -> Iterable[tuple[Any, Any]]:
    if (file := File.at(path)).format == ".json":
        content = file.content()
        try:
            if not isinstance(pairs := json.loads(content, object_pairs_hook=tuple), tuple):
                raise ValueError("It holds another kind of value.")
        except (ValueError, RecursionError) as error:
            raise InputError(f'{path} must hold one JSON object, such as {{"label": "{second}"}}. {error}') from error
        return pairs
    columns = {column.key: column for column in read_table(path, {"label", second}).columns}
    if any(key not in columns or columns[key].absent_from for key in ("label", second)):
        raise InputError(f"{path} needs the columns label and {second} in every row. It has {listing(columns)}.")
    return zip(columns["label"].cells, columns[second].cells, strict=True)


def _check_tree(parents: Mapping[str, str]) -> None:
    depths = {"": 0}
    try:
        for node in TopologicalSorter({child: [parent] for child, parent in parents.items()}).static_order():
            depths.setdefault(node, depths[parents.get(node, "")] + 1)
    except CycleError as error:
        raise InputError(f"The label tree goes round in a circle: {listing(error.args[1])}.") from error
    if max(depths.values()) > MAX_TREE_DEPTH:
        raise InputError(f"The label tree is more than {MAX_TREE_DEPTH} levels deep. Flatten it.")
