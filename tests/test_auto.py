import json
import logging
import pickle
import random
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from wholedoc import Classifier, InputError, load
from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import EncoderUnavailableError
from wholedoc.core.plan import Step
from wholedoc.core.presets import ENGLISH_ENCODERS, MULTILINGUAL_ENCODERS, fitted_to
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Spec
from wholedoc.data.splits import hold_out
from wholedoc.models import Fit
from wholedoc.models import linear as linear_family
from wholedoc.models.neural import assembly
from wholedoc.models.trained import saved_label_graph
from wholedoc.text.language import is_english
from wholedoc.workflows.ladder import Ladder
from wholedoc.workflows.selection import Candidate, Judge

import toys

SMALL, MEDIUM, LARGE = ENGLISH_ENCODERS


@pytest.fixture(autouse=True)
def hear_everything(caplog):
    caplog.set_level(logging.INFO, "wholedoc")


def noisy(size=120):
    """No candidate gets them all right, so that auto goes on climbing."""
    texts, labels = toys.single_label(size)
    return texts, [labels[n - 1] if n % 7 == 0 else label for n, label in enumerate(labels)]


def tried(clf):
    return [step.settings["model"] for step in clf.model_.plan.steps]


@pytest.fixture
def keeps_all(monkeypatch):
    monkeypatch.setattr(Judge, "best", lambda self, candidates: candidates)
    monkeypatch.setattr("wholedoc.workflows.ladder._FEWEST_TO_TUNE", 1)


def test_keeps_the_linear_model_and_stops_once_nothing_is_left_to_gain(make, caplog):
    clf = make("auto").fit(*toys.single_label())
    assert (clf.model_.spec.model, tried(clf)) == ("linear", ["linear"])
    assert "linear gets every held-out document right" in caplog.text


def test_keeps_an_encoder_where_it_is_better_and_says_so_in_a_table(make, caplog, tmp_path):
    # Bags of words have no punctuation.
    texts = [f"the deed {'. . .' * (n % 2)}" for n in range(60)]
    make("auto").fit(texts, [n % 2 for n in range(60)]).save(tmp_path / "model")
    trained = load(tmp_path / "model").model_
    assert trained.spec.model == "hybrid"
    rows = [(row.name.split(",")[0], row.score, row.kept) for row in trained.summary.standings]
    assert rows == [
        ("majority baseline", 0.5, False),
        ("linear", pytest.approx(0.5, abs=0.2), False),
        ("hybrid", 1, True),
        ("auto's choice", 1, False),
    ]
    table = "\n".join(trained.summary.table("micro_f1"))
    assert "1.000-1.000" in table and table in caplog.text and table in (tmp_path / "model/README.md").read_text()


def test_without_an_encoder_it_delivers_the_linear_model(monkeypatch, caplog):
    def unreachable(*arguments):
        raise RuntimeError("a proxy refused")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    assert Classifier().fit(*noisy()).model_.spec.model == "linear"
    assert caplog.text.count("could not be downloaded") == 1
    assert Classifier(max_tokens=20).fit(*noisy()).model_.spec.model == "linear"
    with pytest.raises(EncoderUnavailableError):
        Classifier(encoder="someone/something").fit(*toys.single_label())


@pytest.fixture
def hub(encoder, monkeypatch):
    """The names in this set download, as the tiny encoder."""
    names, real = {*ENGLISH_ENCODERS, *MULTILINGUAL_ENCODERS}, assembly.load_checkpoint

    def load_checkpoint(name):
        if name not in names:
            raise EncoderUnavailableError(f"{name} could not be downloaded.")
        return real(encoder)

    monkeypatch.setattr(assembly, "load_checkpoint", load_checkpoint)
    return names


def test_a_larger_encoder_that_cannot_be_had_gives_way_to_the_next(hub):
    hub.remove(LARGE)
    steps = Classifier(dtype="fp32").fit(*noisy()).model_.plan.steps
    assert [step.settings.get("encoder") for step in steps] == [None, SMALL, MEDIUM]


