"""The commands that look at models side by side, or inside one."""

import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from wholedoc.core.presets import PRESETS
from wholedoc.metrics.bootstrap import interval
from wholedoc.workflows import compare

import toys


@pytest.fixture
def data(tmp_path):
    return toys.write_jsonl(tmp_path / "data.jsonl", *toys.multi_label())


def test_models_lists_every_preset_and_its_parts(cli):
    assert all(f" {name} " in cli("models")[1] for name in ["auto", *PRESETS, "--pooler"])
    listed = json.loads(cli("models", "--json")[1])
    assert (listed["models"]["robert"]["pooler"], listed["models"]["chain"]["head"]) == ("lstm", "chain")
    assert "attention" in listed["parts"]["--pooler"]


def test_compare_scores_every_model_on_documents_that_none_was_given(cli, data, encoder, monkeypatch):
    given, train = [], compare.train_prepared
    monkeypatch.setattr(
        compare, "train_prepared", lambda spec, *data: given.append((spec, data[0].ids)) or train(spec, *data)
    )
    models = "--model", "chain", "--model", "cnn --head magnet --epochs=5 --word_units 64"
    code, out, _ = cli("compare", data, *models, "--encoder", encoder, "--loss", "asymmetric", "--epochs", 1, "--json")
    table = json.loads(out)
    assert code == 0
    assert [(spec.head, spec.loss, spec.epochs) for spec, _ in given] == [
        ("chain", None, 1),
        ("magnet", "asymmetric", 5),
    ]
    assert given[1][0].word_units == 64
    assert given[0][1] == given[1][1] and len(given[0][1]) + table["documents"] == 160
    *trained, majority = table["rows"]
    assert majority["model"] == "majority baseline" and majority["megabytes"] is None
    assert majority["interval"][0] < majority["score"] < majority["interval"][1] < 0.8
    assert all(row["score"] > 0.8 and row["megabytes"] > 0 < row["documents_per_second"] for row in trained)


def test_compare_prints_a_table_and_counts_unseen_labels_as_missed(cli, tmp_path):
    train = toys.write_jsonl(tmp_path / "a.jsonl", *toys.single_label(values=("tax", "lease")))
    test = toys.write_jsonl(tmp_path / "b.jsonl", *toys.single_label(30))
    rows = [line.split() for line in cli("compare", train, "--model", "linear", "--test", test)[1].splitlines()]
    assert {row[0]: row[1 + (row[0] == "majority")] for row in rows[3:5]} == {"linear": "0.667", "majority": "0.333"}


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["nonesuch"], "There is no model"),
        (["linear"], "given twice"),
        (["hat --heat magnet"], "--heat"),
        (["hat --seed 1"], "the same for every model"),
        (["chain --pooler lstm"], "does not fit"),
        (["chain", "--loss", "asymmetric"], "does not fit"),
        (["cnn --word-vectors absent.txt"], "there is no file"),
    ],
)
def test_compare_refuses_a_bad_model_before_it_trains_any(cli, data, last, message, monkeypatch):
    monkeypatch.delattr(compare, "train_prepared")
    code, _, err = cli("compare", data, "--model", "linear", "--model", *last)
    assert code == 2 and message in err


def test_compare_keeps_the_other_rows_when_one_model_fails(cli, data, tmp_path):
    (tmp_path / "german.txt").write_text("der 1 2\nmiete 3 4\n")
    failing = f"cnn --word-vectors {tmp_path / 'german.txt'}"
    table = json.loads(cli("compare", data, "--model", "linear", "--model", failing, "--json")[1])
    assert table["rows"][0]["model"] == "linear" and "another language" in table["failed"][failing]


def test_the_interval_equals_a_plain_bootstrap(monkeypatch):
    monkeypatch.setattr("wholedoc.metrics.bootstrap.RESAMPLES", 50)
    truth, chosen = np.random.default_rng(1).random((2, 40, 3)) < 0.5
    rng = np.random.default_rng(0)
    scores = [f1_score(truth[rows], chosen[rows], average="macro") for rows in rng.integers(40, size=(50, 40))]
    assert interval(truth, chosen, True, "macro_f1") == pytest.approx(np.quantile(scores, [0.025, 0.975]))


def test_label_graph_writes_arrays_and_plots_whatever_the_labels_are_called(cli, make, tmp_path):
    names = ("$x^{ costs $", "b\nc", "d" * 500)
    clf = make("cnn", head="magnet").fit(*toys.single_label(30, names))
    clf.save(tmp_path / "model")
    command = "label-graph", tmp_path / "model", "-o", tmp_path / "graph"
    assert cli(*command)[0] == 0
    arrays = np.load(tmp_path / "graph/label_graph.npz")
    assert tuple(arrays["names"]) == names and np.array_equal(arrays["adjacency"], clf.label_graph_.adjacency)
    assert [path.read_bytes()[1:4] for path in (tmp_path / "graph").glob("*.png")] == [b"PNG"] * 2
    assert "--overwrite" in cli(*command)[2]
    make("linear").fit(*toys.single_label()).save(tmp_path / "model", overwrite=True)
    assert "has no label graph" in cli(*command)[2]
