"""Which columns hold the text, the labels and the id: by flag, else by usual name, else by content."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from wholedoc.core.errors import InputError, listing
from wholedoc.core.labels import Labels, key_of
from wholedoc.core.progress import log
from wholedoc.data.documents import as_files, finds_files, names_files
from wholedoc.data.label_cells import holds_flags
from wholedoc.data.table import Column, Table, is_blank, mistake

# A name in the first group of a pair wins over any in the second.
_TEXT_NAMES = (
    {"text", "texts"},
    {"content", "contents", "body", "document", "full_text", "article", "message"},
)
_LABEL_NAMES = {"label", "labels"}, {"class", "classes", "category", "categories", "target", "tags", "topic"}
_ID_NAMES = {"id"}, {"doc_id", "docid", "document_id", "identifier", "uid", "uuid"}
_INDEX_NAMES = {"index", "column_1", "unnamed:_0", "_index_level_0_"}  # as pandas leaves its own

USUAL_NAMES = frozenset[str]().union(*_TEXT_NAMES, *_LABEL_NAMES, *_ID_NAMES)


@dataclass(frozen=True)
class Roles:
    text: list[Column]
    label: list[Column]
    id: Column | None
    paths: Collection[str] = ()  # the names of the text columns that hold the paths of documents

    def within(self, table: Table) -> Roles:
        """The same columns of that piece of the source, with files in place of paths."""
        text, label, ids = (same_columns(table, some) for some in (self.text, self.label, [self.id] if self.id else []))
        text = [as_files(column, table) if column.name in self.paths else column for column in text]
        return Roles(text, label, ids[0] if ids else None)

    def part(self, rows: slice) -> Roles:
        text, label = ([column.part(rows) for column in some] for some in (self.text, self.label))
        return Roles(text, label, self.id and self.id.part(rows))


def same_columns(table: Table, columns: Sequence[Column]) -> list[Column]:
    by_name = {column.name: column for column in table.columns}
    found = [c if c in table.columns else by_name.get(c.name) or Column(c.name, [], table.lines[0]) for c in columns]
    check_complete(table, found)
    return found


def find_roles(
    table: Table,
    text: Sequence[str],
    label: Sequence[str],
    id: str | None,
    labelled: bool | None,
    known: Labels | None,
    literal: bool,
) -> Roles:
    """With None for `labelled`, there need be no labels. With `literal`, no cell is a path."""
    texts = [named(table, name, "--text") for name in dict.fromkeys(text)]
    labels = [named(table, name, "--label") for name in dict.fromkeys(label) if labelled is not False]
    ids = [] if id is None else [named(table, id, "--id")]
    if shared := [column for column in texts if column in labels + ids and not names_files(column, table)]:
        raise InputError(f"{table.name}: {_names(shared)} is the label or the id, so leave it out of --text.")

    def free() -> list[Column]:
        return [column for column in table.columns if column not in texts + labels + ids]

    texts = texts or _guess_text(table, free())
    home = "".join(texts[0].key.rpartition(".")[:2])  # the object that the text is in, such as `data.`
    ids = ids or _guess_id(free(), home)
    paths = [column for column in texts if not literal and names_files(column, table)]
    if lost := next((column for column in paths if not finds_files(column, table)), None):
        raise InputError(
            f"{table.name}: {lost.name!r} holds the names of files, such as {_sample(lost)[0]!r:.60}, but they are "
            f"not in {table.folder.resolve()}. Correct the paths, or give --literal to classify the names themselves."
        )
    if labelled is not False:
        labels = labels or _guess_labels(table, free(), home, known, needed=bool(labelled))
    ids = ids or paths[:1] or [column for column in free() if names_files(column, table) and _is_unique(column)][:1]
    check_complete(table, texts + labels)
    ids = [column for column in ids if id or _is_id_like(column) or column.absent_from is None]
    if table.unit == "file":
        log.info(f"{table.name}: {len(table.lines):,} file(s){', labelled by their folders' * bool(labels)}.")
    else:
        plain = [column for column in texts if column not in paths]
        chosen = {"text from": plain, "files from": paths, "labels from": labels, "ids from": ids, "not used:": free()}
        log.info(f"{table.name}: " + "; ".join(f"{role} {_names(c)}" for role, c in chosen.items() if c))
    return Roles(texts, labels, ids[0] if ids else None, {column.name for column in paths})


def named(table: Table, name: str, flag: str) -> Column:
    exact = [column for column in table.columns if column.name == name]
    found = exact or [column for column in table.columns if column.key == key_of(name)]
    if not found:
        raise InputError(f"{table.name} has no column {name!r}. Give {flag} one of {_names(table.columns)}.")
    if len(found) > 1:
        raise InputError(f"{table.name} has {len(found)} columns called {name!r}. Rename all but one.")
    return found[0]


def _guess_id(free: list[Column], home: str) -> list[Column]:
    found = _usual(free, _ID_NAMES, home) or [
        c for c in free if c.key.endswith("_id") and "." not in c.key and _is_unique(c)
    ]
    index = [c for c in free if c.key in _INDEX_NAMES and _is_unique(c) and not _is_prose(c)]
    return found if len(found) == 1 else index[:1]


def _guess_text(table: Table, free: list[Column]) -> list[Column]:
    labels, usual = _usual(free, _LABEL_NAMES), _usual(free, _TEXT_NAMES)
    if any(column.key in _TEXT_NAMES[0] for column in usual):
        return [_only(table, usual, "text", "--text")]
    others = [column for column in free if column not in labels and not _is_id_like(column)]
    worded = [column for column in others if _has_letters(column)] or others * (table.typed and len(others) == 1)
    paths = [column for column in worded if names_files(column, table)]
    prose = [c for c in worded if c not in paths and (_is_prose(c) or c.key.endswith(".text"))]
    if not any(column in prose for column in usual):
        # `document` may hold file names, beside the real text under another name.
        usual = [column for column in usual if column not in paths] + prose
        usual += [column for column in paths if not usual or finds_files(column, table)]
    column = _only(table, usual or worded, "text", "--text")
    if column.key not in USUAL_NAMES and not table.typed and _words(column.name) > 3:
        raise _no_header(table, column, "--text")
    return [column]


def _guess_labels(table: Table, free: list[Column], home: str, known: Labels | None, needed: bool) -> list[Column]:
    if table.unit == "file" and needed and not free:
        raise InputError(
            f"{table.name} has no labels. Put the files in a folder for each label, "
            "or give a sheet with a column of their paths and a column of labels."
        )
    flags = [column for column in free if holds_flags(column) and _distinct(column)]
    if known and known.multi_label and any(column.name in known.names for column in flags):
        return flags
    if usual := _usual(free, _LABEL_NAMES, home):
        return [_only(table, usual, "labels", "--label")]
    possible = [c for c in free if not _is_id_like(c) and _distinct(c) and not _is_prose(c)]
    repeating = [c for c in possible if c in flags or 1 < _distinct(c) <= len(c.cells) / 2]
    if len(flags) > 1 and repeating == flags:
        return flags
    # In a handful of rows, labels need not repeat.
    candidates = repeating or (possible if len(table.lines) < 20 else [])
    if not candidates and not needed:
        return []
    column = _only(table, candidates, "labels", "--label")
    if not table.typed and column.name in column.cells:
        raise _no_header(table, column, "--label")
    return [column]


def _only(table: Table, candidates: list[Column], what: str, flag: str) -> Column:
    if not candidates:
        raise InputError(
            f"{table.name}: no column seems to hold the {what}. The columns are {_names(table.columns)}. "
            f"Add one, or name it with {flag}."
        )
    if len(candidates) > 1:
        raise InputError(
            f"{table.name}: the {what} could be in {_names(candidates)}. "
            f"Choose with {flag}, and repeat it to use several columns."
        )
    return candidates[0]


def _no_header(table: Table, column: Column, flag: str) -> InputError:
    return InputError(
        f"{table.name} seems to have no header: {_names([column])} looks like data. "
        f"Add a first row that names the columns or, if that is a name, give it to {flag}."
    )


def check_complete(table: Table, columns: list[Column]) -> None:
    for column in columns:
        if column.absent_from is not None:
            problem = f"The key {column.name!r} is missing. Add it, with null if it has no value."
            raise mistake(table.name, column.absent_from, problem, table.unit)


def _usual(columns: list[Column], names: tuple[set[str], set[str]], home: str = "") -> list[Column]:
    """Among those at the top, or else in the object that is `home`."""
    found = ([c for c in columns if c.key in {start + name for name in some}] for start in ("", home) for some in names)
    return next(filter(None, found), [])


def _is_id_like(column: Column) -> bool:
    key = column.key.rpartition(".")[2]
    return (
        key.endswith("_id")
        or any(key in names for names in _ID_NAMES)
        or (key in _INDEX_NAMES and not _is_prose(column))
    )


def _sample(column: Column) -> list[str]:
    """The starts of some cells."""
    return [str(cell)[:300] for cell in column.sample]


def _is_unique(column: Column) -> bool:
    return _distinct(column) == len(column.cells)


def _distinct(column: Column) -> int:
    return len({str(cell) for cell in column.cells if not is_blank(cell)})


def _has_letters(column: Column) -> bool:
    return not holds_flags(column) and any(letter.isalpha() for cell in _sample(column) for letter in cell)


def _is_prose(column: Column) -> bool:
    sample = _sample(column)
    return len(set(sample)) > len(sample) / 2 and fmean(map(_words, sample)) > 3


def _words(text: str) -> float:
    """About how many. Thai and the scripts that follow it in Unicode may have no spaces."""
    return max(len(text.split()), sum(character >= "\u0e00" for character in text) / 3)


def _names(columns: Sequence[Column]) -> str:
    return listing((column.name for column in columns), most=12)
