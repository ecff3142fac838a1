import io
import json
import random
import sys
from datetime import date

import pytest

from wholedoc.core.errors import InputError
from wholedoc.data.reading import Reading, read_corpus

import papers
from papers import TABLES, label_sets, texts

PIECES = ["word", "é", "法", "😀", ",", ";", "|", "\t", '"', "\n", " ", "\\", "NA", "<b>", "&amp;", "=1"]


def random_table(seed):
    """With its texts and its sets of labels."""
    rng = random.Random(seed)
    written = ["w" + "".join(rng.choices(PIECES, k=rng.randrange(30))) + "." for _ in range(rng.randint(2, 20))]
    spell, names = rng.choice([(json.dumps, ["b;c", "it's"]), (repr, ["d, e", "é"]), ("|".join, ["None", "x y"])])
    sets = [rng.sample(["NA", "007", "7", *names], rng.randint(1, 3)) if rng.random() < 0.8 else None for _ in written]
    sets[0] = ["007", "7"]
    rows = [[f"{n:03}", text, spell(s) if s else ""] for n, (text, s) in enumerate(zip(written, sets, strict=True))]
    return [["id", "text", "labels"], *rows], written, [s and set(s) for s in sets]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_back_the_same_in_every_form(read, name, seed):
    rows, written, sets = random_table(f"{name}{seed}")
    corpus = read(TABLES[name](rows), name)
    assert (texts(corpus), label_sets(corpus), [*corpus.ids]) == (written, sets, [row[0] for row in rows[1:]])


@pytest.mark.parametrize("name", TABLES)
def test_standard_input_takes_every_form(monkeypatch, name):
    rows, written, sets = random_table(name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLES[name](rows))))
    corpus = read_corpus("-")
    assert (texts(corpus), label_sets(corpus)) == (written, sets)


@pytest.mark.parametrize("name", TABLES)
def test_pieces_add_up_to_the_whole(tmp_path, monkeypatch, name):
    monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", 3000)
    written = [f"Text number {n} of many, déjà vu." for n in range(600)]
    (tmp_path / name).write_bytes(TABLES[name]([["text", "label"], *([text, "a"] for text in written)]))
    pieces = [*Reading(tmp_path / name, labelled=False).pieces()]
    assert len(pieces) > 2
    assert [text for piece in pieces for text in texts(piece)] == written
    assert [int(number) for piece in pieces for number in piece.ids] == [*range(600)]


@pytest.mark.parametrize("name", [*TABLES, "a.pdf", "a.docx", "a.eml"])
def test_a_mutated_file_gives_a_corpus_or_our_own_error(read, name):
    documents = {"a.pdf": papers.pdf("One"), "a.docx": papers.docx("One"), "a.eml": papers.eml("A", "b", "<p>c")}
    rng, original = random.Random(name), documents.get(name) or TABLES[name](random_table(name)[0])
    in_a_process = name in documents or name.endswith((".xlsx", ".xls", ".ods"))
    for _ in range(4 if in_a_process else 40):
        content, place = bytearray(original), rng.randrange(len(original))
        cut = rng.choice([0, 1, 1, 8, len(content)])
        content[place : place + cut] = rng.choice([rng.randbytes(min(cut, 8)), b"", b'"', b"\n", b"[", b"\0", b"null"])
        try:
            corpus = read(bytes(content), name, labelled=None)
        except InputError as error:
            assert name in str(error)
        else:
            assert len(corpus) == len(corpus.ids) == len(corpus.labelled) > 0


def test_a_stray_quote_late_in_a_streamed_tsv_is_text(tmp_path, monkeypatch):
    monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", 300)
    (tmp_path / "a.tsv").write_text("id\ttext\n" + '1\t"Yes"\n' * 50 + '2\t"No, he said\n')
    read = [text for piece in Reading(tmp_path / "a.tsv", labelled=False).pieces() for text in texts(piece)]
    assert read == ['"Yes"'] * 50 + ['"No, he said']


def test_a_sheets_numbers_read_as_they_show(read):
    corpus = read(papers.xlsx(One=[["id", "text", "label"], [1, 2024, 7], [2.5, "b", True], [3, "c", None]]), "a.xlsx")
    assert (corpus.ids, texts(corpus)) == (["1", "2.5", "3"], ["2024", "b", "c"])
    assert label_sets(corpus) == [{"7"}, {"true"}, None]


def test_two_likely_sheets_ask_for_the_flag(read, tmp_path):
    book = papers.xlsx(Train=[["text", "label"], ["a", "x"]], Test=[["text", "label"], ["b", "y"]])
    with pytest.raises(InputError, match=r"'Train', 'Test'\. Choose with --sheet"):
        read(book, "a.xlsx")
    assert texts(read(book, "a.xlsx", sheet="test")) == ["b"]
    assert texts(read_corpus(tmp_path / "a.xlsx#Train")) == ["a"]
    with pytest.raises(InputError, match="no table 'Dev'"):
        read(book, "a.xlsx", sheet="Dev")


def test_a_label_merged_over_rows_is_each_rows(read):
    book = papers.xlsx(("B2:B3", "tax"), One=[["text", "label"], ["a"], ["b"], ["c", "nda"]])
    assert label_sets(read(book, "a.xlsx")) == [{"tax"}, {"tax"}, {"nda"}]


