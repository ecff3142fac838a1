"""Whatever goes wrong, the work that was done is kept, and the message says what to do."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from wholedoc import Classifier, InputError, load, pretrain
from wholedoc.core.cache import Cache
from wholedoc.core.journal import journalled
from wholedoc.core.progress import Deadline, skip
from wholedoc.models.neural.first_reading import Reader
from wholedoc.nn.hat import HatEncoder
from wholedoc.training.loop import Stepper

import toys

NEW = toys.single_label(12, seed=5)[0]


class Killed(BaseException):
    pass


@pytest.fixture
def data(tmp_path):
    texts, labels = toys.single_label(60)
    return toys.write_jsonl(tmp_path / "a.jsonl", texts, [labels[n - (n % 7 == 0)] for n in range(60)])


@pytest.fixture
def steps(monkeypatch):
    """Counts training steps, and dies before the one at `steps.last`. A checkpoint comes before every tenth."""

    class Steps:
        taken, last, death = 0, None, Killed

    def step(self, *arguments, real=Stepper.step):
        if Steps.taken == Steps.last:
            raise Steps.death
        Steps.taken += 1
        real(self, *arguments)

    def save_often(self, state):
        if self.journal and Steps.taken % 10 == 0:
            self._save(state())

    monkeypatch.setattr(Stepper, "step", step)
    monkeypatch.setattr("wholedoc.training.saved_state.Saver.now_and_then", save_often)
    return Steps


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("model", ["hat", "robert", "cnn"])
def test_a_resumed_run_ends_as_an_unbroken_one_does(cli, data, encoder, steps, model, tmp_path, monkeypatch):
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    train = "train", data, "--model", model, "--encoder", encoder, "--epochs", 4, "--device", "cpu", "--dtype", "fp32"
    assert cli(*train, "-o", tmp_path / "whole")[0] == 0
    total, done = steps.taken, 0
    for stop in total // 3, total - 7:
        steps.taken, steps.last = done, stop
        with pytest.raises(Killed):
            cli(*train, "-o", tmp_path / "broken", "--resume")
        done = stop - stop % 10
    steps.taken, steps.last = done, None
    assert cli(*train, "-o", tmp_path / "broken", "--resume")[0] == 0
    assert steps.taken == total
    assert np.array_equal(load(tmp_path / "broken").predict_proba(NEW), load(tmp_path / "whole").predict_proba(NEW))
    assert names(tmp_path) == ["a.jsonl", "broken", "whole"]


def test_resuming_refuses_other_data_or_settings_and_keeps_the_checkpoint(
    cli, data, encoder, steps, tmp_path, monkeypatch
):
    train, steps.last = ("train", data, "-o", tmp_path / "m", "--model", "hat", "--encoder", encoder), 15
    with pytest.raises(Killed):
        cli(*train)
    assert "another --seed" in cli(*train, "--resume", "--seed", 1)[2]
    data.write_text((original := data.read_text()).replace("levy", "rent", 1))
    assert "on other data" in cli(*train, "--resume")[2]
    monkeypatch.setattr("wholedoc.core.journal.SECONDS_WORTH_KEEPING", 1e-9)
    assert "Add --resume to go on with it, or --overwrite" in cli(*train)[2]
    assert "cannot be read" in cli("train", tmp_path / "typo.csv", *train[2:], "--overwrite")[2]
    data.write_text(original)
    assert "Add --resume to go on with it, or delete it" in cli(*train, "--overwrite")[2]
    assert any((tmp_path / "m.checkpoint").glob("*.pt"))
    steps.last = None
    assert cli(*train, "--overwrite", "--epochs", 0)[0] == 0
    assert names(tmp_path) == ["a.jsonl", "m"]


def test_after_ctrl_c_auto_resumes_and_replaces_its_interim_model(cli, data, encoder, steps, tmp_path, monkeypatch):
    monkeypatch.setattr("wholedoc.workflows.ladder._FEWEST_TO_TUNE", 1)
    train = "train", data, "-o", tmp_path / "m", "--encoder", encoder, "--epochs", 1
    steps.last, steps.death = 25, KeyboardInterrupt
    code, _, said = cli(*train)
    assert code == 130 and "--resume goes on from there" in said
    assert [step.settings["model"] for step in load(tmp_path / "m").model_.plan.steps] == ["linear", "hybrid"]
    steps.last = None
    (state,) = (tmp_path / "m.checkpoint").glob("*.pt")
    intact, interim = state.read_bytes(), (tmp_path / "m/model.json").read_bytes()
    state.write_bytes(intact[:100])
    assert "safe in" in cli(*train, "--resume")[2] and (tmp_path / "m/model.json").read_bytes() == interim
    shutil.rmtree(tmp_path / "m-2")
    state.write_bytes(intact)
    assert cli(*train, "--resume")[0] == 0
    assert [step.settings["model"] for step in load(tmp_path / "m").model_.plan.steps] == ["linear", "hybrid", "hat"]
    assert names(tmp_path) == ["a.jsonl", "m"]
    assert "already holds a model" in cli(*train, "--resume")[2]


def test_a_resumed_run_has_only_the_time_that_was_left(tmp_path):
    with pytest.raises(Killed), journalled(tmp_path / "c", resume=False) as journal:
        journal.notes.marks["late"] = 500
        journal.begin({}, "digest")
        raise Killed
    with journalled(tmp_path / "c", resume=True) as journal:
        deadline = Deadline(600)
        journal.reach("late")
        assert deadline.left == pytest.approx(100, abs=5)


def test_a_loop_that_is_resumed_keeps_its_own_share_of_the_time(make, steps, tmp_path, monkeypatch):
    def slowly(self, *arguments, real=Reader._add):
        skip(200 if arguments[1] and steps.last else 0)
        real(self, *arguments)

    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    monkeypatch.setattr(Reader, "_add", slowly)
    steps.last, clf = 25, make(time=900, epochs=0)
    with pytest.raises(Killed):
        clf.fit(*toys.single_label(), checkpoint=tmp_path / "c")
    steps.taken, steps.last = 20, None
    clf.fit(*toys.single_label(), checkpoint=tmp_path / "c")
    assert clf.model_.plan.choices["Training the head: steps"][-1] == 320  # all that it wanted


REALLY_KILLED = """
import os, signal, sys
from wholedoc.cli import main
from wholedoc.training import loop, saved_state
saved_state.SECONDS_BETWEEN_SAVES = saved_state._TIMES_A_SAVE = 0
real, steps = loop.Stepper.step, []

