import json
import random

import pytest

from wholedoc import InputError
from wholedoc.data.reading import read_corpus

import papers
import toys


@pytest.mark.parametrize("model", ["linear", "hybrid"])
def test_the_wrong_labels_come_first(make, model):
    texts, labels = toys.single_label(120)
    given = [{"tax": "nda"}.get(label, "tax") if n % 20 == 7 else label for n, label in enumerate(labels)]
    rows = make(model, epochs=0).audit(texts, given)
    wrong = {(n, "check", given[n], labels[n]) for n in range(7, 120, 20)}
    assert {(row["id"], row["action"], row["label"], row["suggested"]) for row in rows[:6]} == wrong
    assert [row["doubt"] for row in rows] == sorted((row["doubt"] for row in rows), reverse=True)


def test_a_mistyped_label_is_listed(make):
    texts, labels = toys.single_label(120)
    rows = make("linear").audit(texts, [labels[0], "laese", *labels[2:]])
    assert [(row["id"], row["action"], row["suggested"]) for row in rows] == [(1, "rare", "lease")]


def test_a_missing_label_and_an_extra_one(make):
    texts, labels = toys.multi_label(200)
    missing, extra = labels.index(["lease", "tax"]), labels.index([])
    labels[missing], labels[extra] = ["tax"], ["nda"]
    rows = make("linear").audit(texts, labels)
    assert {row["id"]: row["suggested"] for row in rows[:2]} == {missing: ["lease", "tax"], extra: []}


def test_close_calls_are_to_be_labelled_next_and_no_copy_of_one(make):
    (texts, labels), rng = toys.single_label(), random.Random(1)
    torn = [toys.text_about(topics, rng) for topics in (["tax", "nda"], ["lease", "tax"])]
    pool = [*toys.single_label(20, seed=2)[0], *torn, *torn, ""]
    rows = make("linear").audit(texts + pool, labels + [None] * len(pool), to_label=30)
    listed = [row for row in rows if row["action"] == "label"]
    assert {row["text"] for row in sorted(listed, key=lambda row: -row["doubt"])[:2]} == {*torn}
    assert {row["text"] for row in listed} <= {*pool[:-1]}
    assert len({row["text"] for row in listed}) == len(listed)


@pytest.mark.parametrize("name", ["audit.xlsx", "audit.csv", "audit.parquet"])
def test_it_writes_a_spreadsheet(cli, tmp_path, name):
    texts, labels = toys.single_label()
    data = toys.write_jsonl(tmp_path / "data.jsonl", texts, ["nda", *labels[1:]])
    more = toys.write_jsonl(tmp_path / "more.jsonl", ["The levy and the rent."], [None])
    assert cli("audit", data, "--unlabelled", more, "-o", tmp_path / name)[0] == 0
    sheet = read_corpus(tmp_path / name, text=["text"], label=["source"], id="doubt")
    assert papers.texts(sheet) == [texts[0], "The levy and the rent."]
    assert papers.label_sets(sheet) == [{"data"}, {"unlabelled"}]


@pytest.mark.parametrize("name", ["audit.xlsx", "audit.csv", "audit.parquet", "audit.json"])
def test_clean_labels_give_an_empty_list(cli, tmp_path, name):
    data = toys.write_jsonl(tmp_path / "data.jsonl", *toys.single_label())
    code, _, said = cli("audit", data, "-o", tmp_path / name)
    assert (code, "disagrees with 0 labels" in said, (tmp_path / name).exists()) == (0, True, True)
    assert name != "audit.json" or json.loads((tmp_path / name).read_text()) == []


def test_what_cannot_be_audited(make):
    with pytest.raises(InputError, match="10 labelled documents"):
        make("linear").audit(*toys.single_label(6))
    with pytest.raises(InputError, match="not for --task segments"):
        make(task="segments").audit(*toys.clauses())
