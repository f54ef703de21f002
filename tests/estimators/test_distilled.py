"""A small network that learns from a trained model."""

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from bob_fas_cmfl import (
    CMFL,
    Detector,
    DinoCMFL,
    DinoOC,
    Distilled,
    PadError,
    load_model,
    save_model,
)
from bob_fas_cmfl.cache.keys import model_key
from bob_fas_cmfl.deployment.onnx_export import export_onnx
from bob_fas_cmfl.networks.mobilenet import MobileNet
from bob_fas_cmfl.networks.tensor_files import TensorFile

SIDE = 42


def pictures(count, seed):
    """Return scenes of one colour each, which a random teacher can tell apart."""
    rng = np.random.default_rng(seed)
    colours = rng.integers(30, 220, (count, 4, 1, 1))
    return (colours + rng.integers(0, 20, (count, 4, SIDE, SIDE))).astype(np.uint8)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    path = tmp_path_factory.mktemp("teacher") / "model.safetensors"
    model = DinoOC(channels=("scene",), weights=None, epochs=1, views=1, verbose=False)
    save_model(model.fit(pictures(4, 0)), path)
    return path


def student(teacher, **parameters):
    return Distilled(teacher=teacher, weights=None, verbose=False, **parameters)


def test_the_network_is_timms(tmp_path):
    theirs = timm.create_model("mobilenetv3_small_100", num_classes=0).train()
    faces = torch.from_numpy(pictures(8, 0))
    ours = MobileNet().eval()
    for _ in range(30):  # This gives the normalisation some statistics.
        theirs(ours.scaling(faces[:, :3]))
    save_file(theirs.eval().state_dict(), tmp_path / "timm.safetensors")
    ours.load_pretrained(TensorFile.read(tmp_path / "timm.safetensors"))
    expected = theirs(ours.scaling(faces[:, :3]))
    assert expected.std(dim=0).max() > 0.01
    for network in (ours, ours.folded(torch.float32)):
        torch.testing.assert_close(network(faces), expected, atol=1e-4, rtol=1e-4)


def test_it_learns_the_teachers_scores_and_comes_back_small(teacher, tmp_path):
    model = student(teacher, views=0, epochs=12, batch_size=16, learning_rate=2e-3)
    model.fit(pictures(96, 1), np.ones(96))
    new = pictures(40, 2)
    scores = model.decision_function(new)
    assert np.corrcoef(scores, load_model(teacher).decision_function(new))[0, 1] > 0.5

    save_model(model, path := tmp_path / "small.safetensors")
    assert load_model(path).decision_function(new) == pytest.approx(scores, abs=1e-4)
    assert export_onnx(Detector(path), tmp_path / "small.onnx") <= 1e-4
    assert (tmp_path / "small.onnx").stat().st_size < 10**7


def test_a_changed_teacher_changes_the_cache_key(tmp_path):
    model, keys = student(tmp_path / "teacher"), set()
    for content in ("first", "another"):
        (tmp_path / "teacher").write_text(content)
        keys.add(model_key(model, model.runtime(), []))
    assert len(keys) == 2


def test_an_unsuitable_teacher_is_explained(teacher, tmp_path):
    X, y = pictures(4, 0), [0, 1, 0, 1]
    with pytest.raises(PadError, match="no head for rgb"):
        student(teacher, channels=("rgb",)).fit(X, y)
    with pytest.raises(PadError, match=f"cropper__size={SIDE}"):
        student(teacher).fit(X[..., :32, :32], y)
    other = CMFL(backbone="test_resnet", weights=None, epochs=0).fit(X, y)
    save_model(other, tmp_path / "cmfl.safetensors")
    with pytest.raises(PadError, match="cannot be a teacher"):
        student(tmp_path / "cmfl.safetensors", channels=("rgb",)).fit(X, y)


def test_it_learns_from_a_teacher_with_several_branches(tmp_path):
    X, y = pictures(8, 0), np.arange(8) % 2
    other = DinoCMFL(weights=None, epochs=1, views=0, verbose=False).fit(X, y)
    save_model(other, path := tmp_path / "both.safetensors")
    model = student(path, channels=("rgb",), views=0, epochs=6, batch_size=8)
    assert model.fit(X, y).history_[-1] < model.history_[0]
    # The teacher's boundary is 0, and the student's is that on its own scale.
    scores = other.head_scores(X)["rgb"]
    assert model.network_.boundary == pytest.approx(-scores.mean() / scores.std(), 1e-3)
