import random
import unicodedata

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from wholedoc.text import ngrams
from wholedoc.text.ngrams import NgramCounts, Tfidf, words

import toys


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++ and C#, a B2B", ["c++", "and", "c#", "a", "b2b"]),
        ("C++ and C#, a B2B é", ["c++", "and", "c#", "a", "b2b", "é"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("合同abc条款", ["合", "同", "abc", "条", "款"]),
        ("Straße 😀 ﬁn", ["strasse", "😀", "fin"]),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


def test_equals_scikit_learn_on_the_same_ngrams():
    train = toys.single_label(30)[0] * 2  # twice, so that no pair is too rare to keep
    new = [*(text[:60] for text in toys.single_label(10, seed=1)[0]), "unknown words", "the unknown party", ""]
    tfidf, features = Tfidf.fit(NgramCounts.of(train + new), slice(len(train)), most=10_000)
    reference = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(train).transform(train + new)
    assert features.shape == reference.shape
    assert np.allclose(tfidf(train + new).toarray(), features.toarray())
    assert np.allclose((features @ features.T).toarray(), (reference @ reference.T).toarray(), atol=1e-5)


def test_the_vocabulary_gives_away_neither_word_order_nor_held_out_text():
    tfidf, _ = Tfidf.fit(NgramCounts.of(["zebra meets ant", "ant meets bee", "held out"]), slice(2), most=100)
    assert tfidf.words == ["ant", "bee", "meets", "zebra"]
    assert len(tfidf.keys) == 4


def test_the_commonest_ngrams_are_kept():
    tfidf, features = Tfidf.fit(NgramCounts.of(["x b a", "b a", "b a y"]), slice(3), most=3)
    assert tfidf.words == ["a", "b"]
    assert np.allclose(tfidf(["b a"]).toarray(), features[[0]].toarray())


def test_splitting_first_finds_the_words_that_the_pattern_does():
    rng = random.Random(0)
    for alphabet in "ab1_ .,-\n\x1c", "ab1_ .+#", "ab1_ .+#'’é\u0301合😀\u00a0—":  # noqa: RUF001
        for text in ("".join(rng.choices(alphabet, k=30)) for _ in range(200)):
            assert words(text) == ngrams._WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def test_counts_do_not_depend_on_which_texts_are_counted_together(monkeypatch):
    texts = ["", "", "...", *toys.single_label(20)[0], "rent", ""]
    tfidf, together = Tfidf.fit(NgramCounts.of(texts), slice(None), most=1000)
    monkeypatch.setattr(ngrams, "_CHARACTERS_AT_ONCE", 3010)
    assert np.array_equal(Tfidf.fit(NgramCounts.of(texts), slice(None), most=1000)[1].toarray(), together.toarray())
    assert np.allclose(tfidf(texts).toarray(), together.toarray())
