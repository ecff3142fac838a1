"""Every door takes what users already have."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from wholedoc import Classifier, InputError, load
from wholedoc.data.reading import read_table

import papers
import toys

TEXTS, LABELS = toys.single_label(60)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    Classifier("linear").fit(TEXTS, LABELS).save(folder := tmp_path_factory.mktemp("own") / "model")
    return folder


def test_from_folders_of_documents_to_a_sheet_of_predictions(cli, tmp_path):
    forms = {"txt": str, "pdf": papers.pdf, "html": "<p>{}</p>".format, "eml": lambda text: papers.eml("Re", text)}
    kinds = [*forms] * 15
    files = {
        f"docs/{y}/{n}.{k}": forms[k](x[-100:]) for n, (x, y, k) in enumerate(zip(TEXTS, LABELS, kinds, strict=True))
    }
    new = {"new/=a.docx": papers.docx("The rent rent."), "new/scan.pdf": papers.pdf(None), "new/z/b.md": "The levy."}
    papers.write_all(tmp_path, files | new)
    assert cli("train", tmp_path / "docs", "-o", tmp_path / "m", "--model", "linear")[0] == 0
    code, _, said = cli("predict", tmp_path / "m", tmp_path / "new", "-o", tmp_path / "out.xlsx")
    written = {column.name: [*column.cells] for column in read_table(tmp_path / "out.xlsx", {"id"}).columns}
    assert (code, written["id"], written["label"][::2]) == (0, ["=a.docx", "scan.pdf", "z/b.md"], ["lease", "tax"])
    assert written["empty"] == ["false", "true", "false"] and "scan.pdf. It is a scan" in said
    assert load(tmp_path / "m").predict([tmp_path / "new/z/b.md", tmp_path / "new/=a.docx"]).tolist() == [
        "tax",
        "lease",
    ]


def test_a_pipe(model):
    command = [sys.executable, "-m", "wholedoc", "predict", model, "-"]
    run = subprocess.run(command, input=b"id;text\nk;The rent.\n", capture_output=True, check=True)
    assert (json.loads(run.stdout)["id"], json.loads(run.stdout)["label"]) == ("k", "lease")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.json", "out.parquet", "out.xlsx"])
def test_predictions_in_pieces_equal_those_at_once(cli, model, tmp_path, monkeypatch, name):
    data, written = toys.write_jsonl(tmp_path / "a.jsonl", [*TEXTS, ""], [*LABELS, None]), []
    for size in 10**9, 500:
        monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", size)
        assert cli("predict", model, data, "-o", tmp_path / name)[0] == 0
        written.append({column.name: [*column.cells] for column in read_table(tmp_path / name, {"id"}).columns})
    assert written[0] == written[1]
    assert (written[0]["id"], written[0]["label"][:60]) == ([f"d{n}" for n in range(61)], LABELS)


def test_a_bad_last_row_is_found_before_a_network_starts(cli, make, tmp_path, monkeypatch):
    make(epochs=0).fit(TEXTS, LABELS).save(tmp_path / "m")
    monkeypatch.setattr("wholedoc.data.reading.PIECE_BYTES", 500)
    (tmp_path / "a.jsonl").write_text('{"text": "The rent."}\n' * 100 + '{"text": 404}')
    code, out, said = cli("predict", tmp_path / "m", tmp_path / "a.jsonl")
    assert (code, out) == (2, "") and "line 101: The text is of type int" in said


def test_python_takes_frames_and_paths(tmp_path):
    import polars

    frame = papers.frame(
        [["ticket_id", "subject", "body", "queue"], *zip(range(60), ["Hello"] * 60, TEXTS, LABELS, strict=True)]
    )
    frame.to_parquet(tmp_path / "a.parquet")
    expected = Classifier("linear").fit(TEXTS, LABELS).predict_proba(TEXTS)
    other = polars.from_pandas(frame)
    for given in (frame, "queue"), (frame.drop(columns="queue"), frame.queue), (other["body"], other["queue"]):
        assert np.array_equal(Classifier("linear").fit(*given).predict_proba(other), expected)
    clf = Classifier("linear").fit(tmp_path / "a.parquet", valid=frame[:9], text=["subject", "body"], label="queue")
    assert [*clf.model_.columns.text] == ["subject", "body"]
    assert clf.score(frame) == 1 and clf.predictions(frame[50:]).ids == [*range(50, 60)]
    lone = papers.frame([["review"], [""], [None]])
    assert clf.predictions(lone).empty.tolist() == [True, True] and not len(clf.predict(lone[:0]))
    with pytest.raises(InputError, match="give its Path"):
        clf.predict(str(tmp_path / "a.parquet"))
    with pytest.raises(InputError, match="no option 'txet'"):
        clf.fit(frame, txet="body")


def test_inspect(cli, tmp_path):
    long = " ".join(random.Random(0).choices(toys.FILLER, k=2040))
    rows = [["a", long, "Tax"], ["b", "The rent.", " tax;nda"], ["c", "the  RENT.", "nda"], ["d", " ", "[]"]]
    rows += [["e", long + " too", ""], ["f", "The rent.", "nda"]]
    papers.write_all(tmp_path, {"a.csv": papers.as_csv([["id", "text", "label"], *rows])})
    figures = json.loads(cli("inspect", tmp_path / "a.csv", "--json")[1])
    assert {key: figures[key] for key in ("documents", "labelled", "multi_label", "labels", "no_label_applies")} == {
        "documents": 6,
        "labelled": 5,
        "multi_label": True,
        "labels": {"Tax": 1, "nda": 3, "tax": 1},
        "no_label_applies": 1,
    }
    assert (figures["empty"], figures["duplicates"], figures["near_duplicates"]) == (["d"], 2, 1)
    assert [[row["id"] for row in rows] for rows in figures["conflicts"]] == [["b", "c", "f"]]
    assert (figures["longer_than_512"], figures["lost_at_512"]) == (2, pytest.approx(0.75, abs=0.01))
    assert figures["similar_labels"] == [["Tax", "tax"]]
    assert "b: nda, tax / c: nda" in cli("inspect", tmp_path / "a.csv")[1]


def test_inspect_needs_no_labels(cli, tmp_path):
    papers.write_all(tmp_path, {"a.txt": "One.", "b.txt": "Two."})
    assert json.loads(cli("inspect", tmp_path, "--json")[1])["labelled"] == 0


def test_evaluate_says_which_documents_were_in_training(cli, model, tmp_path):
    data = toys.write_jsonl(tmp_path / "a.jsonl", [TEXTS[0].upper(), TEXTS[1], "A new levy."], ["tax", "lease", "nda"])
    _, out, said = cli("evaluate", model, data, "--json")
    assert json.loads(out)["also_in_training"] == 2
    assert "2 of the 3 documents were also in training" in said and "On the others, micro_f1 is 0.000" in said
    assert load_file(model / "seen.safetensors")["fingerprints"].shape == (len(set(TEXTS)),)


def test_a_model_works_without_its_fingerprints(model, tmp_path):
    load(model).save(tmp_path / "m")
    (tmp_path / "m/seen.safetensors").unlink()
    assert load(tmp_path / "m").evaluate(TEXTS, LABELS)["also_in_training"] is None


def test_the_kaggle_sample_needs_no_column_flags(cli, tmp_path):
    assert cli("train", toys.shared("data/toxic/kaggle-sample.csv"), "-o", tmp_path / "m", "--model", "linear")[0] == 0
    assert len(load(tmp_path / "m").classes_) == 6


@pytest.mark.parametrize(("letters", "cues"), [("合同条款双方应当遵守本协议", "租赁 税务"), ("กขคงจฉชซญดตถ", "ฬฮ ฌฐ")])
@pytest.mark.parametrize("name", ["linear", "bertg"])
def test_long_text_without_spaces(make, letters, cues, name):
    def written(seed, size):
        rng = random.Random(seed)
        return ["".join(rng.choices(letters, k=size)) + cues.split()[n % 2] * 9 + "😀" for n in range(40)], [0, 1] * 20

    clf = make(name).fit(*written(0, 100))
    assert clf.score(*written(1, 100)) == 1
    if name == "linear":
        assert clf.fit(*written(2, 20_000)).score(*written(3, 20_000)) == 1
