"""The review queue, and its promise."""

import csv
import json
import random

import numpy as np
import pytest

from wholedoc import InputError, load
from wholedoc.metrics.review import NEVER, RISK, fewest_to_show, own_threshold, shared_threshold
from wholedoc.text.familiarity import Familiarity

import papers
import toys

CONTRACTS = toys.FOLDER.parent / "examples/contracts"
RECIPE = (
    "Heat the oven to 200 degrees. Peel and slice the apples, toss them with sugar and cinnamon, and lay them in the "
    "pastry. Brush it with beaten egg, and bake for forty minutes or until it is golden. Serve warm, with cream."
)


def noisy(size, seed):
    """A tenth of the texts have no cue, and any label. `nda` is given to a text about secrets only half the time."""
    rng = random.Random(seed)
    texts, labels = toys.single_label(size, seed=seed)
    labels = [rng.choice(["nda", "nda", "tax", "lease"]) if label == "nda" else label for label in labels]
    return [toys.filler(rng, 4) if rng.random() < 0.1 else text for text in texts], labels


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    make("linear", target_precision=0.95).fit(*noisy(900, 0)).save(folder := tmp_path_factory.mktemp("queue") / "model")
    return folder


@pytest.mark.parametrize(("size", "most_missed"), [(1000, 0.1), (3000, 0.05)])
def test_the_bound_holds_and_is_not_idle(size, most_missed):
    """Sureness is uniform from 0.5 to 1 and calibrated, so the precision above a threshold t is (1 + t) / 2."""
    rng = np.random.default_rng(0)
    draws = rng.uniform(0.5, 1, (1000, size))
    thresholds = np.array([shared_threshold(sure, rng.random(size) < sure, 0.85) for sure in draws])
    assert np.mean(thresholds < 0.7) <= RISK
    assert np.median(thresholds) < 0.7 + most_missed


def test_too_few_decisions_show_nothing_even_if_all_are_right():
    assert fewest_to_show(0.95) == 59
    assert shared_threshold(np.full(58, 0.9), np.ones(58, bool), 0.95) == NEVER
    assert shared_threshold(np.full(59, 0.9), np.ones(59, bool), 0.95) == 0.9


def test_equally_sure_decisions_go_together():
    assert shared_threshold(np.full(400, 0.9), np.arange(400) < 300, 0.95) == NEVER


def test_a_labels_threshold_rises_until_it_reaches_the_target():
    sureness, right = np.repeat([0.99, 0.9, 0.8], [12, 4, 4]), np.repeat([True, False, True], [12, 4, 4])
    assert [own_threshold(sureness, right, target, 0.5) for target in (0.7, 0.9)] == [0.5, 0.99]
    assert own_threshold(sureness, right, 0.95, 0.5) == NEVER  # twelve are too few to tell


def test_the_target_is_reached_on_new_documents(model):
    clf = load(model)
    figures = clf.evaluate(*noisy(3000, 1))
    assert figures["accuracy"] < 0.85
    assert figures["automated_precision"] >= 0.95
    assert figures["automated"] == pytest.approx(clf.model_.review.automated, abs=0.06)
    assert figures["automated"] > 0.4


def test_it_names_the_labels_that_cannot_reach_it(model):
    assert 'These labels cannot reach it, and always do: "nda".' in (model / "README.md").read_text().replace("'", '"')
    records = load(model).predictions(["The secret secret.", "The levy levy.", ""]).records()
    assert [record["review"] for record in records] == [True, False, True]


def test_giving_no_label_is_a_decision_too(make):
    clf = make("linear", target_precision=0.9).fit(*toys.multi_label(500))
    records = [*clf.predictions(toys.multi_label(100, seed=1)[0]).records()]
    assert {bool(record["labels"]) for record in records if not record["review"]} == {True, False}


def test_a_recipe_sent_to_a_contract_model_is_for_review(cli, tmp_path):
    said = cli("train", CONTRACTS / "train.jsonl", "-o", tmp_path / "m", "--model", "linear", "--target-precision", 0.8)
    assert "are decided automatically" in said[2]
    contracts = [json.loads(line)["text"] for line in (CONTRACTS / "new.jsonl").read_text().splitlines()]
    predictions = load(tmp_path / "m").predictions([*contracts, RECIPE, "Der Mieter zahlt die Miete."])
    assert predictions.unfamiliar.tolist() == [False] * len(contracts) + [True, True]
    assert predictions.review[-2:].all()
    assert not predictions.review.all()


def test_an_unfamiliar_text_is_for_review_however_sure_the_model_is(model):
    (sure, strange) = load(model).predictions(["The levy levy.", f"The levy levy. {RECIPE}"]).records()
    assert strange["scores"]["tax"] >= min(load(model).model_.review.thresholds)
    assert (sure["review"], strange["review"], strange["unfamiliar"]) == (False, True, True)


def test_with_too_little_data_everything_is_for_review(cli, tmp_path):
    data = toys.write_jsonl(tmp_path / "data.jsonl", *toys.single_label(30))
    said = cli("train", data, "-o", tmp_path / "model", "--model", "linear", "--target-precision", 0.95)[2]
    assert "Every document goes to review" in said
    assert cli("predict", tmp_path / "model", data, "-o", tmp_path / "out.csv")[0] == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as table:
        assert {row["review"].lower() for row in csv.DictReader(table)} == {"true"}
    assert json.loads(cli("evaluate", tmp_path / "model", data, "--json")[1])["automated_precision"] is None


@pytest.mark.parametrize(("task", "data"), [("segments", toys.clauses), ("pair", toys.pairs), ("choice", toys.choices)])
def test_the_other_tasks_have_a_queue(make, task, data):
    predictions = make(task=task, epochs=0, target_precision=0.5).fit(*data(60)).predictions(data(5, seed=1)[0])
    assert predictions.review.shape == (len(predictions),)
    assert not predictions.unfamiliar.any()


@pytest.mark.parametrize("target", [0, 1, 95, "high"])
def test_a_target_is_a_fraction(make, target):
    with pytest.raises(InputError, match="between 0 and 1"):
        make("linear", target_precision=target).fit(*toys.single_label())


def test_rows_of_junk_do_not_make_everything_familiar():
    texts, junk = toys.single_label(200)[0], [f"Scan{letter * 5}" for letter in "abcdefg"]
    familiarity = Familiarity.fit(texts[:150], texts[150:] + junk)
    strange = familiarity.finds_strange(["Whisk the eggs, and rent a mixer.", *texts[150:]])
    assert strange.tolist() == [True] + [False] * 50


def test_copies_are_one_trial(make):
    texts, labels = toys.single_label(12)
    queue = make("linear", target_precision=0.95).fit(texts * 10, labels * 10).model_.review
    assert (queue.held_out, queue.automated) == (12, 0)


def test_a_file_that_was_read_in_part_is_for_review(model, tmp_path):
    files = {"whole.pdf": papers.pdf("The levy levy."), "scanned.pdf": papers.pdf("The levy levy.", None)}
    papers.write_all(tmp_path, files)
    assert load(model).predictions([tmp_path / name for name in files]).review.tolist() == [False, True]
