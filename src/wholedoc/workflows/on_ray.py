"""Predictions or vectors from Ray Data: a task reads each file, and each worker keeps a model.

The results come back in order and are written as those of a plain run are. Ray repeats the work of a worker that dies.
"""

import logging
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wholedoc.core.arrays import filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError
from wholedoc.core.folder import MANIFEST, read_manifest
from wholedoc.core.progress import log
from wholedoc.core.spec import Device, Dtype
from wholedoc.data.table import no_documents
from wholedoc.models import Rounded
from wholedoc.models.trained import TrainedModel
from wholedoc.workflows.streaming import Stream

Work = Callable[[TrainedModel, Corpus], Any]
Row = dict[str, bytes]  # of a Ray dataset: one parcel

_CPU_CHARACTERS, _QUICK_CHARACTERS = 200_000, 4_000_000  # in a parcel: for a network on a CPU, or for anything else
_RETRIES = 3
_LOCAL = "local"


@dataclass(frozen=True)
class Parcel:
    """What passes between Ray's processes, with what the user would have been told in a plain run."""

    content: Any = None
    documents: int = 0
    said: list[tuple[int, str]] = field(default_factory=list)
    error: InputError | None = None

    @classmethod
    def of(cls, row: Row) -> Parcel:
        return pickle.loads(row["parcel"])

    def row(self) -> Row:
        return {"parcel": pickle.dumps(self)}

    def opened(self) -> Any:
        for level, message in self.said:
            log.log(level, message)
        if self.error:
            raise self.error
        return self.content


def results_on_ray(
    work: Work, stream: Stream, folder: Path, device: Device, dtype: Dtype, address: str = _LOCAL
) -> Iterator[Any]:
    """`stream` has the model of `folder`. Workers get a copy of that, but must see the data at the same path."""
    if (data := Path(stream.reading.data).expanduser()) == Path("-") or data.is_fifo():
        raise InputError("Ray's workers cannot read a pipe. Give a file or a folder.")
    parts, network = replace(stream.reading, data=data.absolute()).parts(), isinstance(stream.trained.model, Rounded)
    # Until it has shut down, Ray prints its troubles, which would fall among the results.
    with redirect_stdout(sys.stderr), _connected(address) as ray:
        gpus = int(ray.cluster_resources().get("GPU", 0)) if network and device != "cpu" else 0
        workers = gpus or max(int(ray.cluster_resources().get("CPU", 0)), 1)
        log.info(f"Ray has {workers:,} {'GPU' if gpus else 'CPU'} worker(s), for {len(parts):,} source(s).")
        # Readers take no CPU of Ray's count, or the workers would leave them none.
        pool = ray.data.TaskPoolStrategy(size=min(workers, len(parts)))
        readers = {"num_cpus": 0, "compute": pool, "max_retries": _RETRIES}
        sources = ray.data.from_items([Parcel(part).row() for part in parts], override_num_blocks=len(parts))
        if network:
            for row in sources.map(_checked, **readers).iter_rows():
                Parcel.of(row).opened()
        names = MANIFEST, *read_manifest(folder)["files"]
        files = ray.put({name: (folder / name).read_bytes() for name in names if (folder / name).is_file()})
        size = _CPU_CHARACTERS if network and not gpus else _QUICK_CHARACTERS
        results = sources.flat_map(partial(_read, stream.bytes_per_row, size), **readers).map(
            _Worker,
            fn_constructor_args=(work, partial(ray.get, files), device, dtype),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
            max_task_retries=_RETRIES,
            **{"num_gpus": 1} if gpus else {"num_cpus": 1},
        )
        for parcel in map(Parcel.of, results.iter_rows()):
            if (result := parcel.opened()) is not None:
                yield result
                stream.count(parcel.documents)
    if not stream.done:
        raise no_documents(data)


class _Worker:
    def __init__(self, work: Work, files: Callable[[], dict[str, bytes]], device: Device, dtype: Dtype) -> None:
        with TemporaryDirectory() as folder:
            for name, content in files().items():
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self.work, self.model = work, _packed(lambda: TrainedModel.load(Path(folder), device, dtype))

    def __call__(self, row: Row) -> Row:
        if (given := Parcel.of(row)).content is None:
            return row
        done = _packed(lambda: self.work(self.model.opened(), given.content))
        return replace(done, documents=len(given.content), said=given.said + done.said).row()


def _checked(row: Row) -> Row:
    return _packed(Parcel.of(row).content.check).row()


def _read(bytes_per_row: int, size: int, row: Row) -> Iterator[Row]:
    """The last parcel has no documents, and may have an error."""
    corpora = (
        corpus.select(np.arange(rows.start, rows.stop))
        for corpus in Parcel.of(row).content.pieces(bytes_per_row)
        for rows in filled(corpus.lengths + 1, size)
    )
    while (parcel := _packed(lambda: next(corpora, None))).content is not None:
        yield parcel.row()
    yield parcel.row()


def _packed(make: Callable[[], Any]) -> Parcel:
    log.setLevel(logging.INFO)
    log.addHandler(heard := BufferingHandler(capacity=2**62))
    try:
        parcel = Parcel(make())
    except InputError as error:
        parcel = Parcel(error=error)
    finally:
        log.removeHandler(heard)
    return replace(parcel, said=[(record.levelno, record.getMessage()) for record in heard.buffer])


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A Ray that is started here listens on loopback alone, and reports no usage."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == _LOCAL:  # despite its name, this is what keeps Ray on loopback on Linux too
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray.data
    except ImportError as error:
        raise InputError("--ray needs Ray, which comes with wholedoc's `ray` extra.") from error
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, include_dashboard=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"There is no Ray at {address}: {error}") from error
    try:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        context.target_max_block_size = 1  # byte, so that each parcel is handed on as soon as it is made
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # nothing else limits the retries yet
        yield ray
    except ray.exceptions.RayError as error:
        raise InputError(f"Ray could not finish the work. {error}") from error
    finally:
        ray.shutdown()