def test_text_that_is_not_english_gets_a_multilingual_encoder(hub):
    texts = [f"Der Mieter zahlt die Miete für die Wohnung Nummer {n} pünktlich." for n in range(40)]
    steps = Classifier(dtype="fp32").fit(texts, [n % 2 for n in range(40)]).model_.plan.steps
    assert [step.settings["encoder"] for step in steps[1:]] == [*MULTILINGUAL_ENCODERS]


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (["My card was declined", "Reset password", "Where is my order?"] * 20, True),
        (["THE TENANT SHALL PAY THE RENT ON THE FIRST DAY OF EACH MONTH."] * 20, True),
        (["Carte refusée", "Mot de passe oublié", "Où est ma commande ?"] * 20, False),
        (["合同今天结束。"] * 20, False),
        (["The tenant shall pay the rent. " * 12] * 6 + ["El inquilino pagará el alquiler. " * 12] * 4, False),
    ],
)
def test_the_language_is_told_from_short_and_mixed_texts(texts, english):
    assert is_english(texts) == english


def test_refuses_a_bad_network_setting_before_it_trains_anything(make, monkeypatch):
    monkeypatch.delattr("wholedoc.models.linear.fit")
    with pytest.raises(InputError, match="--segment-length"):
        make("auto", segment_length=9999).fit(*toys.single_label())


@pytest.mark.parametrize(
    "options", [{"word_layer": "cnn"}, {"solver": "logistic"}, {"pooler": "max"}, {"edges": "words"}, {"epochs": 0}]
)
def test_each_candidate_takes_the_settings_that_fit_it(make, keeps_all, options):
    members = make("auto", **options).fit(*noisy(40), unlabelled=toys.single_label(50, seed=1)[0]).model_.model.members
    assert [member.spec.model for member in members] == ["linear", "bertg", "hybrid", "hat"]
    assert any(options.items() <= vars(member.spec).items() for member in members)


@pytest.mark.parametrize("where", ["hybrid.fit", "encoding.untrained"])
def test_a_candidate_that_runs_out_of_memory_loses_no_other(make, monkeypatch, caplog, where):
    def too_large(*arguments):
        raise RuntimeError("not enough memory")

    monkeypatch.setattr(f"wholedoc.models.{where}", too_large)
    assert tried(make("auto").fit(*noisy())) == ["linear"]
    assert ". not enough memory" in caplog.text


def test_a_hybrid_that_falls_back_on_the_linear_model_is_not_listed(make, monkeypatch, empty_cache, caplog):
    monkeypatch.setattr("wholedoc.models.hybrid.fitting.Deadline", lambda seconds=None: Deadline(seconds and 0))
    assert tried(make("auto").fit(*noisy())) == ["linear"]
    assert "too little time" in caplog.text


def test_a_blend_shows_its_members_label_graph_and_keeps_to_safe_formats(make, keeps_all, tmp_path):
    clf = make("auto", head="magnet", dtype="auto").fit(*noisy())
    clf.save(tmp_path / "model")
    assert saved_label_graph(tmp_path / "model").names == clf.label_graph_.names == ["lease", "nda", "tax"]
    texts = toys.single_label(seed=1)[0]
    assert (
        load(tmp_path / "model").predict(texts).tolist()
        == load(tmp_path / "model", dtype="fp32").predict(texts).tolist()
    )


def test_few_labels_and_unlabelled_text_bring_the_graph(make, caplog):
    others = toys.single_label(60, seed=1)[0]
    assert tried(make("auto").fit(*noisy(20), unlabelled=others)) == ["linear", "bertg", "hybrid"]
    assert "bertg" not in tried(make("auto").fit(*noisy(), unlabelled=others[:3]))
    assert caplog.text.count("unlabelled documents are left out") == 1


