"""Parts in combinations that no preset has."""

import gzip
import json
import re

import numpy as np
import pytest
from scipy import sparse

from wholedoc import Classifier, Document, InputError, load
from wholedoc.core.corpus import Corpus
from wholedoc.core.spec import choices
from wholedoc.models.neural.first_stage import _single_segments
from wholedoc.models.neural.label_graph import starting_adjacency
from wholedoc.text.segments import Segmenter

import toys


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("robert", {"training": "frozen", "pool_over": "posteriors"}),
        ("robert", {"training": "end-to-end", "loss": "asymmetric"}),
        ("robert", {"pooler": "average", "head": "magnet"}),
        ("tobert", {"segment_positions": "none", "pool_over": "posteriors"}),
        ("hat", {"head": "magnet", "loss": "class-balanced"}),
        ("hat", {"pooler": "attention", "training": "two-stage"}),
        ("cnn", {"word_vectors": "contextual", "pooler": "per-label", "head": "magnet", "epochs": 6}),
        ("bilstm", {"segmenter": "windows", "pooler": "transformer", "epochs": 10}),
        ("magnet", {"word_vectors": "embeddings", "head": "linear", "word_units": 16, "epochs": 10, "dtype": "bf16"}),
        ("linear", {"head": "chain", "solver": "logistic"}),
    ],
    ids=str,
)
def test_parts_combine_and_survive_saving(make, model, options, tmp_path):
    clf, (texts, labels) = make(model, **options).fit(*toys.multi_label(240)), toys.multi_label(seed=1)
    assert clf.score(texts, labels) >= 0.85
    clf.save(tmp_path / "model")
    loaded = load(tmp_path / "model", device="cpu", dtype=clf.dtype)
    assert np.array_equal(loaded.predict_proba(texts), clf.predict_proba(texts))


def test_a_vote_follows_most_windows_where_the_average_follows_the_surest(make):
    clf = make("robert", pooler="vote", training="frozen").fit(*toys.single_label())
    mixed = ["The levy levy levy levy.", "The rent rent.", "The rent rent."]
    assert clf.predict([mixed, mixed[:1]]).tolist() == ["lease", "tax"]


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ("linear", {"head": "magnet"}, "dense vectors"),
        ("chain", {"pooler": "lstm"}, "no segments"),
        ("hat", {"head": "label-tree"}, "linear models on TF-IDF"),
        ("hat", {"stride": 5}, "only --segmenter windows"),
        ("hat", {"word_vectors": "glove.txt"}, "only a --word-layer"),
        ("hat", {"pooler": "vote"}, "no gradient passes"),
        ("hat", {"pool_over": "posteriors"}, "a classifier of segments"),
        ("hat", {"loss": "asymmetric"}, "needs multi-label"),
        ("robert", {"pooler": "vote", "pool_over": "posteriors"}, "makes posteriors"),
        ("cnn", {"training": "frozen"}, "starts untrained"),
        ("cnn", {"epochs": 0}, "starts untrained"),
        ("cnn", {"word_vectors": "absent.txt"}, "there is no file"),
        ("bert", {"max_tokens": 2000}, "the one window"),
        ("auto", {"adjacency": "xavier"}, "only --head magnet"),
    ],
    ids=str,
)
def test_parts_that_do_not_fit_are_refused_before_training(make, model, options, reason, monkeypatch):
    monkeypatch.delattr("wholedoc.models.linear.fit")
    monkeypatch.delattr("wholedoc.models.neural.fit")
    with pytest.raises(InputError, match=reason):
        make(model, **options).fit(*toys.single_label())


@pytest.mark.parametrize("model", ["magnet", "chain"])
def test_too_many_labels_to_pair_up_are_refused(make, model):
    with pytest.raises(InputError, match="5,000 at most"):
        make(model).fit(["rent", "levy"], [list(range(5001)), [0]])


@pytest.mark.parametrize(("most", "each"), [(10, 1), (200, 5)])
def test_the_first_stage_samples_every_document_and_not_only_openings(most, each):
    corpus = Corpus.of([["rent"] * 9] * 40, list(range(40)))
    sample = _single_segments(corpus, Segmenter(toys.tokenizer()), most, np.random.default_rng(0))
    assert len(sample) == 40 * each
    assert (sample.first(40).targets.sum(axis=0) == 1).all()
    assert len({segment.spans[0, 0] for segment in sample.first(40).inputs}) >= 5


def test_bert_reads_one_window_and_reports_the_rest(make, caplog):
    clf = make("bert", epochs=0).fit(*toys.single_label())
    opening = "the " * (toys.POSITIONS - 2)
    predictions = clf.predictions([opening + "rent rent", Document(opening + "levy", boundaries=(8,)), "rent"])
    assert predictions.unread.tolist() == [9, 4, 0]
    assert predictions.probabilities[0] == pytest.approx(predictions.probabilities[1], abs=1e-6)
    assert re.search(r"first 30 tokens: of 3 documents, 2 were cut short, and 5% of the text is unread", caplog.text)


def test_word_vectors_from_a_file_need_no_encoder_and_travel_with_the_model(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "glove.txt.gz"
    lines = (" ".join([word, *map(str, rng.normal(size=12))]) + "\n" for word in toys.VOCABULARY[4:])
    path.write_bytes(gzip.compress("".join(lines).encode()))
    clf = Classifier("cnn", word_vectors=path, head="magnet", encoder="/nowhere", epochs=6).fit(*toys.single_label())
    clf.save(tmp_path / "model")
    path.unlink()
    assert load(tmp_path / "model").predict(["The RENT, rent!", "An unknown levy levy"]).tolist() == ["lease", "tax"]
    assert json.loads((tmp_path / "model/model.json").read_text())["spec"]["encoder"] is None


def test_the_adjacency_starts_from_how_often_labels_occur_together():
    targets = sparse.csr_array(np.array([[1, 1, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0]], dtype=bool))
    assert starting_adjacency("cooccurrence", targets).tolist() == [[1, 0.25, 0], [1, 1, 0], [0, 0, 1]]
    assert starting_adjacency("binary", targets).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("adjacency", choices("adjacency"))
def test_every_adjacency_learns(make, adjacency):
    clf = make("cnn", head="magnet", adjacency=adjacency, epochs=5).fit(*toys.multi_label())
    assert clf.score(*toys.multi_label(seed=1)) >= 0.9


def test_labels_start_from_descriptions_and_the_graph_comes_back(make, tmp_path):
    descriptions = {"tax": "the rent", "LEASE": "the rent", "nda": "secret"}
    make("cnn", head="magnet", descriptions=descriptions, epochs=2).fit(*toys.multi_label()).save(tmp_path / "model")
    clf = load(tmp_path / "model")
    graph = clf.label_graph_
    assert graph.names == ["lease", "nda", "tax"]
    assert np.corrcoef(graph.before)[0, 2] > 0.8 > 0 > np.corrcoef(graph.before)[0, 1]
    assert not np.allclose(graph.adjacency.diagonal(), 1)
    assert np.array_equal(graph.after, clf.model_.model.network.head.weight.detach())
    assert not hasattr(make("linear").fit(*toys.multi_label()), "label_graph_")