def test_a_cell_that_excel_cut_short_is_pointed_out(read, caplog):
    read(papers.xlsx(One=[["text", "label"], ["a" * 32_767, "x"]]), "a.xlsx")
    assert "row 2, have a cell as long as Excel allows" in caplog.text


@pytest.mark.parametrize("name", ["a.txt", "cooking.train", "a"])
def test_fasttext_lines(read, name):
    corpus = read("__label__a __label__b;c One.\n\nTwo __label__a\nThree, a__label__z\n__label__7 , Four\n", name)
    assert texts(corpus) == ["One.", "Two", "Three, a__label__z", "Four"]
    assert label_sets(corpus) == [{"a", "b;c"}, {"a"}, None, {"7"}]
    assert not read("__label__a|b One\n__label__c Two\n", name).labels.multi_label


def test_a_text_file_is_one_document_unless_it_is_said_to_be_lines(read, caplog):
    assert texts(read("One, a\nTwo, b\n", "a.txt", labelled=False)) == ["One, a\nTwo, b\n"]
    assert "give --format lines" in caplog.text
    assert texts(read("One, a\n\nTwo, b\n", "a.txt", labelled=False, format="lines")) == ["One, a", "", "Two, b"]


def test_an_archive_of_two_tables_asks_which(read):
    archive = papers.zipped({"train.csv": "text,label\na,x\n", "test.csv": "text,label\nb,y\n"})
    with pytest.raises(InputError, match="Choose with --sheet"):
        read(archive, "a.zip")
    assert texts(read(archive, "a.zip", sheet="test.csv")) == ["b"]


def test_keys_of_other_objects_are_not_taken_for_the_labels_or_the_id(read):
    rows = [
        {"review_id": n, "review": f"It is number {n} here", "mood": "ab"[n % 2], "user": {"id": 1, f"k{n}": 0}}
        for n in range(30)
    ]
    corpus = read(json.dumps(rows), "a.json")
    assert (corpus.ids, corpus.labels.values) == ([*range(30)], ("a", "b"))
    with pytest.raises(InputError, match=r"'mood', 'item\.category'"):
        read(json.dumps([row | {"item": {"category": "xy"[row["review_id"] > 9]}} for row in rows]), "a.json")


def test_a_repeated_header_is_no_document_and_a_lone_columns_blank_is_one(read):
    assert texts(read("text,label\na,x\ntext,label\nb,y\n")) == ["a", "b"]
    assert texts(read(papers.xlsx(One=[["text"], ["a"], [], ["b"]]), "a.xlsx", labelled=False)) == ["a", "", "b"]


def test_parquet_with_many_categories_and_nanoseconds(read, monkeypatch):
    monkeypatch.setattr("wholedoc.data.files.FREE_EXPANSION", 0)
    monkeypatch.setattr("wholedoc.data.files.MAX_EXPANSION", 10)
    frame = papers.frame([["text", "at"], *([f"text {n}", n] for n in range(20_000))])
    content = frame.astype({"text": "category", "at": "datetime64[ns]"}).to_parquet()
    assert texts(read(content, "a.parquet", labelled=False))[-1] == "text 19999"


def test_the_index_that_pandas_saved_is_the_id(read):
    assert read(",text,label\n7,a,x\n3,b,y\n").ids == ["7", "3"]


def frames(columns):
    import datasets
    import pandas
    import polars
    import pyarrow

    makers = pandas.DataFrame, polars.DataFrame, polars.LazyFrame, pyarrow.table, datasets.Dataset.from_dict
    return [make(columns) for make in makers]


@pytest.mark.parametrize("labels", [[["a", "b"], [], None], ["a;b", "[]", None]])
def test_data_frames(labels):
    for frame in frames({"id": [5, 6, 7], "body": ["One", None, "Three"], "tags": labels}):
        corpus = read_corpus(frame)
        assert (corpus.ids, texts(corpus)) == ([5, 6, 7], ["One", "", "Three"])
        assert label_sets(corpus) == [{"a", "b"}, set(), None]


def test_a_datasets_class_numbers_are_read_as_their_names(tmp_path):
    import datasets

    dataset = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, 0, -1]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["bad", "good"])).select([2, 0, 1])
    dataset.to_parquet(tmp_path / "a.parquet")
    for data in dataset, tmp_path / "a.parquet":
        assert label_sets(read_corpus(data)) == [None, {"good"}, {"bad"}]
    with pytest.raises(InputError, match="the splits 'train'"):
        read_corpus(datasets.DatasetDict(train=dataset))


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01", "2023-12-31T10:00:00Z", "2024-11-02 08:00"],
        ["1/3/2024", "31/12/2023", "2/11/2024"],
        ["3/1/24 1:00 PM", "12/31/23", "11/2/24"],
        ["1 March 2024", "31 December 2023", "2 November 2024"],
        [2020, 1999, 2021],
        [date(2024, 3, 1), date(2023, 12, 31), date(2024, 11, 2)],
    ],
)
def test_dates_sort_as_they_should(read, cells):
    rows = [["text", "label", "when"], *(["t", "a", cell] for cell in cells)]
    for name in "plain.csv", "a.xlsx", "a.parquet":
        assert read(TABLES[name](rows), name, date="when").dates.argsort().tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/3/2024", "2/1/2024"], "day first or month first"),
        (["2024-01-01", "soon"], "line 3: 'soon'"),
        (["31122023", "01012024"], "line 2"),
    ],
)
def test_doubtful_dates_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(papers.as_csv([["text", "label", "when"], *(["t", "a", cell] for cell in cells)]), date="when")
