"""Word vectors, label descriptions and label trees."""

import gzip

import numpy as np
import pytest

from wholedoc import InputError
from wholedoc.core.labels import Labels
from wholedoc.core.spec import Spec
from wholedoc.data.label_files import with_label_files
from wholedoc.data.word_vectors import read_word_vectors

GLOVE = "The 1 2\ncafé 0.5 -1e-1\nthe 9 9\n. . . 3 4\nrare 5 6\nunused 7 8\n"
# 2.5 is written with the byte of a space, and the last number with that of a line break.
BINARY = b"2 2\n" + b"the " + np.float32([2.5, 1]).tobytes() + b"\ncaf\xc3\xa9 " + b"\n\0\0\0" * 2 + b"\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.vec", f"6 2\n{GLOVE}".replace("\n", " \n").encode()),
        ("windows.TXT", f"\ufeff{GLOVE}\n".replace("\n", "\r\n").encode()),
        ("glove.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_formats_keep_the_first_words_and_those_in_use(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vectors = read_word_vectors(tmp_path / name, first=4, also={"rare"})
    assert list(vectors) == ["the", "café", ". . .", "rare"]
    assert np.stack([*vectors.values()]) == pytest.approx(np.array([[1, 2], [0.5, -0.1], [3, 4], [5, 6]]))


def test_the_binary_format(tmp_path):
    (tmp_path / "vectors.bin").write_bytes(BINARY)
    vectors = read_word_vectors(tmp_path / "vectors.bin", first=9)
    assert (list(vectors), vectors["the"].tolist()) == (["the", "café"], [2.5, 1])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", b""),
        ("a.txt", b"Some prose, and no vectors."),
        ("a.txt", b"a 1 2\nb 1\n"),
        ("a.txt", b"a 1 nan\n"),
        ("a.txt", b"9 999999999\n"),
        ("a.txt", BINARY),
        ("a.bin", BINARY[:-4]),
        ("a.bin", GLOVE.encode()),
    ],
)
def test_what_is_no_file_of_word_vectors_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not a file of word vectors"):
        read_word_vectors(tmp_path / name, first=9)


LABELS = Labels((7, "nda", "tax"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label,description\ntax,A levy\n7,Seven\n"),
        ("a.csv", "\ufeffOur labels\r\n\r\nDescription; Label \r\nA levy;TAX \r\n;\r\nSeven;7.0\r\n"),
        ("a.jsonl", '{"label": "tax", "description": "A levy"}\n{"label": 7, "description": "Seven"}\n'),
        ("a.json", '{"tax": "A levy", "7": "Seven"}'),
    ],
)
def test_descriptions_as_people_save_them(tmp_path, name, content, caplog):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    spec = with_label_files(Spec(descriptions=tmp_path / name), LABELS)
    assert spec.descriptions == {"tax": "A levy", "7": "Seven", "nda": ""}
    assert "start from their names: 'nda'" in caplog.text
    assert with_label_files(spec, LABELS) == spec


def test_a_group_is_one_group_whatever_its_letter_case():
    tree = with_label_files(Spec(label_tree={"tax": "Money", "nda": "money ", 7: None}), LABELS).label_tree
    assert tree == {"tax": "Money", "nda": "Money", "7": ""}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "label,parent\ntax,a\na,b\nb,a\n", "in a circle"),
        ("a.csv", "label,parent\ntax,a\ntax,b\n", "more than one parent"),
        ("a.csv", "label,parent\nx,y\n", "none of the training data's labels"),
        ("a.csv", "label,group\ntax,y\n", "needs the columns label and parent"),
        ("a.csv", "label,parent\ntax,0x\n" + "".join(f"{n}x,{n + 1}x\n" for n in range(200)), "levels deep"),
        ("a.json", '{"money": ["tax", "nda"]}', "one parent"),
        ("a.json", '["tax"]', "one JSON object"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_tree_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        with_label_files(Spec(label_tree=tmp_path / name), LABELS)
