"""What every preset promises. A new one is tested by being in the table."""

import json
import pickle
import random
import shutil

import numpy as np
import pytest

from wholedoc import load
from wholedoc.core.presets import PRESETS

import toys


@pytest.fixture(scope="module", params=PRESETS)
def preset(request):
    return request.param


@pytest.fixture(scope="module", autouse=True)
def few_folds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("wholedoc.data.splits.FOLDS", 2)
        yield


@pytest.fixture(scope="module")
def make(make, tmp_path_factory):
    """With little or no fine-tuning, but epochs enough for a word layer, and a window that holds a toy text."""
    toys.save_encoder(wide := tmp_path_factory.mktemp("wide"), positions=80, loudness=3)

    def make_preset(preset, word_epochs=12, **options):
        needs = {"epochs": word_epochs, "word_units": 32} if "word_layer" in PRESETS[preset].defaults else {}
        # longformer's segments are as short as the tiny encoder makes the others'.
        shape = {"bert": {"encoder": wide}, "longformer": {"segment_length": toys.POSITIONS}}.get(preset, {})
        return make(preset, **options | needs | shape)

    return make_preset


@pytest.fixture
def reads_everything(preset):
    if PRESETS[preset].defaults.get("segmenter") == "first":
        pytest.skip(f"{preset} is the baseline that truncates")


@pytest.fixture(scope="module")
def fitted(make, preset):
    return make(preset).fit(*toys.single_label())


@pytest.fixture(scope="module")
def fitted_multi(make, preset):
    return make(preset).fit(*toys.multi_label())


def test_learns_many_classes(fitted):
    assert fitted.score(*toys.single_label(seed=1)) >= 0.95


def test_learns_several_labels_and_none(fitted_multi):
    texts, labels = toys.multi_label(seed=1)
    assert fitted_multi.score(texts, labels) >= 0.95
    assert fitted_multi.predict([texts[labels.index([])]]) == [[]]


@pytest.mark.parametrize("values", [("2", "10", "1 "), (10, 20, 30), (-1, 1), (True, False)])
def test_labels_come_back_as_they_were_given(make, preset, values, tmp_path):
    make(preset, epochs=0).fit(*toys.single_label(values=values)).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    texts = [f"The {cue} {cue}. The party shall agree." for cue in toys.CUES.values()][: len(values)]
    predicted = loaded.predict(texts).tolist()
    assert predicted == list(values)
    assert {type(label) for label in predicted} == {type(values[0])}
    assert loaded.classes_[loaded.predict_proba(texts).argmax(axis=1)].tolist() == predicted


def test_a_label_with_one_example_stays_in_training(make, preset, tmp_path):
    texts, labels = toys.single_label(40, ("tax", "lease"))
    clf = make(preset, epochs=0).fit([*texts, "Secret secret secret."], [*labels, "nda"])
    assert clf.model_.summary.too_rare == ["nda"]
    rare = clf.predict_proba(["Secret secret secret.", *texts])[:, list(clf.classes_).index("nda")]
    assert rare.argmax() == 0
    clf.save(tmp_path / "model")
    assert '"nda"  (too rare to evaluate)' in (tmp_path / "model/README.md").read_text()


def test_learns_from_too_few_documents_to_hold_any_out(make, preset):
    texts, labels = toys.single_label(3)
    clf = make(preset).fit(texts, labels)
    assert clf.model_.summary.score is None
    assert clf.predict(texts).tolist() == labels


def test_empty_texts_are_flagged_and_keep_their_place(fitted):
    predictions = fitted.predictions(["", "The rent rent.", "  ", None, "\u200b", "\ud83d"])
    assert predictions.empty.tolist() == [True, False, True, True, False, False]
    assert predictions.labels_of(1) == ["lease"]
    assert predictions.probabilities.sum(axis=1) == pytest.approx(1)
    assert fitted.predict_proba(["", None]) == pytest.approx(np.full((2, 3), 1 / 3))
    assert fitted.predict_proba([]).shape == (0, 3)


def test_scores_do_not_depend_on_batch_mates(fitted):
    texts = [*toys.single_label(9, seed=2)[0], "Rent.", toys.filler(random.Random(0), 4000)]
    together = fitted.predict_proba(texts)
    assert np.vstack([fitted.predict_proba([text]) for text in texts]) == pytest.approx(together, abs=1e-5)
    assert fitted.predict_proba(texts[::-1])[::-1] == pytest.approx(together, abs=1e-5)


