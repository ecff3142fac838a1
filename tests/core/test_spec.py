import pytest

from wholedoc import InputError
from wholedoc.core.layouts import FAMILIES, NAMED, resolve_layout
from wholedoc.core.spec import Spec


@pytest.mark.parametrize(("time", "seconds"), [("90s", 90), ("10 min", 600), ("1h30m", 5400), ("1.5H", 5400), (2, 2)])
def test_durations(time, seconds):
    assert Spec(time=time).seconds == seconds


@pytest.mark.parametrize(
    "options",
    [
        {"time": "10"},
        {"time": "0s"},
        {"time": -3},
        {"time": "5ms"},
        {"epochs": 1.5},
        {"seed": None},
        {"learning_rate": float("nan")},
        {"metric": "auc"},
        {"word_units": 10**6},
        {"pooler": "gru"},
    ],
)
def test_a_bad_setting_names_its_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        Spec(**options)


@pytest.mark.parametrize(
    ("family", "depth", "name"),
    [("interleaved", 12, "base"), ("early", 9, "EC2"), ("late", 9, "LC1"), ("adhoc", 8, "AH")],
)
def test_a_family_at_the_papers_depth_is_the_papers_layout(family, depth, name):
    assert resolve_layout(family, depth) == NAMED[name]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_fits_any_depth(family):
    for depth in range(1, 25):
        layout = resolve_layout(family, depth)
        assert layout.count("S") == depth
        assert ("D" in layout) == (family != "plain")


def test_layouts_by_name_string_and_json():
    assert resolve_layout("i3", 6) == "S|SD|S|SD|S|SD|S|SD"
    assert resolve_layout("s | sd | d", 6) == "S|SD|D"
    entry = '{{"sentence_encoder": {}, "document_encoder": true}}'.format
    assert resolve_layout(f'{{"10": {entry("false")}, "9": {entry("true")}}}', 6) == "SD|D"


@pytest.mark.parametrize("layout", ["", "D|D", "S||D", "DS", "I9", "{", '{"0": 1}', "S|" * 99 + "S"])
def test_a_bad_layout_is_refused(layout):
    with pytest.raises(InputError, match="layout"):
        resolve_layout(layout, 6)
