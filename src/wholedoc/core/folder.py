"""The model folder: it appears whole or not at all, and never replaces anything unasked."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from wholedoc.core.digests import checksum
from wholedoc.core.drafts import drafting, recover, writing
from wholedoc.core.errors import InputError, is_out_of_memory, listing

FORMAT_VERSION = 1
MANIFEST = "model.json"


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse now, before hours of training, a folder that could not be written afterwards."""
    with writing(folder):
        recover(folder)
        _check_replaceable(folder, overwrite)
        tempfile.TemporaryFile(dir=nearest_folder(folder)).close()


def nearest_folder(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if parent.exists())


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if folder.resolve() == Path.cwd():
        raise InputError("A model needs a folder of its own, not the current one. Give a name, such as 'model'.")
    if folder.is_mount():
        raise InputError(
            f"{folder} is a mount point, which cannot be replaced. Give a folder in it, such as {folder / 'model'}."
        )
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} exists and is not a model folder. Choose another name.")
    if not overwrite:
        raise InputError(f"{folder} already holds a model. Choose another name, or replace it with --overwrite.")
    ours = {MANIFEST, *read_manifest(folder)["files"]}
    if theirs := [name for name in _contents(folder) if name not in ours and Path(name).name != ".DS_Store"]:
        raise InputError(f"{folder} also holds {listing(theirs)}, which --overwrite would delete. Move them out.")


@contextmanager
def new_folder(folder: Path, manifest: Mapping[str, Any], overwrite: bool) -> Iterator[Path]:
    """Gives a hidden folder to fill, then adds the manifest and renames it to `folder`."""
    check_destination(folder, overwrite)
    with drafting(folder) as draft:
        draft.mkdir()
        yield draft
        files = _contents(draft)
        sums = {name: checksum(draft / name) for name in files if name.endswith((".safetensors", ".onnx"))}
        write_json(draft / MANIFEST, {"format_version": FORMAT_VERSION, **manifest, "files": files, "checksums": sums})


def _contents(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def read_manifest(folder: Path) -> dict[str, Any]:
    if not folder.exists():
        recover(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}. `wholedoc train` makes one.")
    with reading(folder):
        _check_self_contained(folder, _contents(folder))
        manifest = read_json(folder / MANIFEST)
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer wholedoc. Upgrade it: pip install --upgrade wholedoc")
        _check_self_contained(folder, [*manifest["files"], *manifest["checksums"]])
        return manifest


def _check_self_contained(folder: Path, names: list[str]) -> None:
    homes = [home := folder.resolve()]
    if home.parent.name == "snapshots":  # in the Hub's cache, where each file is a link
        homes.append(home.parents[1] / "blobs")
    if outside := [name for name in names if not any(map((folder / name).resolve().is_relative_to, homes))]:
        raise InputError(f"{folder} points outside itself, by {listing(outside)}. Put the files themselves in it.")


def check_intact(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Damaged weights would load without complaint, and give wrong answers."""
    with reading(folder):
        for name, expected in manifest["checksums"].items():
            if (folder / name).exists() and checksum(folder / name) != expected:
                raise ValueError(f"{name} is not as it was saved")


@contextmanager
def reading(folder: Path | str, fix: str = "Get a fresh copy of it.") -> Iterator[None]:
    """Reports whatever goes wrong while a folder's files are parsed as damage to the folder."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # tokenizers raises nothing more specific
        if is_out_of_memory(error):
            raise InputError(f"{folder} does not fit in the GPU's memory. Free some, or give --device cpu.") from error
        raise InputError(
            f"{folder} is damaged or incomplete ({type(error).__name__}: {error!s:.200}). {fix}"
        ) from error


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    # safetensors writes a non-contiguous array's buffer as it lies, and so scrambles it.
    path.write_bytes(safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()}))
