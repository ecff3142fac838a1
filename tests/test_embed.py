import csv
import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from wholedoc import InputError

import toys


@pytest.fixture(scope="module")
def hat(make):
    return make(epochs=0).fit(*toys.single_label())


@pytest.mark.parametrize("model", ["hat", "longformer", "robert", "bert", "cnn", "bertg"])
def test_every_model_with_an_encoder_gives_unit_vectors_that_ignore_batch_mates(make, model):
    clf = make(model, epochs=int(model == "cnn")).fit(*toys.single_label(20))
    texts = ["The rent.", "", "The levy. " * 50, ["The deed.", "The secret."]]
    for segments in False, True:
        vectors = clf.embeddings(texts, segments).vectors
        alone = np.vstack([clf.embeddings([text], segments).vectors for text in texts])
        assert vectors == pytest.approx(alone, abs=1e-5)
        assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 0] + [1] * (len(vectors) - 2), abs=1e-5)
        assert clf.embeddings([], segments).vectors.shape == (0, vectors.shape[1])


def test_segments_cover_the_text_and_the_callers_own_get_one_vector_each(hat):
    texts = ["The levy and the deed. " * 20, ["The rent. " * 40, "The deed."]]
    found = hat.embeddings(texts, segments=True)
    assert found.ids == [0] * 4 + [1] * 2
    assert "".join(texts[0][start:end] for start, end in found.spans[:4]) == texts[0]
    assert found.spans[4:].tolist() == [[0, 401], [401, 410]]


def test_it_is_a_step_of_a_pipeline(make):
    pipeline = make_pipeline(make(epochs=0), LogisticRegression(alpha=1e-3)).fit(*toys.single_label())
    assert pipeline.score(*toys.single_label(seed=1)) >= 0.9


def test_tfidf_has_no_vectors(make):
    with pytest.raises(InputError, match="no encoder"):
        make("linear").fit(*toys.single_label()).transform(["The rent."])


@pytest.mark.parametrize("segments", [False, True])
def test_every_format_holds_the_same_vectors(cli, hat, segments, tmp_path):
    hat.save(tmp_path / "model")
    texts, labels = toys.single_label(6, seed=1)
    data, expected = toys.write_jsonl(tmp_path / "data.jsonl", texts, labels), hat.embeddings(texts, segments)
    for name in "out.npz", "out.npy", "out.jsonl", "out.csv", "out.npz.gz":
        flags = ["--segments"] * segments + ["--dtype", "fp32", "--device", "cpu"]
        assert cli("embed", tmp_path / "model", data, "-o", tmp_path / name, *flags)[0] == 0
    archive = np.load(tmp_path / "out.npz")
    records = [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())]
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    in_csv = np.array([row[header.index("vector_0") :] for row in rows], dtype=np.float32)
    for vectors in archive["vector"], np.load(tmp_path / "out.npy"), [r["vector"] for r in records], in_csv:
        assert np.array_equal(vectors, expected.vectors)
    assert archive["id"].tolist() == [r["id"] for r in records] == [f"d{n}" for n in expected.ids]
    assert ("end" in archive) == ("end" in records[0]) == ("end" in header) == segments
    assert "would be lost" in cli("embed", tmp_path / "model", data, "-o", data)[2]