def test_with_nothing_to_hold_out_it_trusts_the_encoder(make):
    assert make("auto").fit(*toys.single_label(6)).model_.spec.model == "hybrid"


def climbed(monkeypatch, reading, seconds, labels=(0, 1), size=1200, linear=1):
    """The steps of a ladder on which each candidate takes just the time that it was expected to."""
    now, done, tried = [0.0], [], []
    monkeypatch.setattr("wholedoc.core.progress.perf_counter", lambda: now[0])
    readings = {encoder: reading * times for encoder, times in ENGLISH_ENCODERS.items()}
    monkeypatch.setattr(Ladder, "_reading_times", lambda self: readings)
    split = hold_out(Corpus.of(["x" * 100] * size, [labels[n % len(labels)] for n in range(size)]), 0)
    for step in Ladder(Spec(), split, Deadline(seconds), tried):
        spent = readings.get(step.settings.get("encoder"), linear) * (3 if step.settings["model"] == "hat" else 1)
        spent *= (step.documents or len(split.train)) / len(split.train)
        now[0] += spent
        fit = Fit(fitted_to(Spec(), step.settings), None, np.arange(9), np.zeros((9, len(split.train.labels))))
        done.append(Candidate(step, fit, spent, speed=1))
        tried[:] = [*(candidate for candidate in tried if candidate.step.settings != step.settings), done[-1]]
    return done


@pytest.mark.parametrize(
    ("reading", "seconds", "expected"),
    [
        (30, 600, [("hybrid", SMALL), ("hybrid", LARGE), ("hat", SMALL)]),
        (30, 3600, [("hybrid", SMALL), ("hybrid", LARGE), ("hat", SMALL), ("hat", LARGE)]),
        (240, 600, [("hybrid", MEDIUM)]),
        (900, 600, [("hybrid", SMALL)]),
        (30, 5, []),
    ],
)
def test_the_ladder_follows_the_budget(monkeypatch, reading, seconds, expected):
    steps = [candidate.fit.spec for candidate in climbed(monkeypatch, reading, seconds)]
    assert [(spec.model, spec.encoder) for spec in steps] == [("linear", None), *expected]


def test_many_labels_bring_the_label_graph(monkeypatch):
    assert climbed(monkeypatch, 30, 600, labels=[[n, n + 1] for n in range(40)])[-1].fit.spec.head == "magnet"


@pytest.mark.parametrize(("linear", "whole", "hybrid"), [(1, True, True), (300, True, False), (1000, False, False)])
def test_a_large_corpus_starts_with_a_sample_and_keeps_to_one_if_it_must(monkeypatch, linear, whole, hybrid):
    monkeypatch.setattr("wholedoc.workflows.ladder._LINEAR_SPEED", 10)
    done = climbed(monkeypatch, 5, 600, size=12_000, linear=linear)
    sizes = [candidate.step.documents for candidate in done if candidate.fit.spec.model == "linear"]
    assert sizes[0] == 200 and (sizes[-1] is None) == whole
    assert any(candidate.fit.spec.model == "hybrid" for candidate in done) == hybrid
    assert sum(candidate.seconds for candidate in done) <= 600


def test_after_running_out_of_memory_on_all_the_documents_it_keeps_the_sample(make, monkeypatch, caplog):
    def within_memory(spec, split, deadline, fit=linear_family.fit):
        if len(split.train) > 200:
            raise MemoryError
        return fit(spec, split, deadline)

    monkeypatch.setattr("wholedoc.workflows.ladder._LINEAR_SPEED", 10)
    monkeypatch.setattr(linear_family, "fit", within_memory)
    assert tried(make("auto").fit(*noisy(400))) == ["linear"]
    assert "learn from 200 of" in caplog.text


