"""The model folder: it appears whole or not at all, and never replaces anything unasked."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from wholedoc.core.errors import InputError, listing

FORMAT_VERSION = 1
MANIFEST = "model.json"


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse now, before hours of training, a folder that could not be written afterwards."""
    try:
        _check_replaceable(folder, overwrite)
        trial = _hidden_beside(nearest_folder(folder) / "model")
        trial.mkdir()
        trial.rmdir()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error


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
    folder = folder.resolve()
    draft, previous = _hidden_beside(folder), _hidden_beside(folder)
    draft.mkdir(parents=True)
    try:
        yield draft
        write_json(draft / MANIFEST, {"format_version": FORMAT_VERSION, **manifest, "files": _contents(draft)})
        if folder.exists():
            folder.rename(previous)
        draft.rename(folder)
    finally:
        if previous.exists() and not folder.exists():
            previous.rename(folder)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


def _contents(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def _hidden_beside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}-{secrets.token_hex(4)}")


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}. `wholedoc train` makes one.")
    with reading(folder):
        manifest = read_json(folder / MANIFEST)
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer wholedoc. Upgrade wholedoc to open it.")
        return manifest


@contextmanager
def reading(folder: Path | str) -> Iterator[None]:
    """Reports whatever goes wrong while a folder's files are parsed as damage to the folder."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # tokenizers raises nothing more specific
        raise InputError(
            f"{folder} is damaged or incomplete ({type(error).__name__}: {error!s:.200}). Get a fresh copy of it."
        ) from error


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    # safetensors writes a non-contiguous array's buffer as it lies, and so scrambles it.
    path.write_bytes(safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()}))
