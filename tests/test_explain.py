"""Evidence. That every preset finds a deciding sentence is in the contract."""

import csv
import json
import random
import sys
from itertools import pairwise

import pytest

from wholedoc import Document, InputError, load
from wholedoc.models.linear.model import LinearModel
from wholedoc.text.passages import passages

import papers
import toys


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    make("linear").fit(*toys.multi_label()).save(folder := tmp_path_factory.mktemp("explained") / "model")
    return folder


@pytest.mark.parametrize("seed", range(30))
def test_passages_cover_all_but_white_space_once(seed):
    rng = random.Random(seed)
    bits = ["Word", "word", " ", " ", ". ", "\n", "\r\n\r\n", "é", "😀", "。", "x" * 700, "\t", "1."]
    segments = ["".join(rng.choices(bits, k=rng.randint(0, 300))) for _ in range(rng.randint(1, 3))]
    document = Document.from_segments(segments)
    spans = [*passages(document)]
    found = [document.text[start:end] for start, end in spans]
    assert "".join("".join(found).split()) == "".join(document.text.split())
    assert all(text == text.strip() and 0 < len(text) <= 600 for text in found)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert not any(start < boundary < end for start, end in spans for boundary in document.boundaries)


def test_offsets_are_of_the_text_as_it_was_given(model):
    text = "  😀 Étude\r\n\r\nThe party shall agree.\tThe levy levy.  The terms. The rent and the deed of this party."
    (evidence,) = (each["evidence"] for each in load(model).explain([text]))
    assert evidence["tax"][0]["start"] == text.index("The levy")
    assert all(text[p["start"] : p["end"]] == p["text"] for some in evidence.values() for p in some)


def test_the_strongest_passages_come_first(model):
    text = "The levy and the terms of this deed. The party shall agree. " * 4 + f"The{' levy' * 7}."
    (found,) = (each["evidence"]["tax"] for each in load(model).explain([text], passages=3))
    weights = [passage["weight"] for passage in found]
    assert (len(found), found[0]["end"], weights) == (3, len(text), sorted(weights, reverse=True))
    assert 0 < sum(weights) <= 1
    with pytest.raises(InputError, match="1 or more"):
        load(model).explain([text], passages=0)


@pytest.mark.parametrize(("sentences", "kept"), [(6, 6), (10, 7), (100, 20)])
def test_passages_take_a_fifth_of_a_text_or_300_characters(model, sentences, kept):
    text = " ".join(["The levy and the levy of this levy deed."] * sentences)  # of 40 characters each
    assert len(load(model).explain([text], passages=1000)[0]["evidence"]["tax"]) == kept


def test_an_explanation_is_its_prediction_whatever_it_is_batched_with(model):
    clf, texts = load(model), [*toys.multi_label(12, seed=4)[0], "", " \n"]
    together = clf.explain(texts)
    assert [{k: v for k, v in each.items() if k != "evidence"} for each in together] == [
        *clf.predictions(texts).records()
    ]
    assert [[*each["evidence"]] for each in together] == clf.predict(texts)
    toys.assert_alike([clf.explain([text])[0]["evidence"] for text in texts], [each["evidence"] for each in together])


def test_a_text_is_read_twice_at_any_length(model, monkeypatch):
    read, scores = [], LinearModel.scores
    monkeypatch.setattr(LinearModel, "scores", lambda self, some: read.extend(some) or scores(self, some))
    text = "The rent rent. " * 500 + toys.filler(random.Random(0), 2000)
    load(model).explain([text])
    assert 1.9 * len(text) < sum(len(document.text) for document in read) <= 2 * len(text)


def test_what_was_not_read_is_no_evidence(make):
    clf = make(epochs=0, max_tokens=60).fit(*toys.single_label())
    text = f"The levy and terms. {toys.filler(random.Random(0), 30)} The levy levy levy."
    (found,) = clf.explain([text])
    assert 0 < max(p["end"] for p in found["evidence"][found["label"]]) <= len(text) - found["unread_characters"]


def test_a_segments_evidence_lies_in_it(make):
    clf = make(task="segments", epochs=0).fit(*toys.clauses())
    (found,) = clf.explain([["The rent rent. The party shall agree.", "The levy levy. The deed and terms."]])
    assert {label: some[0]["text"] for label, some in found["evidence"].items()} == {
        "lease": "The rent rent.",
        "tax": "The levy levy.",
    }


@pytest.mark.parametrize(("task", "data"), [("pair", toys.pairs), ("choice", toys.choices)])
def test_what_is_asked_is_never_evidence(make, task, data):
    texts = data(6, seed=1)[0]
    explanations = make(task=task, epochs=0).fit(*data(40)).explain(texts)
    found = [(text[0], p) for text, e in zip(texts, explanations, strict=True) for p in e["evidence"][str(e["label"])]]
    assert found
    assert all(any(passage["text"] in segment for segment in segments) for segments, passage in found)


def test_a_clause_on_page_30_is_found_there(cli, model, tmp_path):
    pages = ["The party shall agree."] * 29 + ["The rent rent rent rent rent rent rent rent rent.", "The terms."]
    (tmp_path / "deed.pdf").write_bytes(papers.pdf(*pages))
    top = json.loads(cli("explain", model, tmp_path / "deed.pdf")[1])["evidence"]["lease"][0]
    assert (top["page"], top["text"]) == (30, pages[29])


def test_a_table_has_a_row_for_each_passage(cli, model, tmp_path):
    data = toys.write_jsonl(tmp_path / "data.jsonl", ["The terms. The levy levy. The deed.", "The party."], [[], []])
    assert cli("explain", model, data, "-o", tmp_path / "evidence.csv")[0] == 0
    with (tmp_path / "evidence.csv").open(encoding="utf-8-sig") as table:
        rows = [(r["id"], r["label"], round(float(r["score"])), r["start"], r["text"]) for r in csv.DictReader(table)]
    assert rows == [("d0", "tax", 1, "11", "The levy levy."), ("d1", "", 0, "0", "")]


def test_a_page_is_not_written_among_the_documents(cli, model, tmp_path):
    (deed := tmp_path / "deed.html").write_text("<p>The rent.</p>")
    assert (cli("explain", model, tmp_path, "-o", deed)[0], deed.read_text()) == (2, "<p>The rent.</p>")


def test_words_that_the_model_never_saw_are_no_evidence(make):
    (found,) = make("linear").fit(*toys.single_label()).explain(["Whisk eggs with sugar."])
    assert found["evidence"] == {found["label"]: []}


def test_a_terminal_gets_highlights_and_none_of_the_texts_own_codes(cli, model, tmp_path, monkeypatch):
    data = toys.write_jsonl(tmp_path / "data.jsonl", ["The terms \x1b[2J[red]. The levy levy. The deed."], [[]])
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("explain", model, data)[1]
    assert "\x1b[30;43mThe levy levy.\x1b[0m" in shown
    assert ("[red]" in shown, "\x1b[2J" in shown) == (True, False)
