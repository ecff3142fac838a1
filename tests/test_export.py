"""Exports of the parts and tasks that no preset has. The presets are in the contract."""

import json
import pickle
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from wholedoc import InputError, load
from wholedoc.models.blend import Blend, Member
from wholedoc.models.exported import tracing

import toys

TEXTS = [*toys.single_label(9, seed=2)[0], toys.filler(random.Random(0), 300)]


def shaken(clf):
    """With every gate open and no weight at zero, so that each part bears on the scores."""
    model, generator = clf.model_.model, torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, parameter in model.network.named_parameters():
            parameter += (0.5 if name.endswith("gate") else 0.01) * torch.randn(parameter.shape, generator=generator)
    clf.model_ = replace(clf.model_, model=replace(model))
    return clf


@pytest.fixture(scope="module")
def hat(make, tmp_path_factory):
    shaken(make(epochs=0).fit(*toys.single_label())).save(folder := tmp_path_factory.mktemp("hat") / "model")
    return folder


@pytest.mark.parametrize(
    "parts",
    [
        {"layout": "SD|SD"},
        {"layout": "late", "pooler": "attentive"},
        {"pooler": "last", "segmenter": "windows"},
        {"pooler": "attention", "head": "magnet"},
        {"pooler": "vote", "training": "frozen"},
        {"pooler": "lstm", "pool_over": "posteriors", "training": "frozen"},
    ],
    ids=str,
)
def test_parts_that_are_swapped_in(make, parts, tmp_path):
    clf = shaken(make(epochs=0, **parts).fit(*toys.single_label(30)))
    assert clf.export(tmp_path / "export")["shapes"]["largest_error"] < 1e-4
    assert load(tmp_path / "export").predict_proba(TEXTS) == pytest.approx(clf.predict_proba(TEXTS), abs=1e-4)


@pytest.mark.parametrize(("task", "data"), [("segments", toys.clauses), ("pair", toys.pairs), ("choice", toys.choices)])
def test_the_other_tasks(make, task, data, tmp_path):
    clf, (texts, _) = shaken(make(task=task, epochs=0).fit(*data(30))), data(12, seed=1)
    clf.export(tmp_path / "export")
    theirs, ours = (np.vstack([*each.predict_proba(texts)]) for each in (clf, load(tmp_path / "export")))
    assert ours == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "window"),
    [("mpnet", None), ("modernbert", 32), ("deberta-v2", None), ("longformer", None), ("longformer", 32)],
)
def test_encoders_that_transformers_runs(make, kind, window, tmp_path):
    toys.save_encoder(tmp_path / "encoder", kind, spread=0.2)
    clf = make(encoder=tmp_path / "encoder", epochs=0, window=window, segment_length=12).fit(*toys.single_label(30))
    shaken(clf).export(tmp_path / "export")
    assert load(tmp_path / "export").predict_proba(TEXTS) == pytest.approx(clf.predict_proba(TEXTS), abs=1e-4)


def test_a_blend_with_a_review_queue_runs_without_torch(make, tmp_path):
    texts, labels = toys.single_label(150)
    fits = [make(name, epochs=0, target_precision=0.9).fit(texts, labels) for name in ("linear", "bertg", "hybrid")]
    clf, members = fits[-1], [Member(each.model_.spec, each.model_.model, 0.3) for each in fits]
    clf.model_ = replace(clf.model_, spec=replace(clf.model_.spec, model="auto"), model=Blend(members))
    clf.export(tmp_path / "export")
    script = """if True:
        import json, sys, wholedoc, wholedoc.server, wholedoc.cli
        print(json.dumps(wholedoc.load(sys.argv[1]).explain(json.load(sys.stdin))))
        assert not {"torch", "sklearn", "transformers"} & sys.modules.keys()
    """
    command = [sys.executable, "-c", script, tmp_path / "export"]
    output = subprocess.run(command, input=json.dumps(TEXTS), stdout=subprocess.PIPE, text=True, check=True).stdout
    toys.assert_alike(json.loads(output), clf.explain(TEXTS))


def test_int8_reports_its_changes_and_ignores_batch_mates(cli, hat, tmp_path):
    data = toys.write_jsonl(tmp_path / "data.jsonl", *toys.single_label(40, seed=3))
    code, output, _ = cli("export", hat, "-o", tmp_path / "export", "--int8", "--check", data, "--json")
    real = json.loads(output)["documents"]
    assert (code, real["decisions"], real["changed"]) == (0, 40, 0)
    assert real["f1_after"] == pytest.approx(load(hat).score(*toys.single_label(40, seed=3)))
    assert 1e-6 < real["mean_error"] < 0.02
    clf = load(tmp_path / "export")
    assert np.vstack([clf.predict_proba([t]) for t in TEXTS]) == pytest.approx(clf.predict_proba(TEXTS), abs=1e-3)


def test_an_export_that_differs_is_not_saved(cli, hat, tmp_path, monkeypatch):
    def fixed(mask, masked=tracing._OneBucket.masked):
        """As if the tracer had fixed a size: nothing is longer than its examples."""
        return replace(masked(mask), masks=[mask & (mask.long().cumsum(1) < 5)])

    monkeypatch.setattr(tracing._OneBucket, "masked", fixed)
    code, _, said = cli("export", hat, "-o", tmp_path / "export")
    assert (code, "differs too much" in said, (tmp_path / "export").exists()) == (2, True, False)


def test_int8_that_changes_too_much_is_not_saved(cli, make, tmp_path, monkeypatch):
    toys.save_encoder(tmp_path / "encoder", spread=0.2)  # whose layers count for more than its words
    make(encoder=tmp_path / "encoder", epochs=0).fit(*toys.single_label()).save(tmp_path / "model")
    monkeypatch.setattr("wholedoc.models.exported.rounding._LEVELS", 1)
    code, _, said = cli("export", tmp_path / "model", "-o", tmp_path / "export", "--int8")
    assert (code, "without --int8" in said, (tmp_path / "export").exists()) == (2, True, False)


def test_an_export_is_a_model_folder_like_any_other(cli, hat, tmp_path):
    assert "would be lost" in cli("export", hat, "-o", hat, "--overwrite")[2]
    assert cli("export", hat, "-o", tmp_path / "export")[0] == 0
    assert "an export already" in cli("export", tmp_path / "export", "-o", tmp_path / "again")[2]
    (clf := load(tmp_path / "export")).save(tmp_path / "copy")
    for other in load(tmp_path / "copy"), pickle.loads(pickle.dumps(clf)):
        assert np.array_equal(other.predict_proba(TEXTS), clf.predict_proba(TEXTS))
    (tmp_path / "copy/encoder.onnx").write_bytes((tmp_path / "copy/head.onnx").read_bytes())
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "copy")
