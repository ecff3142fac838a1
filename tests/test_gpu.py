import random

import numpy as np
import pytest
import torch

from wholedoc import Document, load

import toys

DEVICES = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
SETTINGS = [
    pytest.param(device, dtype, marks=pytest.mark.skipif(not DEVICES[device], reason=f"there is no {device} device"))
    for device, dtype in [("cuda", "auto"), ("cuda", "fp16"), ("cuda", "fp32"), ("mps", "auto")]
]


@pytest.mark.parametrize("model", ["hat", "robert", "tobert", "cnn", "magnet", "bertg", "gcn"])
@pytest.mark.parametrize(("device", "dtype"), SETTINGS)
def test_trains_on_a_gpu_and_predicts_the_same_on_a_cpu(make, model, device, dtype, tmp_path):
    texts, labels = toys.single_label()
    clf = make(model, device=device, dtype=dtype, epochs=8).fit(
        [*texts, toys.filler(random.Random(0), 200)], [*labels, "tax"]
    )
    neural = getattr(clf.model_.model, "encoder", clf.model_.model)
    assert neural.network.head.weight.device.type == device
    assert clf.score(*toys.single_label(seed=1)) >= 0.95
    clf.save(tmp_path / "model")
    on_cpu = load(tmp_path / "model", device="cpu", dtype="fp32")
    assert clf.predict_proba(texts) == pytest.approx(on_cpu.predict_proba(texts), abs=0.02)


@pytest.mark.parametrize(("device", "dtype"), SETTINGS)
def test_a_short_text_scores_the_same_beside_a_long_one(make, device, dtype):
    clf = make(device=device, dtype=dtype).fit(*toys.single_label())
    together = clf.predict_proba(["Rent.", toys.filler(random.Random(0), 5000)])
    assert np.isfinite(together).all()
    assert together[:1] == pytest.approx(clf.predict_proba(["Rent."]), abs=1e-4 if dtype == "fp32" else 0.02)


@pytest.mark.skipif(not DEVICES["cuda"], reason="there is no cuda device")
def test_flash_attention_gives_the_scores_of_padded_attention(make, monkeypatch):
    clf, texts = (
        make(device="cuda", dtype="auto", layout="SD|SD").fit(*toys.single_label()),
        toys.single_label(seed=1)[0],
    )
    if not clf.model_.model.in_format("fp16").runtime.packing.unpadded:
        pytest.skip("this GPU has no FlashAttention")
    model, documents = clf.model_.model.in_format("fp16"), [*map(Document, texts)]
    unpadded = model.scores(documents)
    monkeypatch.setattr("wholedoc.training.runtime._has_flash", lambda: False)
    assert unpadded == pytest.approx(model.scores(documents), abs=0.05)
