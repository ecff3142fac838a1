"""HAT layouts (Chalkidis et al. 2022): the order of S blocks, within segments, and D blocks, across them."""

import json
from collections.abc import Callable, Mapping

from wholedoc.core.errors import InputError

MAX_BLOCKS = 96

NAMED = {
    "I1": "SD|SD|SD|SD|SD|SD",
    "I2": "S|SD|D|S|SD|D|S|SD|D",
    "I3": "S|SD|S|SD|S|SD|S|SD",
    "LC1": "S|S|S|S|S|S|SD|SD|SD",
    "LC2": "S|S|S|S|S|SD|D|S|SD|D",
    "EC1": "S|S|SD|D|S|SD|D|S|S|S",
    "EC2": "S|S|SD|SD|SD|S|S|S|S",
    "AH": "S|S|S|S|S|S|S|S|D|D|D|D",
    "flat": "S|S|S|S|S|S|S|S|S|S|S|S",
    "base": "S|S|SD|S|S|SD|S|S|SD|S|S|SD",
}


def _with_context(depth: int, layers: range) -> list[str]:
    return ["SD" if layer in layers else "S" for layer in range(depth)]


# Each family has one S block per layer of the encoder, and is the paper's layout at the paper's depth.
FAMILIES: dict[str, Callable[[int], list[str]]] = {
    "interleaved": lambda depth: _with_context(depth, range(depth - 1, -1, -3)),
    "early": lambda depth: _with_context(depth, range(depth // 4, depth // 4 + max(depth // 3, 1))),
    "late": lambda depth: _with_context(depth, range(depth - max(depth // 3, 1), depth)),
    "adhoc": lambda depth: ["S"] * depth + ["D"] * max(depth // 2, 1),
    "plain": lambda depth: ["S"] * depth,  # the encoder as it came
}


def resolve_layout(layout: str, depth: int) -> str:
    """A name, a family, a layout string or `encoder_layout` JSON, as a layout string."""
    key = "".join(filter(str.isalnum, layout)).lower()
    if key in FAMILIES:
        return "|".join(FAMILIES[key](depth))
    for name, named in NAMED.items():
        if key == name.lower():
            return named
    written = _layout_of_json(layout) if layout.lstrip().startswith("{") else layout.upper()
    entries = [entry.strip() for entry in written.split("|")]
    if not set(entries) <= {"S", "D", "SD"} or not any("S" in entry for entry in entries):
        raise InputError(
            f"{layout!r:.80} is not a layout. Give one of {', '.join([*FAMILIES, *NAMED])}, "
            "or entries S, D and SD joined by |, with at least one S, such as 'S|SD|D'."
        )
    if len("".join(entries)) > MAX_BLOCKS:
        raise InputError(f"A layout can have at most {MAX_BLOCKS} blocks.")
    return "|".join(entries)


def layout_of_entries(entries: Mapping[str, Mapping[str, bool]]) -> str:
    """The layout string of a released checkpoint's `encoder_layout`."""
    return "|".join(
        "S" * bool(entries[key]["sentence_encoder"]) + "D" * bool(entries[key]["document_encoder"])
        for key in sorted(entries, key=int)
    )


def entries_of_layout(layout: str) -> dict[str, dict[str, bool]]:
    entries = enumerate(layout.split("|"))
    return {str(n): {"sentence_encoder": "S" in entry, "document_encoder": "D" in entry} for n, entry in entries}


def _layout_of_json(text: str) -> str:
    try:
        return layout_of_entries(json.loads(text))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            'A layout in JSON looks like {"0": {"sentence_encoder": true, "document_encoder": false}, ...}.'
        ) from error
