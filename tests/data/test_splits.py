import random
from dataclasses import replace

import numpy as np
import pytest

from wholedoc.core.corpus import Corpus
from wholedoc.core.errors import InputError
from wholedoc.data.copies import near_copies
from wholedoc.data.splits import folds, hold_out

from papers import as_csv


def test_labels_are_held_out_in_proportion():
    split = hold_out(Corpus.of(["text"] * 500, ["a"] * 400 + ["b"] * 75 + ["c"] * 25), seed=0)
    assert split.valid.label_counts.tolist() == [80, 15, 5]


@pytest.mark.parametrize("seed", range(20))
def test_every_label_stays_in_training_and_every_document_is_on_one_side(seed):
    rng = random.Random(seed)
    labels = [rng.sample(range(2, 80), rng.randint(0, 3)) for _ in range(50)]
    split = hold_out(Corpus.of(["text"] * 50, labels), seed)
    assert split.train.label_counts.min() >= 1
    assert sorted([*split.train.ids, *split.valid.ids]) == list(range(50))


def test_the_seed_decides_the_split():
    corpus = Corpus.of(["text"] * 100, ["a", "b"] * 50)
    assert hold_out(corpus, 1).valid.ids == hold_out(corpus, 1).valid.ids != hold_out(corpus, 2).valid.ids


def templated(templates, copies, words=40, changed=2, seed=0):
    """Near-copies, each with a few words of its own, and the template of each."""
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 9)))

    texts = []
    for template in ([word() for _ in range(words)] for _ in range(templates)):
        for _ in range(copies):
            own = rng.sample(range(words), changed)
            texts.append(" ".join(word() if place in own else w for place, w in enumerate(template)))
    return texts, np.arange(templates).repeat(copies)


@pytest.mark.parametrize(("seed", "words", "changed"), [(0, 40, 2), (1, 25, 1), (2, 400, 20), (3, 40, 0)])
def test_near_copies_stay_on_one_side(seed, words, changed):
    texts, templates = templated(50, 20, words, changed, seed)
    corpus = Corpus.of(texts, templates % 5)
    split = hold_out(corpus, seed)
    assert split.valid.label_counts.tolist() == [40] * 5
    assert not {*templates[split.train.ids]} & {*templates[split.valid.ids]}
    assert [len({*templates[fold]}) for fold in folds(corpus, seed)] == [10] * 5


def test_a_shared_opening_does_not_make_near_copies():
    texts, _ = templated(300, 1, words=200)
    same_opening = [f"{texts[0][:300]} {text}" for text in texts[1:]]
    assert len({*near_copies(same_opening)}) == 299
    chinese = "".join(random.Random(0).choices([chr(0x4E00 + n) for n in range(500)], k=300))
    groups = near_copies([chinese, chinese[:150] + "改" + chinese[151:], chinese[::-1], "", "", "A, b.", "a b"])
    assert np.unique(groups, return_inverse=True)[1].tolist() == [0, 0, 1, 2, 3, 4, 4]


def test_shared_boilerplate_does_not_stop_a_split():
    texts, _ = templated(1, 200, words=400, changed=1)
    assert hold_out(Corpus.of(texts, [0, 1] * 100), 0).valid.label_counts.tolist() == [20, 20]


def test_near_copies_are_found_under_boilerplate_that_every_text_has():
    (texts, templates), (boilerplate,) = templated(50, 20, words=100), templated(1, 1, words=150, seed=1)[0]
    split = hold_out(Corpus.of([f"{boilerplate} {text}" for text in texts], templates % 5), 0)
    assert not {*templates[split.train.ids]} & {*templates[split.valid.ids]}


def test_where_each_label_is_one_template_the_split_says_that_it_is_flattered(caplog):
    split = hold_out(Corpus.of(*templated(50, 20)), 0)
    assert len(split.valid) == 200
    assert "near-copies that some are on both sides" in caplog.text


def test_a_split_follows_a_group_column(read):
    texts, _ = templated(300, 1)
    rows = [[text, "ab"[n % 2], f"Firm {n % 31}" if n % 3 else f"firm {n % 31} "] for n, text in enumerate(texts)]
    corpus = read(as_csv([["text", "kind", "firm"], *rows]), group="firm")
    split = hold_out(corpus, 0)
    assert 45 < len(split.valid) < 75
    assert not {n % 31 for n in split.train.ids} & {n % 31 for n in split.valid.ids}
    turns = [{split.labelled.ids[row] % 31 for row in turn} for turn in split.turns(0)]
    assert sum(map(len, turns)) == len(set().union(*turns)) == 31
    with pytest.raises(InputError, match="Check --group"):
        hold_out(replace(corpus, groups=np.zeros(300, int)), 0)


@pytest.mark.parametrize("dated", [False, True])
def test_one_of_a_few_large_groups_is_held_out(dated):
    corpus = Corpus.of(templated(2000, 1, words=5)[0], [0, 1] * 1000)
    corpus = replace(corpus, groups=np.arange(2000) // 500, dates=np.arange(2000.0) if dated else None)
    assert len(hold_out(corpus, 0).valid) == 500


def test_a_split_by_date_holds_out_the_latest_that_are_not_copies_of_earlier_ones():
    texts, _ = templated(100, 1)
    corpus = replace(Corpus.of([*texts[:-1], texts[0]], [0, 1] * 50), dates=np.arange(100.0))
    split = hold_out(corpus, 0)
    assert split.valid.ids == [*range(79, 99)]
    assert not split.cross_validates
