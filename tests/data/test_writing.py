import csv
import gzip
import io
import json
import lzma
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow.parquet
import pytest

from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.predictions import Predictions
from wholedoc.data.reading import read_corpus, read_table
from wholedoc.data.writing import check_output, write_json_lines, write_results


def predictions_of(values, chosen, ids=None, multi_label=False):
    chosen = np.array(chosen, dtype=bool)
    zeros = np.zeros(len(chosen), dtype=int)
    scores = np.where(chosen, 0.75, 0.25).astype(np.float32)
    return Predictions(ids or range(len(chosen)), Labels(values, multi_label), scores, chosen, zeros > 0, zeros)


def write_predictions(predictions, path):
    write_results([predictions], path)


def rows_written(predictions, folder):
    write_predictions(predictions, folder / "out.csv")
    return list(csv.reader(io.StringIO((folder / "out.csv").read_text(encoding="utf-8"))))


TWO = predictions_of((-1, "id"), [[1, 0], [0, 1]])


def test_csv_columns(tmp_path):
    assert rows_written(TWO, tmp_path) == [
        ["id", "label", "score_-1", "score_id", "empty"],
        ["0", "-1", "0.75", "0.25", "false"],
        ["1", "id", "0.25", "0.75", "false"],
    ]


def test_a_model_with_a_cap_says_what_it_left_unread(tmp_path):
    rows = rows_written(replace(TWO, empty=np.array([True, False]), unread=np.array([0, 9]), capped=True), tmp_path)
    assert [row[4:] for row in rows] == [["empty", "unread_characters"], ["true", "0"], ["false", "9"]]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "@SUM(A1)", "-1+2", "\t=1"])
def test_user_text_is_never_a_formula(tmp_path, text):
    assert rows_written(predictions_of((text,), [[1]], [text]), tmp_path)[1][:2] == [f"'{text}"] * 2


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl.xz", "out.json.zst", "out.xlsx", "out.parquet"])
def test_label_sets_read_back(tmp_path, name):
    values = ("=a", "b;c", "d, e", 'é"|')
    chosen = np.random.default_rng(0).random((30, 4)) < 0.4
    write_predictions(predictions_of(values, chosen, [f"d{n}" for n in range(30)], True), tmp_path / name)
    corpus = read_corpus(tmp_path / name, text=["id"])
    assert corpus.labels == Labels(values, multi_label=True)
    assert corpus.labelled.all()
    assert (corpus.truth == chosen).all()


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "@A1", "007", "<r>a</r>", "https://example.org", "a\x01b"])
def test_in_excel_a_cell_is_its_own_text(tmp_path, text):
    write_predictions(predictions_of((text,), [[1]], [text]), tmp_path / "out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert [column.cells[0] for column in read_table(tmp_path / "out.xlsx", {"id"}).columns[:2]] == [text, text]


def test_excel_neither_rounds_a_long_id_nor_cuts_a_cell(tmp_path):
    write_predictions(replace(TWO, ids=[2**60 + 1, 7]), tmp_path / "out.xlsx")
    assert [*read_corpus(tmp_path / "out.xlsx", text=["score_id"]).ids] == [str(2**60 + 1), "7"]
    with pytest.raises(InputError, match="do not fit in Excel"):
        write_predictions(replace(TWO, ids=["a" * 40_000, "b"]), tmp_path / "long.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["out.xlsx"]


def test_parquet_keeps_types_across_pieces(tmp_path):
    pieces = [predictions_of((1, 2), [[1, 0], [0, 1]], ids) for ids in (["a", 5], [6, 7])]
    write_results(pieces, tmp_path / "out.parquet")
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert (written["id"], written["label"]) == (["a", "5", "6", "7"], [1, 2, 1, 2])
    with pytest.raises(InputError, match="start as numbers"):
        write_results(pieces[::-1], tmp_path / "out.parquet")


@pytest.mark.parametrize(("suffix", "unpack"), [("", bytes), (".gz", gzip.decompress), (".xz", lzma.decompress)])
def test_json_lines(tmp_path, suffix, unpack):
    path, stream = tmp_path / f"out.jsonl{suffix}", io.StringIO()
    write_predictions(TWO, path)
    write_json_lines([TWO], stream)
    assert unpack(path.read_bytes()).decode() == stream.getvalue()
    first = json.loads(stream.getvalue().splitlines()[0])
    assert first == {"id": 0, "label": -1, "scores": {"-1": 0.75, "id": 0.25}}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError):
        write_results((TWO for n in (1, 0) if 1 / n), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_permissions_are_those_of_any_new_file(tmp_path):
    (tmp_path / "other").touch()
    write_predictions(TWO, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").stat().st_mode == (tmp_path / "other").stat().st_mode


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.pdf", ".csv"), ("a.xlsx.gz", ".csv"), ("a.gz", ".csv"), ("no/a.csv", "no folder"), (".", "is a folder")],
)
def test_a_bad_output_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)
