"""Predictions and embeddings to a file or a stream."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from wholedoc.core.embeddings import Embeddings
from wholedoc.core.errors import InputError
from wholedoc.core.labels import name_of
from wholedoc.core.predictions import Predictions
from wholedoc.data.files import format_of, replacing

_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_json_lines(results: Predictions | Embeddings, stream: TextIO) -> None:
    stream.writelines(json.dumps(record) + "\n" for record in results.records())


def _write_delimited(predictions: Predictions, stream: TextIO, delimiter: str) -> None:
    labels = predictions.labels
    notes = {"empty": predictions.empty, "unread_characters": predictions.unread}
    notes = {name: values for name, values in notes.items() if values.any()}
    writer = csv.writer(stream, delimiter=delimiter)
    scores = [f"score_{name}" for name in labels.names]
    places = {} if predictions.segments is None else {"segment": predictions.segments}
    answer = ["labels" if labels.multi_label else "label", *["option"] * bool(predictions.options)]
    writer.writerow(["id", *places, *answer, *scores, *notes])
    for row, identifier in enumerate(predictions.ids):
        chosen = [name_of(label) for label in predictions.labels_of(row)]
        # A JSON list reads back as the same set, whatever marks the labels contain and however few they are.
        cell = json.dumps(chosen, ensure_ascii=False) if labels.multi_label else chosen[0]
        flags = [name_of(values[row].item()) for values in notes.values()]
        cells = identifier, *(numbers[row] for numbers in places.values()), cell, predictions.option_of(row)
        writer.writerow([*(_as_text(str(c)) for c in cells if c is not None), *predictions.probabilities[row], *flags])


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe stops that."""
    is_formula = cell.lstrip().startswith(("=", "+", "@", "-")) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


_WRITERS: dict[str, Callable[[Predictions, TextIO], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
}


EMBEDDING_FORMATS = ".npz", ".npy", *_WRITERS


def check_output(path: Path, formats: Collection[str] = _WRITERS, source: Path | None = None) -> None:
    """Fails now, before any work is done, if the results for `source` could not be written to `path`."""
    try:
        is_folder, has_folder = path.is_dir(), path.parent.is_dir()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    if is_folder:
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'predictions.csv'}.")
    if format_of(path) not in formats:
        raise InputError(
            f"{path} is not in a format that can be written. "
            f"End its name in one of {', '.join(formats)}, and add .gz or .xz to compress it."
        )
    if not has_folder:
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written: its folder is read-only. Choose another place.")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input, and would be lost. Choose another name for the output.")


def write_predictions(predictions: Predictions, path: Path) -> None:
    """In the format that the extension names. The file appears whole or not at all."""
    check_output(path)
    with replacing(path) as stream:
        _WRITERS[format_of(path)](predictions, stream)


def write_embeddings(embeddings: Embeddings, path: Path) -> None:
    check_output(path, EMBEDDING_FORMATS)
    kind, vectors = format_of(path), embeddings.vectors
    spans = {} if embeddings.spans is None else dict(zip(("start", "end"), embeddings.spans.T, strict=True))
    with replacing(path, binary=kind not in _WRITERS) as stream:
        if kind == ".npy":
            np.save(stream, vectors)
        elif kind == ".npz":
            ids, archive = np.array(embeddings.ids), io.BytesIO()  # a zip file seeks, which a compressed stream cannot
            np.savez(
                archive,
                allow_pickle=False,
                id=ids if ids.dtype.kind == "i" else np.array([*map(str, embeddings.ids)]),
                vector=vectors,
                **spans,
            )
            stream.write(archive.getbuffer())
        elif kind in (".csv", ".tsv"):
            writer = csv.writer(stream, delimiter="," if kind == ".csv" else "\t")
            writer.writerow(["id", *spans, *(f"vector_{n}" for n in range(vectors.shape[1]))])
            for identifier, *span, vector in zip(embeddings.ids, *spans.values(), vectors, strict=True):
                writer.writerow([_as_text(str(identifier)), *span, *vector])
        else:
            write_json_lines(embeddings, stream)
