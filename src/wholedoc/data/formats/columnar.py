"""Parquet files and data frames to a table. A frame's own library is never imported."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from os import PathLike
from typing import Any

from wholedoc.core.errors import InputError, listing
from wholedoc.core.progress import log
from wholedoc.data.files import File, check_expansion, check_size
from wholedoc.data.formats.json_records import flattened
from wholedoc.data.table import Column, Table, Wanted, check_width, pieces

_ROWS_AT_ONCE = 256  # few, since each may be a long document


def read(file: File, wanted: Wanted) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def batches(parquet: Any) -> Iterator[Any]:
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_expansion(file.name, file.size, sum(group.total_byte_size for group in groups))
        total = 0  # which is more, where one stored value stands for many
        for batch in map(_plain, parquet.iter_batches(_ROWS_AT_ONCE, use_threads=False)):
            check_expansion(file.name, file.size, total := total + batch.nbytes + 8 * batch.num_rows)
            if not wanted.piece:
                check_size(file.name, total)
            yield batch

    with io.BytesIO(file.content()) if file.compression else file.streaming() as stream:
        try:
            parquet, first = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False), 1
            for run in pieces(batches(parquet), lambda b: b.nbytes + 50 * b.num_rows * b.num_columns, wanted.piece):
                yield (table := _of_arrow(file.name, pa.Table.from_batches(run) if run else parquet.read(), first))
                first += len(table.lines)
        except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise file.failure(error) from error


def _plain(arrow: Any) -> Any:
    """Categories become their values, and times become text, since Python's own have no nanoseconds."""
    import pyarrow as pa

    def plain(kind: Any) -> Any:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        return pa.string() if pa.types.is_temporal(kind) or pa.types.is_decimal(kind) else kind

    fields = [field.with_type(plain(field.type)) for field in arrow.schema]
    schema = pa.schema(fields, arrow.schema.metadata)
    return arrow if schema == arrow.schema else arrow.cast(schema)


def is_frame(data: Any) -> bool:
    """Of pandas, polars, Arrow or Hugging Face."""
    return hasattr(type(data), "columns") or hasattr(type(data), "column_names")


def of_frame(frame: Any) -> Table:
    name = f"The {type(frame).__name__}"
    if isinstance(frame, Mapping):
        raise InputError(f"{name} has the splits {listing(frame)}. Give one of them.")
    if hasattr(type(frame), "iloc"):  # pandas, whose columns of mixed types Arrow would refuse
        return _of_pandas(name, frame)
    if hasattr(type(frame), "collect"):  # polars, lazily
        frame = frame.collect()
    if hasattr(type(frame), "with_format"):  # Hugging Face
        import pyarrow as pa

        arrow = pa.concat_tables(frame.with_format("arrow").iter(10_000))
        return _of_arrow(name, arrow.replace_schema_metadata(frame.features and frame.features.arrow_schema.metadata))
    return _of_arrow(name, frame.to_arrow() if hasattr(type(frame), "to_arrow") else frame)


def _of_pandas(name: str, frame: Any) -> Table:
    def cells(series: Any) -> list[Any]:
        values = series.astype(object).where(series.notna(), None).tolist()
        return [v.tolist() if hasattr(v, "tolist") else str(v) if isinstance(v, PathLike) else v for v in values]

    if any(frame.index.names) or [*frame.index] != [*range(len(frame))]:  # its own index, which may be the ids
        frame = frame.reset_index(allow_duplicates=True)
    return _table(name, [Column(str(key), cells(series)) for key, series in frame.items()], range(1, len(frame) + 1))


def _of_arrow(name: str, arrow: Any, first: int = 1) -> Table:
    classes, columns = _class_names(arrow.schema.metadata), []
    for key, array in zip(arrow.column_names, _plain(arrow).columns, strict=True):
        cells = array.to_pylist()
        if key in classes:
            (log.info if first == 1 else log.debug)(f"{name}: the numbers in {key!r} are read as their classes' names.")
            names = classes[key].get  # and -1 is no label
            cells = [[*map(names, cell)] if isinstance(cell, list) else names(cell) for cell in cells]
        columns.append(Column(key, cells))
    return _table(name, columns, range(first, first + arrow.num_rows))


def _class_names(metadata: Mapping[bytes, bytes] | None) -> dict[str, dict[int, str]]:
    """Of the columns that Hugging Face's `datasets` marks as `ClassLabel`."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        inner = {
            key: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for key, kind in features.items()
        }
        return {key: dict(enumerate(kind["names"])) for key, kind in inner.items() if kind.get("_type") == "ClassLabel"}
    return {}


def _table(name: str, columns: list[Column], rows: range) -> Table:
    check_width(name, len(columns))
    return Table(name, [*chain.from_iterable(map(flattened, columns))], rows, typed=True, unit="row")
