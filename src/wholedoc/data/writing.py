"""Results to a file or a stream, a piece at a time."""

import io
import json
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from wholedoc.core.embeddings import Embeddings
from wholedoc.core.errors import InputError
from wholedoc.core.evidence import Explanations
from wholedoc.core.findings import Finding, Findings
from wholedoc.core.labels import name_of
from wholedoc.core.predictions import Predictions
from wholedoc.data.files import COMPRESSIONS, ending_of, replacing
from wholedoc.data.formats.table_writers import TABLE_WRITERS, Cells
from wholedoc.data.sources import Source

_JSON_LINES = ".jsonl", ".ndjson"
_PACKED = ".xlsx", ".parquet"  # which compress themselves

FORMATS = *TABLE_WRITERS, *_JSON_LINES, ".json"
PAGE_FORMATS = ".html", ".htm"
EMBEDDING_FORMATS = ".npz", ".npy", *FORMATS

Results = Predictions | Explanations | Embeddings | Findings


def check_output(path: Path, formats: Collection[str] = FORMATS, source: Path | None = None) -> None:
    """Fails now, before any work is done, if the results for `source` could not be written to `path`."""
    try:
        is_folder, has_folder = path.is_dir(), path.parent.is_dir()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error
    if is_folder:
        raise InputError(f"{path} is a folder. Give a file name, such as {path / f'results{next(iter(formats))}'}.")
    format, compression = ending_of(path)
    if format not in formats or (compression and format in _PACKED):
        raise InputError(
            f"{path} is not in a format that can be written. End its name in one of {', '.join(formats)}. "
            f"Text can be compressed, with one of {', '.join(COMPRESSIONS)} after that."
        )
    if not has_folder:
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"{path} cannot be written: its folder is read-only. Choose another place.")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input, and would be lost. Choose another name for the output.")
    among = source is not None and source.resolve() in path.resolve().parents
    if among and (format in PAGE_FORMATS or Source(source).parts()):
        raise InputError(f"{path} is among the documents, and would replace one or be read as one. Put it elsewhere.")


def write_json_lines(pieces: Iterable[Results], stream: TextIO) -> None:
    stream.writelines(json.dumps(record) + "\n" for piece in pieces for record in piece.records())


def write_results(pieces: Iterable[Results], path: Path) -> None:
    """In the format that the extension names. The file appears whole or not at all."""
    format = ending_of(path)[0]
    with replacing(path, binary=format in (*_PACKED, ".npy", ".npz")) as stream:
        if format in TABLE_WRITERS:
            TABLE_WRITERS[format](map(_columns, pieces), stream)
        elif format in _JSON_LINES:
            write_json_lines(pieces, stream)
        elif format == ".json":
            records = (record for piece in pieces for record in piece.records())
            stream.write("[")
            stream.writelines(f"{',' * bool(n)}\n{json.dumps(record)}" for n, record in enumerate(records))
            stream.write("\n]\n")
        else:
            _write_arrays([piece for piece in pieces if isinstance(piece, Embeddings)], stream, format)


def _columns(results: Results) -> Cells:
    if isinstance(results, Embeddings):
        return {"id": results.ids, **_spans(results), **{f"vector_{n}": v for n, v in enumerate(results.vectors.T)}}
    if isinstance(results, Findings):
        return {name: [*map(_cell, (row[n] for row in results.rows))] for n, name in enumerate(Finding._fields)}
    return _of_predictions(results) if isinstance(results, Predictions) else _of_explanations(results)


def _cell(value: Any) -> Any:
    return [*map(name_of, value)] if isinstance(value, list) else "" if value is None else value


def _of_explanations(explanations: Explanations) -> Cells:
    """A row for each passage. A document or a label that has none still gets a row."""
    predictions, rows = explanations.predictions, []
    blank = {"weight": 0.0, "start": 0, "end": 0, "page": "", "text": ""}
    for record, own in zip(explanations.records(), predictions.documents, strict=True):
        flags = {name: bool(cells[own].any()) for name, cells in predictions.flags.items()}
        for name, passages in (record["evidence"] or {"": []}).items():
            score = predictions.probabilities[own, predictions.labels.column(name)].max() if record["evidence"] else 0
            given = {"id": record["id"], "label": name, "score": float(score)} | flags | blank
            rows += [given | passage | {"page": str(passage.get("page", ""))} for passage in passages or [{}]]
    return {name: [row[name] for row in rows] for name in ("id", "label", "score", *predictions.flags, *blank)}


def _of_predictions(results: Predictions) -> Cells:
    labels, rows = results.labels, range(len(results))
    columns: Cells = {"id": results.ids} | ({} if results.segments is None else {"segment": results.segments})
    if labels.multi_label:
        columns["labels"] = [[*map(name_of, results.labels_of(row))] for row in rows]
    else:
        values = labels.values if len({*map(type, labels.values)}) == 1 else labels.names
        columns["label"] = [values[column] for column in results.chosen.argmax(axis=1).tolist()]
    if results.options:
        columns["option"] = [*map(results.option_of, rows)]
    columns |= {name: cells for name, cells in results.flags.items() if name != "empty"}
    columns |= {f"score_{name}": scores for name, scores in zip(labels.names, results.probabilities.T, strict=True)}
    return columns | {"empty": results.empty} | ({"unread_characters": results.unread} if results.capped else {})


def _spans(embeddings: Embeddings) -> Cells:
    return {} if embeddings.spans is None else dict(zip(("start", "end"), embeddings.spans.T, strict=True))


def _write_arrays(pieces: list[Embeddings], stream: Any, format: str) -> None:
    vectors, ids = np.concatenate([piece.vectors for piece in pieces]), [id for piece in pieces for id in piece.ids]
    if format == ".npy":
        np.save(stream, vectors)
        return
    spans = {name: np.concatenate([_spans(piece)[name] for piece in pieces]) for name in _spans(pieces[0])}
    archive = io.BytesIO()  # a zip file seeks, which a compressed stream cannot
    ids_array = np.array(ids) if np.array(ids).dtype.kind == "i" else np.array([*map(str, ids)])
    np.savez(archive, allow_pickle=False, id=ids_array, vector=vectors, **spans)
    stream.write(archive.getbuffer())
