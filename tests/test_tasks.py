"""A label for each segment, pairs and choices, through Python and the command line."""

import csv
import json
import random

import numpy as np
import pytest
import torch

from wholedoc import Classifier, Document, InputError, load
from wholedoc.core.tasks import corpus_for
from wholedoc.data.reading import read_corpus
from wholedoc.data.splits import hold_out
from wholedoc.text.segments import Segmenter
from wholedoc.training.reading import read

import toys

DATA = {"segments": toys.clauses, "pair": toys.pairs, "choice": toys.choices}


@pytest.fixture(scope="module")
def fitted(make):
    return {task: make(task=task).fit(*data()) for task, data in DATA.items()}


def rows_of(probabilities):
    return np.vstack([*probabilities])


def write(path, rows):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, [*max(rows, key=len)])
            writer.writeheader()
            writer.writerows(rows)
    return path


@pytest.mark.parametrize("task", DATA)
def test_each_task_is_learned_and_survives_saving(fitted, task, tmp_path):
    texts, labels = DATA[task](40, seed=1)
    assert fitted[task].score(texts, labels) >= 0.95
    fitted[task].save(tmp_path / "model")
    loaded = load(tmp_path / "model", device="cpu")
    together = rows_of(loaded.predict_proba(texts))
    assert np.array_equal(together, rows_of(fitted[task].predict_proba(texts)))
    assert np.vstack([rows_of(loaded.predict_proba([text])) for text in texts]) == pytest.approx(together, abs=1e-5)
    assert len(loaded.predict([])) == 0


@pytest.mark.parametrize("task", DATA)
def test_longformer_does_each_task(make, task):
    assert make("longformer", task=task, epochs=0, window=128).fit(*DATA[task]()).score(*DATA[task](40, seed=1)) >= 0.9


