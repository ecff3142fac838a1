"""Loading by name, from a stand-in for the Hugging Face Hub."""

import shutil

import pytest
from huggingface_hub import ModelCard

from wholedoc import InputError, load

import toys

TEXTS = toys.single_label(6, seed=1)[0]


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    make(epochs=0).fit(*toys.single_label()).save(folder := tmp_path_factory.mktemp("shared") / "model")
    return folder


@pytest.fixture
def hub(model, tmp_path, monkeypatch):
    """The library's own cache, with its links to blobs, as a download leaves it. Then the network is gone."""
    repository, commit = tmp_path / "hub/models--acme--contracts", "1" * 40
    shutil.copytree(model, snapshot := repository / "snapshots" / commit)
    (repository / "blobs").mkdir()
    for number, path in enumerate([path for path in snapshot.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(repository / "blobs" / str(number)))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["acme/contracts", "acme/contracts@main", f"acme/contracts@{'1' * 40}"])
def test_a_name_stands_for_the_folder(hub, model, name):
    assert (load(name).predict_proba(TEXTS) == load(model).predict_proba(TEXTS)).all()


def test_commands_take_a_name_too(cli, hub, model, tmp_path):
    data = toys.write_jsonl(tmp_path / "data.jsonl", TEXTS, [None] * 6)
    assert cli("predict", "acme/contracts", data)[:2] == cli("predict", model, data)[:2]
    assert cli("export", "acme/contracts", "-o", tmp_path / "export")[0] == 0


def test_a_name_that_is_not_there(hub):
    with pytest.raises(InputError, match="not a model folder, and no wholedoc model of that name"):
        load("acme/recipes")


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(hub, tmp_path):
    (tmp_path / "acme").mkdir()
    with pytest.raises(InputError) as refusal:
        load("acme/contracts")
    assert "Hub" not in str(refusal.value)


def test_the_card_has_what_the_hub_reads(model):
    card = ModelCard.load(model / "README.md").data
    assert (card.library_name, card.pipeline_tag) == ("wholedoc", "text-classification")
