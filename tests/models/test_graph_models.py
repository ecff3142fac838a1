import json
import random
import tracemalloc

import numpy as np
import pytest
import torch
from scipy import sparse

from wholedoc import InputError, load
from wholedoc.core.spec import Spec
from wholedoc.models.graph import neighbours
from wholedoc.models.graph.learning import Learner
from wholedoc.models.graph.linking import Linker
from wholedoc.models.graph.recipes import guesses
from wholedoc.models.ridge import Inputs, Mix, Ridge
from wholedoc.nn.graph import unit

import toys


@pytest.fixture
def graphs(monkeypatch):
    """The texts in each graph that is built."""
    built, build = [], Learner.__init__

    def recording(self, spec, nodes, **others):
        built.append(nodes.texts)
        build(self, spec, nodes, **others)

    monkeypatch.setattr(Learner, "__init__", recording)
    return built


@pytest.mark.parametrize(
    "parts",
    [
        {"graph": "typed-gcn", "edges": "words,pmi,neighbours", "fusion": "attention", "head": "mlp"},
        {"edges": "words,pmi", "fusion": "none"},
        {"graph": "gcn", "edges": "neighbours"},
        {"training": "end-to-end", "layout": "interleaved"},
        {"training": "two-stage", "segmenter": "windows", "head": "linear"},
        {"training": "end-to-end", "word_layer": "cnn", "epochs": 8},
    ],
    ids=str,
)
def test_parts_combine_and_are_saved(make, parts, tmp_path):
    clf = make("bertg", **parts).fit(*toys.single_label(), valid=toys.single_label(30, seed=2))
    texts, labels = toys.single_label(seed=1)
    assert clf.score(texts, labels) >= 0.9
    clf.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model", device="cpu").predict_proba(texts), clf.predict_proba(texts))


@pytest.mark.parametrize(
    ("model", "parts", "reason"),
    [
        ("hat", {"graph": "gcn"}, "only gcn and bertg"),
        ("linear", {"head": "ridge"}, "vectors of gcn and bertg"),
        ("bertg", {"fusion": "attention"}, "--head mlp or linear"),
        ("bertg", {"pooler": "lstm"}, "mean and the opening"),
        ("gcn", {"edges": "pmi"}, "needs words or pruned"),
        ("gcn", {"edges": "words,pruned"}, "Choose one"),
        ("gcn", {"edges": "links"}, "must be some of"),
    ],
)
def test_parts_that_do_not_fit_are_refused(make, model, parts, reason):
    with pytest.raises(InputError, match=reason):
        make(model, **parts).fit(*toys.single_label(9))


def test_few_labels_are_cross_validated_outside_the_graph(make, graphs):
    (texts, labels), others = toys.single_label(15), toys.single_label(40, seed=1)[0]
    clf = make("bertg").fit([*texts, *others[:10]], [*labels, *[None] * 10], unlabelled=[*others, *texts, " "])
    *tried, final = graphs
    assert sorted(final) == sorted([*texts, *others])
    assert sorted(text for graph in tried for text in set(final) - set(graph)) == sorted(texts)
    assert clf.model_.summary.held_out == 15


def test_a_tuned_encoder_is_validated_only_on_labels_that_it_has_not_seen(make):
    assert make("bertg", training="end-to-end").fit(*toys.single_label(30)).model_.summary.held_out == 6


def test_validation_scores_are_those_of_new_documents(make, graphs):
    valid = toys.single_label(30, seed=1)
    clf = make("bertg").fit(*toys.single_label(30), valid=(valid[0], valid[1][:-6] + valid[1][:-7:-1]))
    assert not set(valid[0]) & {text for graph in graphs for text in graph}
    assert clf.model_.summary.score == clf.score(valid[0], valid[1][:-6] + valid[1][:-7:-1]) < 1


def test_unlabelled_text_teaches_words_that_no_labelled_text_has(make):
    """The encoder knows none of these words, and the labelled texts have only two of each topic's thirty."""
    rng, topics = random.Random(0), ["alpha", "beta", "gamma"]

    def about(topic, numbers):
        return " ".join(f"{topic}{n}" for n in rng.choices(numbers, k=8))

    labelled = [about(topic, range(2)) for topic in topics * 5], topics * 5
    others, new = ([about(topic, numbers) for topic in topics * 60] for numbers in (range(30), range(2, 30)))
    assert make("bertg").fit(*labelled).score(new, topics * 60) < 0.5
    assert make("bertg").fit(*labelled, unlabelled=others).score(new, topics * 60) > 0.9


@pytest.mark.parametrize("model", ["gcn", "bertg"])
def test_scores_new_documents_once_its_training_files_are_gone(cli, encoder, model, tmp_path, graphs):
    texts, labels = toys.single_label(40)
    data = toys.write_jsonl(tmp_path / "train.jsonl", texts, [*labels[:30], *[""] * 10])
    (more := tmp_path / "more.csv").write_text("\n".join(["text", *toys.single_label(20, seed=1)[0]]))
    options = "--model", model, "--encoder", encoder, "--device", "cpu", "--dtype", "fp32"
    code, _, said = cli("train", data, "-o", tmp_path / "model", "--unlabelled", more, *options)
    assert (code, len(graphs[-1]), "left out" in said) == (0, 60, False)
    data.unlink()
    more.unlink()
    clf, new = load(tmp_path / "model", device="cpu"), ["The rent rent. The party shall agree.", "Zyx wvu 租金 🎉"]
    assert clf.predict(new)[0] == "lease"
    assert np.vstack([clf.predict_proba([text]) for text in new]) == pytest.approx(clf.predict_proba(new), abs=1e-5)


