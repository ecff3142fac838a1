import pytest

from wholedoc import Classifier
from wholedoc.core.presets import candidates, with_defaults
from wholedoc.core.spec import Spec

import toys


@pytest.mark.parametrize(
    ("options", "takers"),
    [
        ({"segmenter": "windows", "stride": 50}, {"hybrid", "bertg", "hat"}),
        ({"head": "magnet", "adjacency": "xavier"}, {"hat"}),
        ({"head": "label-tree", "label_tree": "tree.csv"}, {"linear"}),
    ],
)
def test_auto_gives_settings_to_the_model_that_they_fit(options, takers):
    for spec in candidates(with_defaults(Spec(**options))):
        assert [getattr(spec, name) == value for name, value in options.items()] == [spec.model in takers] * 2


def test_a_setting_that_goes_unused_is_named(caplog):
    Classifier("linear", epochs=3).fit(*toys.single_label())
    assert "has no use for --epochs" in caplog.text