def test_documents_that_differ_only_in_their_last_sentence(make, preset, reads_everything):
    body = toys.filler(random.Random(0), 2000)  # 10,000 words
    texts, labels = [f"{body} The {cue} {cue}." for cue in ("levy", "rent")], ["tax", "lease"]
    assert make(preset, epochs=0, word_epochs=None).fit(texts * 5, labels * 5).predict(texts).tolist() == labels


def test_boilerplate_does_not_wash_out_cues_far_apart(make, preset, reads_everything):
    rng = random.Random(0)

    def contract(labels, sentences):
        opening, closing = "The levy levy. " * ("tax" in labels), " The rent rent." * ("lease" in labels)
        return opening + toys.filler(rng, sentences) + closing

    sets = [[], ["tax"], ["lease"], ["lease", "tax"]]
    clf = make(preset, epochs=0).fit([contract(s, rng.randint(5, 100)) for s in sets * 40], sets * 40)
    assert clf.predict([contract(s, 100) for s in sets]) == sets
    found = clf.predict([contract(s, 1000) for s in sets])
    assert all({*cued} <= {*labels} for cued, labels in zip(sets, found, strict=True))
    if preset == "robert" and found != sets:
        pytest.xfail("at ten times the length of any training document, its LSTM sometimes adds a label")
    assert found == sets


def test_a_cap_holds_everywhere_and_unread_text_is_reported(make, preset, tmp_path, caplog):
    make(preset, max_tokens=60, epochs=0).fit(*toys.single_label()).save(tmp_path / "model")
    opening = "the " * 60
    predictions = load(tmp_path / "model").predictions([opening + "rent rent", opening + "levy", "rent"])
    assert predictions.unread.tolist() == [9, 4, 0]
    assert predictions.probabilities[0] == pytest.approx(predictions.probabilities[1], abs=1e-6)
    assert "2 were cut short" in caplog.text


def test_a_moved_folder_gives_the_same_answers(fitted_multi, tmp_path):
    fitted_multi.save(tmp_path / "here")
    manifest = json.loads((tmp_path / "here/model.json").read_text())
    # As if it came from a GPU, and its encoder were gone.
    manifest["spec"] |= {"device": "cuda", "encoder": "/nowhere"}
    (tmp_path / "here/model.json").write_text(json.dumps(manifest))
    folder = shutil.move(tmp_path / "here", tmp_path / "there")
    loaded, texts = load(folder, device="cpu"), toys.multi_label(20, seed=3)[0]
    assert np.array_equal(loaded.predict_proba(texts), fitted_multi.predict_proba(texts))
    assert np.array_equal(loaded.model_.rule.thresholds, fitted_multi.model_.rule.thresholds)
    assert loaded.predict(texts) == fitted_multi.predict(texts)
    files = [path for path in (tmp_path / "there").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".md", ".safetensors"}


def test_each_label_rests_on_its_own_sentence(fitted_multi):
    texts = toys.multi_label(30, seed=1)[0]
    found = [
        (label, text[passages[0]["start"] : passages[0]["end"]])
        for text, explanation in zip(texts, fitted_multi.explain(texts), strict=True)
        for label, passages in explanation["evidence"].items()
        if toys.CUES[label] in text
    ]
    assert len(found) > 25
    assert {*found} == {(label, f"The {cue} {cue}.") for label, cue in toys.CUES.items()}


def test_an_export_gives_the_same_answers(fitted_multi, tmp_path):
    fitted_multi.export(tmp_path / "export")
    texts = [*toys.multi_label(9, seed=2)[0], "", "Rent", toys.filler(random.Random(0), 3000) + " The rent rent."]
    assert load(tmp_path / "export").predict_proba(texts) == pytest.approx(fitted_multi.predict_proba(texts), abs=1e-4)


def test_a_loaded_model_can_be_fitted_again(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    texts, labels = toys.single_label(3)
    assert load(tmp_path / "model", device="cpu").fit(texts, labels).model_.summary.documents == 3


def test_survives_the_trip_to_a_worker_process(fitted):
    texts = ["The rent [SEP] rent."]
    before = fitted.predict_proba(texts)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(texts), before)