def test_compare_keeps_the_scored_documents_out_of_the_graph(cli, encoder, tmp_path, graphs):
    (texts, labels), scored = toys.single_label(30), toys.single_label(12, seed=1)
    files = {"train": (texts, labels), "test": scored, "more": ([*scored[0], "The levy."], [None] * 13)}
    train, test, more = (toys.write_jsonl(tmp_path / f"{name}.jsonl", *rows) for name, rows in files.items())
    models = "--model", "linear", "--model", "bertg", "--encoder", encoder
    printed = cli("compare", train, "--test", test, "--unlabelled", more, "--json", *models)[1]
    assert len(json.loads(printed)["rows"]) == 3
    assert sorted(graphs[-1]) == sorted([*texts, "The levy."])


def test_other_models_say_that_they_leave_unlabelled_text_out(make, caplog):
    make("linear").fit(*toys.single_label(12), unlabelled=["The levy."])
    assert "1 unlabelled documents are left out" in caplog.text


def test_ridge_equals_the_exact_kernel_solution(monkeypatch):
    monkeypatch.setattr("wholedoc.models.ridge._TOLERANCE", 1e-5)
    torch.manual_seed(0)
    rng, mix = np.random.default_rng(0), Mix(graph=0.4, vectors=2)
    words = sparse.random_array((50, 20), density=0.3, format="csr", dtype=np.float32, random_state=rng)
    inputs = Inputs(words, unit(torch.randn(50, 6)), torch.randn(50, 3))
    truth, importance = rng.random((40, 3)) < 0.3, rng.uniform(0.3, 1, 40)
    fitted = Ridge.fit(None, inputs.select(np.arange(40)), truth, importance[:, None], mix)

    fused = inputs.fused(mix.graph, torch.arange(50)).double()
    near = 2 * torch.exp(-(torch.cdist(fused, fused[:40]) ** 2)).numpy()
    near += (words @ words[:40].T).toarray()
    kernel, targets = near - near.mean(1, keepdims=True) - near[:40].mean(0) + near[:40].mean(), 6 * truth - 3
    mean = np.average(targets, axis=0, weights=importance)
    expected = kernel @ np.linalg.solve(kernel[:40] + np.diag(0.15 / importance), targets - mean) + mean
    assert fitted.scores_of(inputs).numpy() == pytest.approx(expected, abs=0.05)


def test_guesses_move_halfway_to_the_labelled_shares():
    scores = np.random.default_rng(0).normal(size=(4000, 2)) * 3 + [4, 0]
    assert scores.argmax(1).mean() == pytest.approx(0.17, abs=0.02)
    assert guesses(scores, np.array([0.5, 0.5]), False)[:, 1].mean() == pytest.approx(0.32, abs=0.02)
    assert guesses(scores, np.array([0.5, 0.1]), True).mean(0).tolist() == [0.5, 0.1]


def test_approximate_neighbours_are_nearly_the_exact_ones(monkeypatch):
    torch.manual_seed(0)
    vectors, no_words = unit(torch.randn(600, 12)), sparse.csr_array((600, 0), dtype=np.float32)
    exact = neighbours.Neighbours.fit(no_words, vectors, seed=0)[1]
    monkeypatch.setattr(neighbours, "MOST_FOR_EXACT_SEARCH", 10)
    approximate = neighbours.Neighbours.fit(no_words, vectors, seed=0)[1]
    assert not exact.diagonal().any()
    assert abs(exact - approximate).sum() < 0.05 * exact.sum()


def test_the_stored_keys_do_not_give_back_a_documents_words():
    words = sparse.random_array((80, 500), density=0.05, format="csr", dtype=np.float32, random_state=0)
    found = neighbours.Neighbours.fit(words, torch.zeros(80, 0), seed=0)[0]
    guessed = (found.keys @ found.topics.T).topk(25).indices.numpy()
    assert (np.take_along_axis(words.toarray(), guessed, axis=1) > 0).mean() < 0.5


def test_memory_grows_about_linearly(monkeypatch):
    """Of numpy's and scipy's arrays. `benchmarks/large_graph.py` measures the whole process."""
    monkeypatch.setattr(neighbours, "MOST_FOR_EXACT_SEARCH", 1000)
    monkeypatch.setattr(neighbours, "_TOPICS", 4)
    rng, peaks = np.random.default_rng(0), []
    for size in 100, 5000, 50_000:  # the first only imports
        texts = [" ".join(map(str, numbers)) for numbers in rng.integers(300, size=(size, 8)).tolist()]
        tracemalloc.start()
        Linker.fit(Spec(edges="words,pmi,neighbours"), texts, unit(torch.randn(size, 2)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 12 * peaks[1]
