import math
import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse

from wholedoc.text import word_graph
from wholedoc.text.ngrams import terms
from wholedoc.text.word_graph import PRUNED_TO, WINDOW, Sequences, WordNodes, pmi_edges, pruned


def test_nodes_are_the_words_that_some_but_not_all_texts_share():
    nodes, sequences = WordNodes.fit(["the rent rent due", "the rent levy", "the levy once", "the"])
    assert nodes.words == ["levy", "rent"]
    expected = np.log(2) * np.array([[0, 1 + np.log(2)], [1, 1], [1, 0], [0, 0]])
    assert nodes.edges(sequences).toarray() == pytest.approx(expected)
    assert nodes.edges(nodes.sequences(["RENT, unheard of; rent", "?"])).toarray() == pytest.approx(expected[[0, 3]])


def test_pmi_equals_a_count_of_every_window(monkeypatch):
    monkeypatch.setattr(word_graph, "_WINDOWS_AT_ONCE", 7)
    rng, size = random.Random(0), 40
    texts = [rng.choices(range(size), k=length) for length in (0, 1, 5, WINDOW - 1, 0, WINDOW, WINDOW + 1, 90, 3)]
    windows = [set(text[at : at + WINDOW]) for text in texts if text for at in range(max(len(text) - WINDOW, 0) + 1)]
    alone, expected = Counter(word for window in windows for word in window), np.zeros((size, size))
    for (one, other), both in Counter(pair for window in windows for pair in permutations(window, 2)).items():
        expected[one, other] = max(math.log(both * len(windows) / alone[one] / alone[other]), 0)
    assert expected.any()
    assert pmi_edges(Sequences.of(texts), size).toarray() == pytest.approx(expected, abs=1e-5)


def test_pruning_keeps_each_documents_strongest_edges():
    weights = np.random.default_rng(0).random((3, 40), dtype=np.float32)
    weights[1, 3:], weights[2] = 0, 0
    expected = (weights >= np.sort(weights)[:, -PRUNED_TO, None]) & (weights > 0)
    assert np.array_equal(pruned(sparse.csr_array(weights)).toarray(), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("合同终止", ["合同", "同终", "终止", "止"]),
        ("ค่าเช่า", ["ค่า", "าเ", "เช่", "ช่า", "า"]),
        ("C++ 租金🎉ok", ["c++", "租金", "金", "🎉", "ok"]),
    ],
)
def test_scripts_without_spaces_give_pairs_of_characters(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize("letters", ["甲乙丙丁戊己庚辛", "กขคงจฉชซ"])
def test_a_long_unspaced_text_is_linked_by_its_phrases(letters):
    rng = random.Random(0)
    body, phrase = "".join(rng.choices(letters[:6], k=20_000)), letters[6:]
    nodes, sequences = WordNodes.fit([body + phrase + body, body + phrase + body[:9], body])
    assert (nodes.edges(sequences).toarray()[:, nodes.words.index(phrase)] > 0).tolist() == [True, True, False]