@pytest.mark.parametrize("task", DATA)
def test_cached_vectors_give_the_same_model(make, task, empty_cache):
    texts, labels = DATA[task](30)
    first, second = (rows_of(make(task=task, epochs=0).fit(texts, labels).predict_proba(texts)) for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("task", DATA)
def test_documents_too_long_for_one_backward_pass_still_train(make, task, monkeypatch):
    monkeypatch.setattr("wholedoc.models.neural.stages.gradient_tokens", lambda *_: 24)
    assert make(task=task).fit(*DATA[task](100)).model_.summary.score >= 0.9


def test_each_segment_gets_one_label_however_long_or_short(fitted):
    texts = [["The rent rent. " * 200, "", "The levy levy."], "The secret secret.", [], ["", " "]]
    predicted = fitted["segments"].predict(texts)
    assert [*map(len, predicted)] == [3, 1, 1, 2]
    assert (predicted[0][::2], predicted[1]) == (["lease", "tax"], ["nda"])
    records = [*fitted["segments"].predictions(texts).records()]
    assert [(r["id"], len(r["segments"]), "empty" in r) for r in records] == [
        (0, 3, False),
        (1, 1, False),
        (2, 1, True),
        (3, 2, True),
    ]


def test_segments_can_have_several_labels_or_none(make):
    texts, labels = toys.clauses(80)
    sets = [[{"tax": ["money"], "lease": ["house", "money"], "nda": []}[label] for label in some] for some in labels]
    clf = make(task="segments", epochs=0).fit([*texts, ["Not labelled."]], [*sets, None])
    assert clf.predict([["The secret secret. The deed.", "The rent rent. The deed."]]) == [[[], ["house", "money"]]]


def test_segments_are_held_out_by_document():
    texts, labels = toys.clauses(100)
    split = hold_out(corpus_for("segments", texts, labels), seed=0)
    for part in split.train, split.valid:
        expected = [label for number in part.ids for label in labels[number]]
        assert [part.labels.values[column] for column in part.truth.argmax(1)] == expected
    assert not {*split.train.ids} & {*split.valid.ids}


def test_a_label_that_depends_on_another_segment_needs_d_blocks(make):
    def referring(size, seed):
        rng = random.Random(seed)
        topics = rng.choices(list(toys.CUES), k=size)
        return [[f"{toys.CUES[t]} " * 2, toys.filler(rng, 1), toys.filler(rng, 1)] for t in topics], [
            [t] * 3 for t in topics
        ]

    scores = {
        layout: make(task="segments", layout=layout, epochs=6).fit(*referring(200, 0)).score(*referring(60, 1))
        for layout in ("interleaved", "plain")
    }
    assert scores["interleaved"] >= 0.95
    assert scores["plain"] < 0.7


def test_a_choice_ignores_the_order_and_the_number_of_options(fitted):
    text, question, options = ["The deed.", "rent rent rent"], "The terms.", ["levy", "secret", "deed", "party", "rent"]
    texts = [(text, question, options), (text, question, options[::-1]), (text, question, options[::4])]
    probabilities = fitted["choice"].predict_proba(texts)
    assert fitted["choice"].predict(texts).tolist() == [4, 0, 1]
    assert probabilities[0] == pytest.approx(probabilities[1, ::-1], abs=1e-5)
    assert probabilities[2, 2:].tolist() == [0, 0, 0]
    assert fitted["choice"].score(texts, [4, 0, 1]) == 1
    record = [*fitted["choice"].predictions(texts).records()][2]
    assert (record["label"], record["option"], [*record["scores"]]) == (1, "rent", ["0", "1"])


def test_an_option_is_read_as_if_it_were_the_only_one(fitted):
    model = fitted["choice"].model_.model
    long = "The levy. " * 30
    passes = read(
        model.network.encoder, model.reader([Document("The deed.", (), "Terms.", (long, "rent"))]), model.runtime
    )[0]
    alone = read(
        model.network.encoder, model.reader([Document.from_segments(["The deed.", "Terms.", "rent"])]), model.runtime
    )[0]
    assert passes.shape[:2] == (2, 3)
    torch.testing.assert_close(passes[1], alone, atol=1e-5, rtol=0)


def test_a_sample_for_gradients_keeps_what_is_asked_and_is_the_same_in_each_pass():
    (segments,) = Segmenter(toys.tokenizer(), length=8)(
        [Document("The deed and terms. " * 40, (), "Rent.", ("a", "b"))]
    )
    sample = segments.select(segments.sample(100, np.random.default_rng(0)))
    one, other = np.split(sample.spans[:, 0], 2)
    assert len(sample.ids) <= 100
    assert one.tolist() == other.tolist()
    assert (one < 0).tolist() == [False] * 6 + [True] * 2


@pytest.mark.parametrize(
    ("options", "answer", "expected"),
    [
        ({"options": '["yes", "no"]'}, "1", "no"),
        ({"options": "['yes', 'no']"}, "1.0", "no"),
        ({"options": '["yes", "no"]'}, "B", "no"),
        ({"options": '["yes", "no"]'}, "NO", "no"),
        ({"options": '["Polish", "polish"]'}, "polish", "polish"),
        ({"B": "no", "A": "yes"}, "A", "yes"),
        ({"option1": "yes", "option2": "no"}, "1", "yes"),
        ({"option1": "yes", "option2": "no"}, "0", "yes"),
    ],
)
def test_answers_are_numbers_letters_or_words(options, answer, expected, tmp_path):
    corpus = read_corpus(write(tmp_path / "a.csv", [{"text": "t", **options, "answer": answer}]), "choice")
    assert corpus.documents[0].options[corpus.truth.argmax()] == expected


def test_all_that_is_asked_about_a_text_is_held_out_together():
    texts = [(f"Contract {n}", f"Claim {m}") for n in range(60) for m in range(17)]
    split = hold_out(corpus_for("pair", texts, [n % 3 for n in range(len(texts))]), seed=0)
    assert len(split.valid) == 12 * 17
    assert not {d.text for d in split.train.documents} & {d.text for d in split.valid.documents}


def test_a_pair_without_a_text_is_flagged(fitted):
    assert fitted["pair"].predictions([("", "The rent"), ("Rent.", "The rent")]).empty.tolist() == [True, False]


def test_vectors_leave_out_what_is_asked(fitted):
    asked = fitted["choice"].transform([("The rent.", "The terms?", ["a", "b"])])
    assert np.array_equal(asked, fitted["choice"].transform(["The rent."]))


@pytest.mark.parametrize(
    ("task", "texts", "labels", "message"),
    [
        ("segments", [["a", "b"]], [["x"]], "2 segment"),
        ("segments", [["a", "b"]], ["xy"], "2 segment"),
        ("segments", [["a", "b"]], [["x", None]], "only some"),
        ("pair", ["no hypothesis"], ["x"], r"Text 1: Give it as \(text, hypothesis\)"),
        ("pair", [("a", " ")], ["x"], "hypothesis is blank"),
        ("choice", [("a", "q", ["only"])], [0], "2 to 100 options"),
        ("choice", [("a", "q", ["x"] * 101)], [0], "2 to 100 options"),
        ("choice", [("a", "q", "xy")], [0], "must be a list"),
        ("choice", [("a", "q", ["x", "", "y"])], [0], "option is blank"),
        ("choice", [("a", "q", ["x", "y"])], [2], "counted from 0"),
        ("choice", [("a", "q", ["1", "0"])], ["1"], "counted from 0"),
        ("document", [Document("a", query="b")], ["x"], "pair or choice"),
    ],
)
def test_data_of_the_wrong_shape_is_refused(task, texts, labels, message):
    with pytest.raises(InputError, match=message):
        corpus_for(task, texts, labels)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "linear", "task": "pair"},
        {"model": "bertg", "task": "segments"},
        {"model": "robert", "task": "choice"},
        {"task": "segments", "max_tokens": 10},
        {"task": "segments", "pooler": "max"},
        {"model": "hat", "pooler": "match"},
    ],
)
def test_settings_that_cannot_do_the_task_are_refused(options):
    with pytest.raises(InputError, match="does not fit"):
        Classifier(**options).fit(*DATA.get(options.get("task"), toys.single_label)(12))


