import random

import numpy as np
import pytest
from scipy import sparse

from wholedoc import Classifier, InputError, load
from wholedoc.core.spec import Spec
from wholedoc.models.linear import shortlist
from wholedoc.models.linear.chain import Chain
from wholedoc.models.linear.solving import Solver
from wholedoc.models.linear.tree import Tree

import toys

TOPICS = {"oats": "farm", "rye": "farm", "tin": "mine", "zinc": "mine"}


def reports(size=200):
    rng = random.Random(0)
    labels = [rng.choice(list(TOPICS)) for _ in range(size)]
    return [f"{TOPICS[label]} {label} {TOPICS[label]} note{rng.randrange(50)}" for label in labels], labels


def test_a_chain_passes_on_only_the_labels_that_it_gives():
    chain = Chain(order=np.array([2, 0, 1]), links=np.array([[0, 5, 0], [0, 0, 0], [3, 0, 0]], dtype=float))
    assert chain.scores(np.array([[-1.0, -1, 1], [-1, -1, -1]])).tolist() == [[2, 4, 1], [-1, -1, -1]]


def test_a_chain_learns_that_one_label_brings_another():
    rng = random.Random(0)
    sets = [rng.choice([["grain"], ["grain", "oats"], ["grain", "oats"], ["tin"], []]) for _ in range(400)]
    clf = Classifier("chain").fit([f"note{rng.randrange(9)}" for _ in sets], sets)
    (_, oats, tin), *_ = links = clf.model_.model.head.links
    assert oats > 0.5 and tin < -0.5
    assert not links[:, 0].any()  # grain is the commonest, and comes first


def test_a_label_is_as_likely_as_the_weakest_step_on_its_path():
    tree = Tree.of({"a": "g", "b": "a", "g": "", "unused": "other"}, ["a", "b", "c"])
    assert tree.parents.tolist() == [3, 3, -1, 4, -1]  # a's own leaf and b, in group a, in group g
    assert tree.scores(np.array([[9, 2, 1, 9, -3], [9, 2, 1, 9, 9]])) == pytest.approx(
        np.array([[-3, -3, 1], [8.7, 2, 1]]), abs=0.05
    )


def test_a_learned_tree_groups_labels_that_share_words():
    tree = Classifier("label-tree").fit(*reports()).model_.spec.label_tree
    assert tree["oats"] == tree["rye"] != tree["tin"] == tree["zinc"]


def test_a_given_tree_is_followed_and_saved(tmp_path):
    (path := tmp_path / "tree.csv").write_text("label,parent\noats,x\ntin,x\nrye,y\nx,top\n")
    Classifier("label-tree", label_tree=path).fit(*reports()).save(tmp_path / "model")
    path.unlink()
    clf = load(tmp_path / "model")
    assert clf.label_tree == {"oats": "x", "tin": "x", "rye": "y", "x": "top", "zinc": ""}
    assert clf.score(*reports()) == 1


@pytest.mark.parametrize("guess", [None, "good", "misleading"])
def test_an_svm_on_the_documents_near_its_boundary_equals_one_on_all(guess, monkeypatch):
    rng = np.random.default_rng(0)
    dense = (rng.random((3000, 60)) < 0.1).astype(np.float32)
    positive = dense[:, :2].sum(axis=1) + 0.2 * rng.normal(size=3000) > 0.8
    solver = Solver(sparse.csr_array(dense), Spec())
    with monkeypatch.context() as patch:
        patch.setattr("wholedoc.models.linear.solving._first_sample", np.ones_like)
        weights, bias = solver(positive)
    expected = dense @ weights + bias
    weights, bias = solver(positive, guess={"good": expected, "misleading": 9.0 * positive - 4}.get(guess))
    assert np.abs(dense @ weights + bias - expected).mean() < 0.05 * expected.std()


@pytest.mark.parametrize("model", ["linear", "hybrid"])
def test_shortlists_decide_as_all_the_features_do_and_are_saved(make, model, monkeypatch, tmp_path):
    (texts, labels), (new, truth) = toys.multi_label(300), toys.multi_label(200, seed=1)
    plain = make(model).fit(texts, labels).predict(new)
    monkeypatch.setattr("wholedoc.models.linear.fitting.SHORTLISTED_ABOVE", 2)
    monkeypatch.setattr("wholedoc.models.linear.shortlist._FEWEST", 5)
    monkeypatch.setattr("wholedoc.models.linear.shortlist._FOR_EACH_EXAMPLE", 0)
    (clf := make(model).fit(texts, labels)).save(tmp_path / "model")
    assert clf.predict(new) == plain == truth
    assert load(tmp_path / "model", dtype="fp32").predict_proba(new) == pytest.approx(clf.predict_proba(new))
    assert (clf.model_.baseline or clf.model_).model.weights.nnz <= 5 * 3


def test_a_common_word_does_not_bring_every_document_to_every_label(make, monkeypatch):
    sizes = []
    monkeypatch.setattr("wholedoc.models.linear.fitting.SHORTLISTED_ABOVE", 2)
    monkeypatch.setattr(shortlist, "Solver", lambda own, spec: sizes.append(own.shape[0]) or Solver(own, spec))
    make("linear").fit([f"the topic{n % 250} of item{n}" for n in range(2500)], [n % 250 for n in range(2500)])
    assert 500 <= max(sizes) <= 1510


def test_with_very_many_labels_auto_leaves_out_what_would_not_scale(make, monkeypatch):
    for module in "workflows.ladder", "models.hybrid.fitting":
        monkeypatch.setattr(f"wholedoc.{module}.MOST_DENSE_LABELS", 2)
    monkeypatch.setattr("wholedoc.workflows.ladder._FEWEST_TO_TUNE", 1)
    texts, labels = toys.single_label(40)
    assert [step.settings["model"] for step in make("auto").fit(texts, labels).model_.plan.steps] == ["linear", "hat"]
    with pytest.raises(InputError, match="takes 2 at most"):
        make("hybrid").fit(texts, labels)
