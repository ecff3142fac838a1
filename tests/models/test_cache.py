import logging

import numpy as np
import pytest

from wholedoc import Document, InputError
from wholedoc.core.cache import Cache
from wholedoc.nn import HatEncoder

import toys

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def tokens_read(monkeypatch):
    """Gives how many tokens a transformer has read since it was last asked."""
    counts, states = [], HatEncoder._states
    monkeypatch.setattr(HatEncoder, "_states", lambda self, batch: counts.append(len(batch.ids)) or states(self, batch))
    return lambda: sum(counts.pop() for _ in range(len(counts)))


@pytest.mark.parametrize("training", ["frozen", "two-stage"])
def test_a_second_model_on_the_same_data_reads_nothing(make, training, tokens_read):
    make("robert", training=training).fit(*toys.single_label(30))
    assert tokens_read()
    make("tobert", training=training).fit(*toys.single_label(30))
    assert not tokens_read()


@pytest.mark.parametrize("model", ["robert", "hat", "magnet"])
def test_the_cache_does_not_change_the_model(make, model, monkeypatch):
    texts, labels = toys.single_label(30)
    cold, warm = (make(model).fit(texts, labels).predict_proba(texts) for _ in range(2))
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    assert np.array_equal(cold, warm)
    assert make(model).fit(texts, labels).predict_proba(texts) == pytest.approx(cold, abs=1e-3)


def test_other_text_settings_weights_or_labels_are_never_mistaken_for_cached_ones(make, tmp_path, caplog):
    caplog.set_level(logging.INFO, "wholedoc")
    toys.save_encoder(tmp_path / "other", spread=0.05)
    texts, labels = toys.single_label(6)
    make("robert").fit(texts, labels)
    make("robert").fit(texts, labels[1:] + labels[:1])
    assert "tuned on these documents before" not in caplog.text
    make("robert", training="frozen").fit(texts, labels)
    for options in {"stride": 3}, {"segment_length": 20}, {"dtype": "bf16"}, {"encoder": tmp_path / "other"}:
        caplog.clear()
        make("robert", training="frozen", **options).fit(texts, labels)
        assert caplog.text.count("are in the cache") == 1  # with nothing held out, the second reading is a repeat
    caplog.clear()
    make("robert", training="frozen").fit([Document(texts[0], boundaries=(4,)), "rent", *texts[2:]], labels)
    assert "4 of 6 documents are in the cache" in caplog.text


def test_contextual_states_are_computed_once_for_all_epochs(make, tokens_read, monkeypatch):
    make("magnet", epochs=3, head="linear").fit(*toys.single_label(30))
    once = tokens_read()
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    make("magnet", epochs=3, head="linear").fit(*toys.single_label(30))
    assert tokens_read() >= 3 * once


def test_prediction_neither_reads_nor_writes_the_cache(make, monkeypatch, tmp_path):
    models = [make(model).fit(*toys.single_label(9)) for model in ("robert", "magnet")]
    monkeypatch.delattr(Cache, "get")
    monkeypatch.delattr(Cache, "put")
    assert [len(clf.predict(["A new deed."])) for clf in models] == [1, 1]


def test_what_was_used_longest_ago_makes_room(monkeypatch, empty_cache):
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0.004")
    for number in range(100):
        Cache().put({f"{number}": bytes(100_000)})
        Cache().get(["0"])
    assert [content is not None for content in Cache().get(["0", "1", "99"])] == [True, False, True]
    assert sum(path.stat().st_size for path in empty_cache.rglob("*.val")) <= 4_000_000
    assert (empty_cache / "vectors").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("spoilt", ["vectors", "vectors/cache.db"])
def test_training_goes_on_when_the_cache_is_unusable(make, empty_cache, spoilt, caplog):
    (empty_cache / spoilt).parent.mkdir(parents=True)
    (empty_cache / spoilt).write_text("not what was expected" * 20)
    assert make("robert").fit(*toys.single_label(3)).predict_proba(["rent"]).shape == (1, 3)
    assert "cannot be used" in caplog.text


def test_a_size_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "lots")
    with pytest.raises(InputError, match="WHOLEDOC_CACHE_GB"):
        Cache()
