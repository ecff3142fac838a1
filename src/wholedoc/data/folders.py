"""A folder or an archive of documents to a table: each file's path, the file, and the folder that it is in."""

import os
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from wholedoc.core.errors import InputError, listing
from wholedoc.data.files import File, check_expansion, ending_of
from wholedoc.data.table import Column, Table

ARCHIVES = ".zip", ".tar"

_LITTER = ".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini", "_SUCCESS"  # the starts of systems' own
_SPLITS = {"train", "training", "test", "testing", "valid", "validation", "val", "dev"}


def files_in(folder: Path) -> dict[str, File]:
    """By their paths from it. Links are followed, but not in circles."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error

    files: dict[str, File] = {}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {each.resolve() for each in (here, *here.parents)}
        folders[:] = [name for name in folders if not name.startswith(_LITTER) and (here / name).resolve() not in above]
        start = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        files |= {start + name: File.at(here / name) for name in names if not name.startswith(_LITTER)}
    return files


@contextmanager
def files_of(archive: File) -> Iterator[dict[str, File]]:
    """They are read from where they lie, and nothing is unpacked under their names."""
    if archive.compression:  # which could not be read out of order
        with archive.streaming() as stream:
            archive = replace(File.spooled(archive.name, stream, (archive.format, "")), size=archive.size)
    with archive.streaming() as stream:
        try:
            members = _members(stream, archive.format)
        except (tarfile.TarError, NotImplementedError, ValueError) as error:
            raise archive.failure(error) from error
        check_expansion(archive.name, archive.size, sum(size for size, _ in members.values()))
        paths = {name.replace("\\", "/").removeprefix("./"): member for name, member in members.items()}
        yield {
            path: File(f"{archive}/{path}", size, partial(_opened, opener, f"{archive}/{path}"), *ending_of(path))
            for path, (size, opener) in paths.items()
            if not any(part.startswith(_LITTER) for part in path.split("/") if part != "..")
        }


def _members(stream: IO[bytes], format: str) -> dict[str, tuple[int, Any]]:
    """The size of each, and what opens it."""
    if format == ".zip":
        zipped = zipfile.ZipFile(stream)
        return {_name(m): (m.file_size, partial(zipped.open, m)) for m in zipped.infolist() if m.filename[-1:] != "/"}
    tarred = tarfile.TarFile(fileobj=stream)
    return {m.name: (m.size, partial(tarred.extractfile, m)) for m in tarred.getmembers() if m.isfile()}


def _name(member: zipfile.ZipInfo) -> str:
    """Some programs write UTF-8 without saying so."""
    with suppress(UnicodeError):
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    return member.filename


def _opened(opener: Any, name: str) -> IO[bytes]:
    try:
        return opener()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{name} is locked, or packed in an unusual way. Unpack the archive.") from error


def table_of_files(name: str, files: Mapping[str, File], labelled: bool, packed: bool) -> Table:
    """A file's label is the outermost folder that it is in. One that lies loose has none."""
    paths = sorted(files)
    if not paths:
        raise InputError(f"{name} has no files in it.")
    columns = [Column("id", paths), Column("text", [files[path] for path in paths])]
    folders = [path.split("/")[:-1] for path in paths]
    # An archive of a folder has that folder around all the rest, but perhaps for a README.
    while (
        packed and len({each[0] for each in folders if each}) == 1 and 2 * sum(len(f) > 1 for f in folders) > len(paths)
    ):
        folders = [each[1:] for each in folders]
    labels = [each[0] if each else None for each in folders]
    splits = sorted({label for label in labels if label and label.lower() in _SPLITS})
    if labelled and len(splits) > 1 and any(label.lower().startswith("train") for label in splits):
        raise InputError(f"{name} has the folders {listing(splits)}, which are not labels. Give one of them.")
    columns += [Column("label", labels)] * any(labels)
    return Table(name, columns, range(1, len(paths) + 1), typed=True, unit="file", whole_labels=True)