def test_both_file_layouts_of_segments_read_alike(tmp_path):
    texts, labels = toys.clauses(12)
    both = [*enumerate(zip(texts, labels, strict=True))]
    lists = write(tmp_path / "a.jsonl", [{"id": f"d{n}", "segments": t, "labels": y} for n, (t, y) in both])
    rows = [{"Doc ID": f"d{n}", "Text": s, "Label": y} for n, pair in both for s, y in zip(*pair, strict=True)]
    spelt = write(tmp_path / "c.csv", [{"text": t, "label": y} for _, (t, y) in both])
    assert read_corpus(spelt, "segments").documents == read_corpus(lists, "segments").documents
    one, other = read_corpus(lists, "segments"), read_corpus(write(tmp_path / "b.csv", rows), "segments")
    assert [d.text.split() for d in one.documents] == [d.text.split() for d in other.documents]
    assert (one.ids, one.labels, one.answers.tolist()) == (other.ids, other.labels, [*map(len, texts)])
    assert np.array_equal(one.truth, other.truth)


@pytest.mark.parametrize(
    ("task", "name", "rows", "message"),
    [
        ("segments", "a.csv", [{"id": n % 2, "text": "a", "label": "x"} for n in range(3)], "line 4.*apart from"),
        ("segments", "a.csv", [{"id": n, "text": "a", "label": "x"} for n in range(3)], "no two rows share an id"),
        ("segments", "a.jsonl", [{"text": ["a", "b"], "label": ["x"]}], "line 1.*2 segment"),
        ("pair", "a.csv", [{"text": "a", "label": "x"}], "--hypothesis"),
        ("pair", "a.csv", [{"text": "a", "claim": "", "label": "x"}], "line 2.*blank"),
        ("choice", "a.csv", [{"text": "a", "options": "x or y", "label": "x"}], "line 2.*JSON list"),
        ("choice", "a.jsonl", [{"text": "a", "options": [1, 2, 3], "label": 2}], "could be"),
        ("choice", "a.jsonl", [{"text": "a", "options": ["x", "y"], "label": 2}], "line 1.*none of the options"),
    ],
)
def test_mistakes_in_files_are_named(task, name, rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_corpus(write(tmp_path / name, rows), task)


def file_of(task, path, size, seed):
    texts, labels = DATA[task](size, seed)
    as_row = {
        "segments": lambda text, label: {"text": text, "label": label},
        "pair": lambda text, label: {"premise": text[0], "hypothesis": text[1], "label": label},
        "choice": lambda text, _: {"text": text[0], "question": text[1], "options": text[2], "answer": "A"},
    }[task]
    return write(path, [*map(as_row, texts, labels, strict=True)])


@pytest.mark.parametrize(("task", "column"), [("segments", "segment"), ("pair", "label"), ("choice", "option")])
def test_each_task_through_the_command_line(cli, encoder, task, column, tmp_path):
    train, new = file_of(task, tmp_path / "train.jsonl", 200, 0), file_of(task, tmp_path / "new.jsonl", 20, 1)
    flags = "--task", task, "--encoder", encoder, "--epochs", 0, "--device", "cpu"
    assert cli("train", train, "-o", tmp_path / "model", "--valid", new, *flags)[0] == 0
    figures = json.loads(cli("evaluate", tmp_path / "model", new, "--json")[1])
    assert figures["documents"] == len(cli("predict", tmp_path / "model", new)[1].splitlines()) == 20
    assert figures["accuracy"] >= 0.9
    cli("predict", tmp_path / "model", new, "-o", tmp_path / "out.csv")
    rows = [*csv.DictReader((tmp_path / "out.csv").read_text().splitlines())]
    assert len(rows) == figures.get("segments", 20)
    assert all(row[column] and None not in row for row in rows)
    table = json.loads(cli("compare", train, "--model", "hat", "--json", *flags)[1])
    assert [row["model"] for row in table["rows"]] == ["hat", "majority baseline"]


def test_options_in_columns_of_their_own(tmp_path):
    rows = [{"text": "t", "Option A": "x", "Option B": "y", "Option C": third, "Answer": "b"} for third in ("z", "")]
    corpus = read_corpus(write(tmp_path / "a.csv", rows), "choice")
    assert [document.options for document in corpus.documents] == [("x", "y", "z"), ("x", "y")]
    assert corpus.truth.argmax(1).tolist() == [1, 1]