def step(*arguments):
    steps.append(real(*arguments))
    if len(steps) == 17:
        os.kill(os.getpid(), signal.SIGKILL)

loop.Stepper.step = step
main(sys.argv[1:])
"""


def test_resuming_after_a_real_kill_with_a_warm_cache(cli, data, encoder, tmp_path, empty_cache):
    train = "train", data, "--model", "hat", "--encoder", encoder, "--epochs", "1", "--device", "cpu", "--dtype", "fp32"
    killed = subprocess.run(
        [sys.executable, "-c", REALLY_KILLED, *train, "-o", tmp_path / "broken"],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    assert killed.returncode == -signal.SIGKILL and any((tmp_path / "broken.checkpoint").glob("*.pt"))
    (tmp_path / "broken.checkpoint/mine.pt").touch()
    assert cli(*train, "-o", tmp_path / "broken", "--resume")[0] == cli(*train, "-o", tmp_path / "whole")[0] == 0
    assert np.array_equal(load(tmp_path / "broken").predict_proba(NEW), load(tmp_path / "whole").predict_proba(NEW))
    assert names(tmp_path / "broken.checkpoint") == ["mine.pt"]


def test_resuming_refuses_an_encoder_that_has_changed(make, steps, tmp_path):
    toys.save_encoder(tmp_path / "e")
    clf, steps.last = make(encoder=str(tmp_path / "e")), 15
    with pytest.raises(Killed):
        clf.fit(*toys.single_label(), checkpoint=tmp_path / "c")
    toys.save_encoder(tmp_path / "e", loudness=2)
    with pytest.raises(InputError, match="has since changed"):
        clf.fit(*toys.single_label(), checkpoint=tmp_path / "c")


def test_python_and_pretraining_resume_too(make, steps, tmp_path):
    toys.save_encoder(tmp_path / "masking", head="AutoModelForMaskedLM", mask=True)
    texts, labels = toys.single_label(400)
    options = {"encoder": str(tmp_path / "masking"), "epochs": 6, "device": "cpu", "dtype": "fp32"}
    for run in (
        lambda name: pretrain(texts, tmp_path / name, resume=True, **options),
        lambda name: make().fit(texts[:60], labels[:60], checkpoint=tmp_path / f"{name}.c").predict_proba(NEW).tolist(),
    ):
        steps.taken, steps.last = 0, None
        whole, total = run("whole"), steps.taken
        steps.taken, steps.last = 0, total - 2
        with pytest.raises(Killed):
            run("broken")
        steps.taken, steps.last = 0, None
        assert run("broken") == whole
        assert steps.taken < total


def test_two_runs_cannot_share_an_output(cli, data, tmp_path):
    with journalled(tmp_path / "m.checkpoint", resume=False):
        assert "Another run is at work" in cli("train", data, "-o", tmp_path / "m")[2]


def test_a_users_own_folder_is_never_taken_for_a_checkpoint(cli, data, tmp_path):
    (tmp_path / "m.checkpoint").mkdir()
    (tmp_path / "m.checkpoint/mine.pt").touch()
    assert cli("train", data, "-o", tmp_path / "m", "--overwrite")[0] == 2
    assert names(tmp_path / "m.checkpoint") == ["mine.pt"]


KILL_AT = """
import os, signal, sys
from wholedoc import load
from wholedoc.cli import main
model, left, function = load(sys.argv[1]), int(sys.argv[2]), sys.argv[3]