def judged(qualities, speeds, size=400, seed=0):
    """Candidates whose scores are that much of the truth, plus noise of their own."""
    rng, corpus = np.random.default_rng(seed), Corpus.of([""] * size, [0, 1] * (size // 2))
    fits = (Fit(Spec(), None, np.arange(size), q * corpus.truth + rng.normal(size=(size, 2))) for q in qualities)
    return Judge(corpus, "accuracy"), [Candidate(Step({}), f, 0, speed) for f, speed in zip(fits, speeds, strict=True)]


@pytest.mark.parametrize(
    ("qualities", "speeds", "kept"),
    [
        ([1, 1, 0], [1, 1, 1], [0, 1]),
        ([0, 2], [100, 1], [1]),
        ([2, 0.6], [1, 1], [0, 1]),
        ([2, 0.6], [1, 1e-12], [0]),
    ],
)
def test_a_member_stays_only_if_it_pays_for_its_time(qualities, speeds, kept):
    judge, candidates = judged(qualities, speeds, size=4000)
    assert [*map(candidates.index, judge.best(candidates))] == kept


def test_a_candidate_that_always_gives_one_answer_loses_however_fast_it_is():
    judge, (weak, fast) = judged([0.2, 0], [1e-9, 1e9])
    constant = replace(fast, fit=replace(fast.fit, scores=np.tile([1.0, 0.0], (400, 1))))
    assert weak in judge.best([constant, weak]) and weak in judge.best([weak, constant])


def held_out_only(rows, candidate):
    return replace(candidate, fit=replace(candidate.fit, held_out=np.arange(rows), scores=candidate.fit.scores[:rows]))


@pytest.mark.parametrize(("quality", "rows"), [(0.5, 2000), (1.6, 200)])
def test_a_blend_is_calibrated_on_all_the_rows_of_the_members_that_carry_it(quality, rows):
    judge, (wide, narrow) = judged([1, quality], [1, 1], size=2000)
    weights, held_out = judge.weighed([wide, held_out_only(200, narrow)])
    assert len(held_out) == rows
    assert weights[1] / weights[0] == pytest.approx(quality, rel=0.4)


def test_luck_on_a_few_documents_seldom_ousts_a_member_that_was_tested_on_many():
    ousted = 0
    for seed in range(20):
        judge, (wide, noise) = judged([1, 0], [1, 1], size=1000, seed=seed)
        twin = replace(wide, fit=replace(wide.fit, scores=wide.fit.scores + 0.2 * noise.fit.scores))
        ousted += wide not in judge.best([wide, held_out_only(60, twin)])
    assert ousted <= 1


def test_the_winner_among_guessers_is_not_reported_as_better_than_chance():
    fair, flattered = [], []
    for seed in range(6):
        judge, candidates = judged([0] * 8, [1] * 8, size=60, seed=seed)
        truth, rows = judge.corpus.truth, np.arange(60)
        fair.append((judge.fair_answers(candidates, rows) == truth).mean())
        flattered.append((judge.best(candidates)[0].fit.scores.argmax(1) == truth.argmax(1)).mean())
    assert np.mean(fair) < 0.53 < 0.56 < np.mean(flattered)


@pytest.mark.parametrize("options", [{}, {"max_tokens": 20}])
def test_a_blend_is_a_model_like_any_other(make, keeps_all, tmp_path, options):
    clf, texts = make("auto", **options).fit(*noisy()), toys.single_label(20, seed=2)[0]
    assert [member.spec.model for member in clf.model_.model.members] == ["linear", "hybrid", "hat"]
    clf.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(texts), clf.predict_proba(texts))
    assert loaded.predict_proba(texts[:1]) == pytest.approx(clf.predict_proba(texts)[:1], abs=1e-5)
    assert loaded.predictions(texts).unread.any() == bool(options)
    assert np.array_equal(pickle.loads(pickle.dumps(clf)).predict_proba(texts), clf.predict_proba(texts))
    assert loaded.transform(texts).shape == (20, 64)
    clf.save(tmp_path / "model", overwrite=True)
    (tmp_path / "model/1-linear/notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"1-linear/notes\.txt"):
        clf.save(tmp_path / "model", overwrite=True)


@pytest.mark.parametrize("model", ["auto", "hat", "robert", "bertg"])
def test_a_plan_repeats_a_run_that_the_clock_cut_short(make, model, keeps_all, monkeypatch, tmp_path, empty_cache):
    def ticking(seconds):
        ticks = count()
        monkeypatch.setattr("wholedoc.core.progress.perf_counter", lambda: seconds * next(ticks))

    monkeypatch.setattr("wholedoc.models.neural.first_reading._FEWEST_CHARACTERS", 10)
    monkeypatch.setattr("wholedoc.workflows.ladder._READINGS_TO_TUNE", 0)
    (texts, labels), budget = noisy(), {"auto": 200, "bertg": 20}.get(model, 40)
    ticking(1)
    (first := make(model, time=budget, epochs=3).fit(texts, labels)).save(tmp_path / "model")
    assert model != "auto" or "hybrid" in tried(first)
    ticking(1e-6)
    for _ in "with the first run's cache", "with none":
        again = Classifier(device="cpu").fit(texts, labels, plan=tmp_path / "model")
        assert again.predict_proba(texts) == pytest.approx(first.predict_proba(texts), abs=1e-3)
        monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    unhurried = make(model, time=budget, epochs=3).fit(texts, labels)
    assert unhurried.predict_proba(texts) != pytest.approx(first.predict_proba(texts), abs=1e-2)


def test_a_plan_overrides_settings_and_is_refused_with_other_data_or_when_damaged(cli, tmp_path):
    data, other = (toys.write_jsonl(tmp_path / f"{n}.jsonl", *toys.single_label(seed=n)) for n in range(2))
    first = tmp_path / "first"
    assert cli("train", data, "-o", first)[0] == 0
    assert cli("train", data, "-o", tmp_path / "second", "--plan", first / "plan.json", "--seed", 3)[2].count(
        "of --seed"
    )
    assert (tmp_path / "second/model.safetensors").read_bytes() == (first / "model.safetensors").read_bytes()

    def refusal(*arguments):
        code, _, error = cli("train", *arguments, "-o", tmp_path / "third")
        assert code == 2
        return error

    assert "other documents" in refusal(other, "--plan", first)
    assert "no plan at" in refusal(data, "--plan", tmp_path)
    (first / "plan.json").write_text(json.dumps({"steps": 3}))
    assert "damaged" in refusal(data, "--plan", first)
    assert cli("predict", first, data)[0] == 0


@pytest.fixture
def ctrl_c_in_hybrid(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("wholedoc.models.hybrid.fit", interrupted)


def test_ctrl_c_keeps_the_best_so_far_beside_an_earlier_model(cli, encoder, ctrl_c_in_hybrid, tmp_path):
    command = "train", toys.write_jsonl(tmp_path / "data.jsonl", *noisy()), "-o", tmp_path / "model"
    assert cli(*command, "--encoder", encoder)[0] == 130
    earlier = (tmp_path / "model/model.json").read_bytes()
    code, _, error = cli(*command, "--encoder", encoder, "--overwrite", "--seed", 1)
    assert code == 130 and f"is in {tmp_path / 'model-2'}" in error
    assert (tmp_path / "model/model.json").read_bytes() == earlier
    assert load(tmp_path / "model-2").score(*toys.single_label(seed=1)) > 0.9


def test_ctrl_c_stops_a_program_and_leaves_its_estimator_fitted(make, ctrl_c_in_hybrid):
    with pytest.raises(KeyboardInterrupt) as stop:
        (clf := make("auto")).fit(*noisy())
    assert tried(clf) == ["linear"] and str(stop.value) == ""
    assert clf.predict([toys.text_about(["lease"], random.Random(0))]) == ["lease"]
