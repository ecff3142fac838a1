"""A document on each line, with any labels as fastText writes them: `__label__tax The levy is due.`"""

import re
from collections.abc import Iterator

from wholedoc.data.files import File, lines_of
from wholedoc.data.formats.delimited import decoded
from wholedoc.data.table import Column, Table, Wanted, pieces

MARK = "__label__"

_LABEL = re.compile(rf"{MARK}(?<!\S{MARK})(\S+)\s*+(?:,\s++)?")  # fastText's own scripts put a comma after it


def read(file: File, wanted: Wanted) -> Iterator[Table]:
    with decoded(file, wanted.piece) as stream:
        for run in pieces(enumerate(lines_of(stream, file), 1), lambda line: len(line[1]), wanted.piece):
            if any(MARK in line for _, line in run):  # otherwise a blank line is a document, to keep the rows in step
                run = [(number, line) for number, line in run if not line.isspace()]
            parts = [_LABEL.split(line) for _, line in run]
            several = any(len(each) > 3 for each in parts)
            labels = [None if len(each) == 1 else each[1::2] if several else each[1] for each in parts]
            columns = [Column("text", ["".join(each[::2]).strip() for each in parts])]
            columns += [Column("label", labels)] * any(labels)
            yield Table(file.name, columns, [number for number, _ in run], typed=True, whole_labels=True)