def count(event, arguments):
    global left
    if event == function and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
main(sys.argv[4:]) if sys.argv[4:] else model.save(sys.argv[1], overwrite=True)
"""


@pytest.fixture
def saved(tmp_path):
    Classifier("linear").fit(*toys.single_label()).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(("event", "number"), [("os.mkdir", 2), ("os.rename", 1), ("os.rename", 2), ("os.remove", 2)])
def test_a_kill_while_saving_leaves_a_whole_model(saved, event, number):
    before = load(saved).predict_proba(NEW)
    assert subprocess.run([sys.executable, "-c", KILL_AT, saved, str(number), event]).returncode == -signal.SIGKILL
    assert np.array_equal(load(saved).predict_proba(NEW), before)
    load(saved).save(saved, overwrite=True)
    assert names(saved.parent) == ["model"]


def test_a_kill_while_predicting_leaves_the_old_output(cli, saved, data):
    (output := saved.parent / "out.csv").write_text("old")
    predict = "predict", saved, data, "-o", output
    assert subprocess.run([sys.executable, "-c", KILL_AT, saved, "1", "os.rename", *predict]).returncode < 0
    assert output.read_text() == "old"
    assert cli(*predict)[0] == 0
    assert names(saved.parent) == ["a.jsonl", "model", "out.csv"]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.parquet", "out.xlsx"])
def test_a_write_that_runs_out_of_room_leaves_the_old_output(saved, data, name):
    (output := saved.parent / name).write_text("old")
    small = "import resource as r, sys; r.setrlimit(r.RLIMIT_FSIZE, (900, 900)); from wholedoc.cli import main; main()"
    run = subprocess.run([sys.executable, "-Bc", small, "predict", saved, data, "-o", output], capture_output=True)
    assert (run.returncode, output.read_text()) == (2, "old")
    assert f"{name} cannot be written".encode() in run.stderr and b"Traceback" not in run.stderr
    assert names(saved.parent) == ["a.jsonl", "model", name]


def test_on_a_full_disk_the_old_model_stays_and_the_new_one_goes_elsewhere(
    cli, saved, data, monkeypatch, tmp_path_factory
):
    def full(path, content, real=Path.write_bytes):
        if path.is_relative_to(saved.parent):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, content)

    before = (saved / "model.json").read_bytes()
    monkeypatch.setattr(Path, "write_bytes", full)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("elsewhere")))
    code, _, said = cli("train", data, "-o", saved, "--model", "linear", "--overwrite")
    assert code == 2 and "Free some space" in said
    assert load(said.split("safe in ")[1].rstrip(".\n")).model_.summary.documents == 60
    assert ((saved / "model.json").read_bytes(), names(saved.parent)) == (before, ["a.jsonl", "model"])


def test_training_goes_on_when_a_checkpoint_cannot_be_written(make, steps, tmp_path, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(torch, "save", full)
    assert make().fit(*toys.single_label(), checkpoint=tmp_path / "c").score(*toys.single_label(seed=1)) > 0.9
    assert caplog.text.count("without further checkpoints") == 1


def with_memory_for(tokens, monkeypatch):
    def read(self, batch, real=HatEncoder.read):
        if len(batch.ids) > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(self, batch)

    monkeypatch.setattr(HatEncoder, "read", read)


def test_running_out_of_gpu_memory_shrinks_the_batch_and_changes_nothing_else(make, monkeypatch, caplog, tmp_path):
    monkeypatch.setenv("WHOLEDOC_CACHE_GB", "0")
    monkeypatch.setattr("wholedoc.models.neural.stages.gradient_tokens", lambda *_: 65_536)
    monkeypatch.setattr("wholedoc.nn.pooling.DROPOUT", 0)  # whose draws follow the batches' shapes
    many = toys.single_label(300, seed=3)[0]
    (roomy := make().fit(*toys.single_label())).save(tmp_path / "m")
    expected = roomy.predict_proba(many)
    with_memory_for(280, monkeypatch)
    assert load(tmp_path / "m", device="cpu", dtype="fp32").predict_proba(many) == pytest.approx(expected, abs=1e-5)
    assert make().fit(*toys.single_label()).predict_proba(many) == pytest.approx(expected, abs=1e-3)
    assert "batches of 1/256 the size" in caplog.text  # which only a backward pass needs
    with_memory_for(1, monkeypatch)
    with pytest.raises(InputError, match=r"too little memory.*--device cpu"):
        roomy.predict(many)


def test_a_model_too_large_for_the_gpu_is_not_called_damaged(make, tmp_path, monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    make(epochs=0).fit(*toys.single_label()).save(tmp_path / "m")
    monkeypatch.setattr(torch.nn.Module, "to", too_large)
    with pytest.raises(InputError, match="does not fit in the GPU's memory"):
        load(tmp_path / "m")
    with pytest.raises(InputError, match="too little memory"):
        make().fit(*toys.single_label())


def test_one_changed_bit_in_the_weights_is_noticed(saved):
    content = bytearray((saved / "model.safetensors").read_bytes())
    content[-5] ^= 1
    (saved / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged.*model\.safetensors is not as it was saved.*fresh copy"):
        load(saved)


def test_a_damaged_cache_entry_is_made_again_and_a_damaged_cache_is_passed_by(empty_cache, caplog):
    Cache().put({"large": b"a" * 100_000, "small": b"b"})
    (file,) = empty_cache.rglob("*.val")
    file.write_bytes(file.read_bytes()[:50_000])
    assert Cache().get(["large", "small"]) == [None, b"b"]
    shutil.rmtree(empty_cache)
    (empty_cache / "vectors").mkdir(parents=True)
    (empty_cache / "vectors/cache.db").write_bytes(b"rubbish" * 1000)
    assert Cache().get(["small"]) == [None]
    assert f"Delete {empty_cache / 'vectors'}" in caplog.text


def edited(path, change):
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("way", ["link", "files", "checksums"])
def test_a_folder_that_points_outside_itself_is_refused(saved, way):
    if way == "link":
        (saved / "words.json").symlink_to((saved / "words.json").rename(saved.parent / "words.json"))
    else:
        edited(saved / "model.json", lambda manifest: manifest.update({way: {"../secret": 0}}))
    with pytest.raises(InputError, match="points outside itself"):
        load(saved)


def test_loading_follows_no_name_in_the_folder_to_code_or_to_a_file(make, tmp_path, monkeypatch):
    toys.save_encoder(tmp_path / "encoder", "mpnet")
    (clf := make(encoder=str(tmp_path / "encoder"), epochs=0).fit(*toys.single_label())).save(tmp_path / "m")
    shutil.rmtree(tmp_path / "encoder")
    (tmp_path / "m/code.py").write_text("raise SystemExit('It ran.')")
    hostile = {"auto_map": {"AutoModel": "code.Model"}, "attn_implementation": "kernels-community/flash-attn"}
    edited(tmp_path / "m/encoder.json", lambda saved: saved["adapted"].update(hostile, _attn_implementation="a/b"))
    edited(tmp_path / "m/model.json", lambda saved: saved["spec"].update(encoder="/absent", descriptions="/absent"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("It used the network."))
    assert np.array_equal(load(tmp_path / "m", device="cpu", dtype="fp32").predict_proba(NEW), clf.predict_proba(NEW))
    for kind in "timm_backbone", "mra":
        edited(tmp_path / "m/encoder.json", lambda saved, kind=kind: saved["adapted"].update(model_type=kind))
        with pytest.raises(InputError, match="is no encoder"):
            load(tmp_path / "m")
