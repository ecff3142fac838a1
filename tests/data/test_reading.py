import gzip
import json
import lzma
import random
from pathlib import Path

import pytest

from wholedoc.core import document
from wholedoc.core.errors import InputError
from wholedoc.core.labels import Labels
from wholedoc.data import files
from wholedoc.data.reading import read_corpus

from papers import as_csv, label_sets, texts

TOXIC = Path(__file__).parents[3] / "shared/data/toxic/kaggle-sample.csv"
ROWS = [
    ["id", "text", "label"],
    ["007", 'The café pays the rent, as "agreed";\nit is due in März.', "lease"],
    ["008", "A naïve résumé | the employee\u2019s duties cost £5.", "work"],
    ["009", "", "lease"],
]


def as_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read_cells(read):
    return lambda cells, **options: read(as_csv([["text", "label"], *(["t", c] for c in cells)]), **options)


CLEAN = as_csv(ROWS)
EXCEL = as_csv(ROWS, delimiter=";").replace("\n", "\r\n")
SAVED_AS = {
    "clean.csv": CLEAN,
    "bom.csv": EXCEL.encode("utf-8-sig"),
    "cp1252.csv": EXCEL.encode("cp1252"),
    "utf16.tsv": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "pipes.CSV": as_csv(ROWS, delimiter="|"),
    "sep.csv": "sep=;\n" + EXCEL,
    "header.csv": as_csv([[" ID", "Text ", "LABEL"], *ROWS[1:]]),
    "empty-rows.csv": as_csv([[], ROWS[0], ["", "", ""], *ROWS[1:], [], [" "]]),
    "title.csv": "Contracts, all of them, 2024\nExported,,\n\n" + CLEAN,
    "padded.csv": as_csv([[*row, ""] for row in ROWS]),
    "data.csv.gz": gzip.compress(CLEAN.encode()),
    "data.jsonl.xz": lzma.compress(as_json_lines(*(dict(zip(ROWS[0], r, strict=True)) for r in ROWS[1:])).encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(read, name):
    corpus = read(SAVED_AS[name], name)
    assert list(corpus.ids) == ["007", "008", "009"]
    assert texts(corpus) == [row[1] for row in ROWS[1:]]
    assert label_sets(corpus) == [{"lease"}, {"work"}, {"lease"}]
    assert not corpus.labels.multi_label


def test_an_accent_late_in_a_large_file_is_read(read):
    assert texts(read("text,label\n" + f"{'plain ' * 100},a\n" * 1000 + "café,b\n"))[-1] == "café"


def test_a_charset_named_in_a_document_is_only_text(read):
    text = "<meta charset=iso-8859-1> café"
    assert texts(read(f"text,label\n{text},a\n")) == [text]


def test_a_huge_quoted_cell_is_intact(read):
    text = 'A "quoted" line, and more;\n' * 80_000
    assert texts(read(as_csv([["text", "label"], [text, "a"], ["short", "b"]]))) == [text, "short"]


def test_quotes_in_an_unquoted_tsv_are_text(read):
    assert texts(read('text\tlabel\n"Yes" he said\ta\n"open\tb\n', "a.tsv")) == ['"Yes" he said', '"open']


def test_rows_between_two_stray_quotes_are_reported(read, caplog):
    read('text,label\n"open,a\nmiddle,b\nsix feet 2",b\nlast,a\n')
    assert "line 2: a quoted cell seems to hold other rows" in caplog.text


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_round_trip(read, seed):
    rng = random.Random(seed)
    pieces = ["word", "é", "法", "😀", ",", ";", "|", "\t", '"', "\n", " ", "\\", "NA", "\u2028"]
    written = ["w" + "".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(rng.randint(1, 20))]
    sets = [rng.sample(["a", "b;c", "d, e", "it's", "007"], rng.randrange(3)) for _ in written]
    spell = rng.choice([json.dumps, repr])
    rows = [["text", "labels"], *([text, spell(s)] for text, s in zip(written, sets, strict=True))]
    corpus = read(as_csv(rows, delimiter=rng.choice(",;\t|")).encode(rng.choice(["utf-8", "utf-16"])))
    assert texts(corpus) == written
    assert label_sets(corpus) == [set(s) for s in sets]


def test_unusual_columns_are_found_by_content_and_logged(read, caplog):
    rows = [[f"T-{n}", f"the printer on floor {n} is broken", "ab"[n % 2]] for n in range(6)]
    corpus = read(as_csv([["Ticket ID", "Problem", "Queue"], *rows]))
    assert (corpus.ids[1], texts(corpus)[1], label_sets(corpus)[1]) == ("T-1", rows[1][1], {"b"})
    assert "text from 'Problem'; labels from 'Queue'; ids from 'Ticket ID'" in caplog.text


def test_several_text_columns_are_joined_and_ids_are_row_numbers(read):
    corpus = read("Title,body,label\nOne,Two,a\n,Three,b\n", text=["title", "body"])
    assert (texts(corpus), list(corpus.ids)) == (["One\n\nTwo", "Three"], [0, 1])


def test_prediction_keeps_empty_documents_and_ignores_labels(read):
    assert texts(read('text\nreal\n""\n\nlast\n', labelled=False)) == ["real", "", "last"]
    corpus = read(as_json_lines({"text": None, "label": {}}, {"text": "a"}), "a.jsonl", labelled=False)
    assert (texts(corpus), label_sets(corpus)) == (["", "a"], [None, None])


def test_json_keeps_types_and_segments(read):
    records = [{"id": 5, "title": "T", "text": ["ab", "c"], "label": n} for n in (10, -1)]
    corpus = read(as_json_lines(*records), "a.ndjson", text=["title", "text"])
    assert (corpus.labels.values, corpus.ids[0]) == ((-1, 10), 5)
    assert corpus.documents[0] == document.Document("T\nab\nc", (2, 5))


@pytest.mark.parametrize(
    "both", ["['a', 'b']", '["a","b"]', "['a' 'b']", "{'a', 'b'}", "[a, b]", "a;b", "a | b", "a; b;"]
)
def test_spellings_of_a_label_set(read_cells, both):
    corpus = read_cells([both, "Mergers, Acquisitions", "[]", ""])
    assert label_sets(corpus) == [{"a", "b"}, {"Mergers, Acquisitions"}, set(), None]


def test_labels_that_look_like_other_things_are_names(read_cells, caplog):
    names = ["NA", "None", "007", "7", "[urgent]", "Mergers, Acquisitions"]
    corpus = read_cells([*names, ""])
    assert label_sets(corpus) == [*({name} for name in names), None]
    assert not corpus.labels.multi_label
    assert "1 of 7 rows are not labelled, the first on line 8" in caplog.text


def test_labels_that_look_alike_are_kept_apart_and_reported(read_cells, caplog):
    assert len(read_cells(["tax", "Tax.", "lease"]).labels) == 3
    assert "'Tax.', 'tax' count as different labels" in caplog.text


def test_the_separator_settles_a_doubtful_cell(read_cells):
    assert label_sets(read_cells(["a, b", "a"], separator=",")) == [{"a", "b"}, {"a"}]
    assert label_sets(read_cells(["a, b", "a"], separator="none")) == [{"a, b"}, {"a"}]


def test_known_labels_settle_the_reading(read_cells):
    several = Labels(("a", "b", "x;y"), multi_label=True)
    assert read_cells(["a", "b"], known=several).labels.multi_label
    assert label_sets(read_cells(["x;y", "a;x;y;new"], known=several)) == [{"x;y"}, {"a", "x;y", "new"}]
    assert label_sets(read_cells(["a,b", "x;y"], known=several)) == [{"a", "b"}, {"x;y"}]
    assert label_sets(read_cells(["x;y", "p;q"], known=Labels(("a", "x;y")))) == [{"x;y"}, {"p;q"}]


def test_several_label_columns_make_a_set(read):
    assert label_sets(read("text,a,b\nt,1,TRUE\nt,0,0\nt,,\nt,,1\n")) == [{"a", "b"}, set(), None, {"b"}]
    assert label_sets(read("text,p,q\nt,a,b\nt,,c\n", label=["p", "q"])) == [{"a", "b"}, {"c"}]


@pytest.mark.skipif(not TOXIC.exists(), reason="the shared corpora are not here")
def test_the_kaggle_layout():
    corpus = read_corpus(TOXIC)
    assert (len(corpus), len(corpus.labels), corpus.ids[0]) == (2367, 6, "0000997932d777bf")
    assert corpus.labelled.all()


GOOD = '{"text": "a", "label": "b"}\n'
MISTAKES = {
    "empty.csv": ("", "is empty"),
    "empty.jsonl": ("\n", "no documents"),
    "header-only.csv": ("text,label\n", "no documents"),
    "no-header.csv": ("the rent is due today,a\nthe tax is due soon,a\n", "no header"),
    "book.xlsx": ("PK", "damaged, locked, too large or not a .xlsx"),
    "junk.parquet": ("PAR1", "damaged or not a .parquet"),
    "junk.zip": ("PK", "damaged or not a .zip"),
    "bad.json": ('[\n{"text": }]', "line 2: This is not valid JSON"),
    "two-lists.json": ('{"train": [{}], "test": [{}]}', "'train', 'test'. Choose with --sheet"),
    "no-files.csv": ("path,label\nabsent.pdf,a\n", "names of files, such as 'absent.pdf'"),
    "junk.csv": (bytes(range(256)) * 9, "binary"),
    "unclosed.csv": ('text,label\na,b\n"open,b\nc,d\n', "line 3: A quote"),
    "unclosed-early.csv": ('text,label\n"open,b\n"c",d\n', "line 2: A quote"),
    "long-row.csv": ("text,label\na,b\nc, d,\n", "line 3: .* has 3"),
    "short-row.csv": ('text,label\n"a\nb",c\nd\n', "line 4: .* has 1"),
    "no-label.csv": ("id,text\n1,a\n", "no column .* --label"),
    "only-ids.csv": ("id,label\nsome words in an id,a\n", "no column .* --text"),
    "two-texts.csv": ("body,content,label\na,b,c\n", "'body', 'content'. Choose with --text"),
    "comma.csv": ('text,label\nt,a\nt,"a,b"\n', "line 3: .*--label-separator"),
    "two-marks.csv": ("text,label\nt,a;b\nt,a|b\n", "line 3: .*--label-separator"),
    "broken-list.csv": ("text,label\nt,['a\n", "line 2: .*broken list"),
    "bad.jsonl": (GOOD + '{"text": ', "line 2: This is not valid JSON"),
    "array.jsonl": ("[1]", "line 1: This is not a JSON object"),
    "deep.jsonl": ("[" * 100_000, "line 1: .*nested too deeply"),
    "latin.jsonl": (b'{"text": "caf\xe9"}', "line 1: .*UTF-8"),
    "no-key.jsonl": (GOOD + '\n{"label": "b"}', "line 3: The key 'text' is missing"),
    "number.jsonl": (GOOD + '{"text": 1, "label": "b"}', "line 2: The text is of type int"),
    "object.jsonl": (GOOD + '{"text": "a", "label": {}}', "line 2: The label is"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "cut.csv.xz": (lzma.compress(CLEAN.encode())[:-20], "cut short"),
    "plain.csv.gz": (CLEAN, "not a .gz"),
    "plain.csv.xz": (CLEAN, "not a .xz"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_the_file_and_the_cause(read, name):
    content, message = MISTAKES[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(content, name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ["body"]}, "no column 'body'. Give --text one of 'id', 'text'"),
        ({"text": ["id"], "id": "id"}, "leave it out of --text"),
        ({"label": ["a", "b"]}, "line 3: 'b' is '2'"),
    ],
)
def test_wrong_columns(read, options, message):
    with pytest.raises(InputError, match=message):
        read("id,text,a,b\n1,t,1,0\n2,t,0,2\n", **options)


def test_wrong_paths(tmp_path):
    with pytest.raises(InputError, match="has no files"):
        read_corpus(tmp_path)
    with pytest.raises(InputError, match="Check the path"):
        read_corpus(tmp_path / "absent.csv")


def test_limits(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(document, "MAX_CHARACTERS", 5)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read(gzip.compress(b"a" * 1001), "a.csv.gz")
    with pytest.raises(InputError, match="line 2: A document has 6 characters"):
        read("text,label\nabcdef,a\n")


@pytest.mark.parametrize("above", ["Unlabelled contracts\n\n", "# Source: the archive\n# Checked\n", "sep=;\n"])
def test_a_title_above_a_single_column_is_skipped(above, tmp_path):
    (tmp_path / "a.csv").write_text(f"{above}Text\nThe rent is due.\nThe levy is paid.\n")
    documents = read_corpus(tmp_path / "a.csv", labelled=False).documents
    assert [document.text for document in documents] == ["The rent is due.", "The levy is paid."]
