import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from wholedoc import Classifier, InputError, load
from wholedoc.core.folder import new_folder, write_arrays

import toys


@pytest.fixture
def saved(tmp_path):
    Classifier("linear").fit(*toys.single_label()).save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_failed_save_leaves_the_old_model_and_nothing_else(saved):
    before = contents(saved.parent)
    with pytest.raises(KeyboardInterrupt), new_folder(saved, {}, overwrite=True) as draft:
        (draft / "half").write_text("written")
        raise KeyboardInterrupt
    assert contents(saved.parent) == before


def test_a_failed_swap_puts_the_old_model_back(saved, monkeypatch):
    before, replace = contents(saved.parent), Path.replace
    with pytest.raises(ZeroDivisionError), new_folder(saved, {}, overwrite=True) as draft:
        monkeypatch.setattr(Path, "replace", lambda self, to: 1 / 0 if self == draft else replace(self, to))
    assert contents(saved.parent) == before


def test_overwriting_never_deletes_the_users_files(saved):
    clf = load(saved)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        clf.save(saved, overwrite=True)
    with pytest.raises(InputError, match="not a model folder"):
        clf.save(saved.parent, overwrite=True)


@pytest.mark.parametrize("name", ["model.json", "words.json", "model.safetensors"])
def test_a_damaged_file_is_reported(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:50])
    with pytest.raises(InputError, match="damaged"):
        load(saved)


def test_a_folder_from_a_newer_version_says_to_upgrade(saved):
    (saved / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        load(saved)


def test_a_transposed_array_is_saved_in_its_own_order(tmp_path):
    array = np.arange(6).reshape(2, 3).T
    write_arrays(tmp_path / "a", {"array": array})
    assert np.array_equal(load_file(tmp_path / "a")["array"], array)
