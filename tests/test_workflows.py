import logging
import random

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from wholedoc import Classifier

import toys


@pytest.fixture(autouse=True)
def hear_everything(caplog):
    caplog.set_level(logging.INFO, "wholedoc")


def test_a_label_that_training_lacked_is_missed_and_named(caplog):
    clf = Classifier("linear").fit(*toys.single_label(values=("tax", "lease")))
    texts, labels = toys.single_label(30, seed=1)
    figures = clf.evaluate(texts, labels)
    assert figures["accuracy"] == pytest.approx(2 / 3)
    assert figures["macro_f1"] == pytest.approx(metrics.f1_score(labels, clf.predict(texts), average="macro"))
    assert figures["per_label"]["nda"] == {"precision": 0, "recall": 0, "f1": 0, "support": 10}
    assert figures["unseen_labels"] == ["nda"]
    assert "'nda'" in caplog.text


def test_no_label_is_kept_apart_from_not_labelled(caplog):
    texts, labels = toys.multi_label()
    clf = Classifier("linear").fit(texts + ["The rent rent."] * 200, labels + [None] * 200)
    assert "200 training documents are not labelled" in caplog.text
    assert clf.predict(["The rent rent."]) == [["lease"]]

    noisy = labels[:120] + labels[:40]
    figures = clf.evaluate([*texts, "The rent."], [*noisy, None])
    binarise = MultiLabelBinarizer(classes=clf.classes_).fit_transform
    truth, predicted = binarise(noisy), binarise(clf.predict(texts))
    assert figures["documents"] == 160
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert figures["micro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="micro"))


@pytest.mark.parametrize(
    ("values", "spelt"), [((1, 2), ("1", "2.0")), ((True, False), ("TRUE", "false")), (("0.0", "1.0"), (0, 1))]
)
def test_a_spreadsheets_spelling_of_a_label_is_that_label(values, spelt):
    clf = Classifier("linear").fit(*toys.single_label(values=values))
    assert clf.score(*toys.single_label(values=spelt)) == 1


def test_a_constant_model_is_called_that_beside_the_majority_baseline(caplog):
    Classifier("linear").fit(["the same text"] * 200, ["common"] * 190 + ["rare"] * 10)
    assert "The model is constant" in caplog.text
    assert "is 0.950 on 200 held-out documents; the majority baseline gets 0.950" in caplog.text


@pytest.mark.parametrize(("rate", "warning"), [(1, "ended in a constant model"), (1000, "not finite")])
def test_far_too_high_a_rate_never_yields_a_broken_model(make, caplog, rate, warning):
    rng = random.Random(0)
    labels = ["tax"] * 190 + ["lease"] * 10
    texts = [toys.text_about([label], rng) for label in labels]
    clf = make(learning_rate=rate, epochs=2).fit(texts, labels)
    assert warning in caplog.text
    assert np.mean(clf.predict(texts[-10:]) == "lease") > 0.8
