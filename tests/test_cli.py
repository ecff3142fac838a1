import csv
import json
import os
import subprocess
import sys

import pytest

from wholedoc import load
from wholedoc.workflows.train import train

import toys


@pytest.fixture
def data(tmp_path):
    return toys.write_jsonl(tmp_path / "data.jsonl", *toys.single_label())


@pytest.fixture
def model(cli, data, tmp_path):
    assert cli("train", data, "-o", tmp_path / "model", "--model", "linear")[:2] == (0, "")
    return tmp_path / "model"


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_predicts_to_a_pipe_and_to_a_file(cli, model, data, tmp_path):
    piped = [json.loads(line) for line in cli("predict", model, data)[1].splitlines()]
    assert [(row["id"], row["label"]) for row in piped[:2]] == [("d0", "tax"), ("d1", "lease")]
    assert list(piped[0]) == ["id", "label", "scores"]
    assert cli("predict", model, data, "-o", tmp_path / "out.csv")[:2] == (0, "")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == toys.single_label()[1]


def test_a_terminal_gets_a_table_in_which_text_stays_text(cli, model, tmp_path, monkeypatch):
    (tmp_path / "new.jsonl").write_text(json.dumps({"id": "[bold]x\x1b[2J", "text": "rent"}))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    table = cli("predict", model, tmp_path / "new.jsonl")[1]
    assert "[bold]x [2J" in table
    assert "lease" in table


def test_evaluates(cli, model, data):
    figures = json.loads(cli("evaluate", model, data, "--json")[1])
    assert (figures["documents"], figures["accuracy"], figures["macro_f1"]) == (90, 1, 1)
    assert figures["per_label"]["tax"] == {"precision": 1, "recall": 1, "f1": 1, "support": 30}
    assert "micro-F1" in cli("evaluate", model, data)[1]


def test_validates_on_a_given_file(cli, data, tmp_path):
    valid = toys.write_jsonl(tmp_path / "valid.jsonl", ["rent", "levy", "deed"], ["lease", "tax", "will"])
    _, _, said = cli("train", data, "-o", tmp_path / "m", "--model", "linear", "--valid", valid)
    assert "Training on 90 documents and validating on 2" in said
    assert "'will'" in said


def test_replaces_a_model_only_when_asked(cli, model, data):
    code, _, said = cli("train", data, "-o", model, "--model", "linear", "--seed", 1)
    assert (code, "--overwrite" in said, "Training" in said) == (2, True, False)
    assert cli("train", data, "-o", model, "--model", "linear", "--seed", 1, "--overwrite")[0] == 0
    assert json.loads((model / "model.json").read_text())["spec"]["seed"] == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train missing.csv -o new", "missing.csv"),
        ("train data.jsonl", "--output"),
        ("train data.jsonl -o new --model hut", "no model 'hut'"),
        ("train data.jsonl -o new --time 10", "with a unit"),
        ("train data.jsonl -o new --epochs -1", "--epochs"),
        ("train data.jsonl -o new --layout S|X", "not a layout"),
        ("train data.jsonl -o new --pooler biggest", "--pooler"),
        ("train data.jsonl -o new --text body", "body"),
        ("train data.jsonl -o new --model hat --encoder ./nothing/here", "neither a folder nor a Hub name"),
        ("train data.jsonl -o data.jsonl/new", "cannot be written"),
        ("predict . data.jsonl", "not a model folder"),
        ("predict model data.jsonl -o out.docx", ".csv"),
        ("predict model data.jsonl -o data.jsonl", "would be lost"),
    ],
)
def test_a_mistake_is_named_and_exits_with_2(cli, model, monkeypatch, command, cause):
    monkeypatch.chdir(model.parent)
    code, output, said = cli(*command.split())
    assert (code, output) == (2, "")
    assert cause in said.splitlines()[-1]
    assert not (model.parent / "new").exists()


def test_help_and_a_linear_prediction_import_nothing_heavy(model, data):
    def imported(*arguments):
        lines = python("-X", "importtime", "-m", "wholedoc", *arguments).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    assert imported("--help") & {"cyclopts", "numpy", "torch", "sklearn"} == {"cyclopts"}
    assert imported("predict", model, data) & {"numpy", "torch", "sklearn"} == {"numpy"}


def test_processes_with_different_hash_seeds_train_the_same_models(encoder):
    script = """if True:
        import sys, toys, wholedoc
        texts, labels = toys.multi_label(60)
        for model in "linear", "hat":
            clf = wholedoc.Classifier(model, encoder=sys.argv[1], epochs=1, device="cpu")
            print(clf.fit(texts, [set(row) for row in labels]).predict_proba(texts).tolist())
    """
    runs = [python("-c", script, encoder, PYTHONHASHSEED=seed, PYTHONPATH=str(toys.FOLDER)) for seed in "12"]
    assert runs[0].stdout == runs[1].stdout != ""


def test_a_model_reads_later_files_by_the_columns_it_was_trained_on(cli, tmp_path):
    rows = [f"{text},the deed,{label}" for text, label in zip(*toys.single_label(), strict=True)]
    (tmp_path / "both.csv").write_text("\n".join(["title,body,label", *rows]))
    (tmp_path / "part.csv").write_text("body,label\nthe deed,tax")
    cli("train", tmp_path / "both.csv", "-o", tmp_path / "m", "--model", "linear", "--text", "title", "--text", "body")
    assert json.loads(cli("evaluate", tmp_path / "m", tmp_path / "both.csv", "--json")[1])["accuracy"] == 1
    code, _, said = cli("predict", tmp_path / "m", tmp_path / "part.csv")
    assert (code, "no column 'title'" in said) == (2, True)


def test_a_model_whose_place_was_taken_while_it_trained_is_not_lost(cli, data, tmp_path, monkeypatch):
    def train_slowly(*arguments, **options):
        (tmp_path / "m").write_text("someone else's")
        return train(*arguments, **options)

    monkeypatch.setattr("wholedoc.workflows.train.train", train_slowly)
    code, _, said = cli("train", data, "-o", tmp_path / "m", "--model", "linear")
    assert (code, (tmp_path / "m").read_text()) == (2, "someone else's")
    assert load(said.split("is safe in ")[1].rstrip(".\n")).predict(["rent"]) == ["lease"]
