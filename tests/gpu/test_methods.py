"""``make test-gpu``: every method on a GPU, against the CPU. It needs no Bob."""

import os
import signal
from functools import cache
from importlib.metadata import entry_points
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch
from sklearn.base import clone

from bob_fas_cmfl import CMFL, Detector, PadError, load_model, save_model
from bob_fas_cmfl.deployment.onnx_export import export_onnx
from bob_fas_cmfl.training import checkpoints

pytestmark = pytest.mark.gpu
# With "cpu" here, these tests can be tried where there is no GPU.
DEVICE = os.environ.get("TESTED_DEVICE", "cuda")
CLASSES = {
    entry.name.removesuffix("-extractor"): entry
    for entry in entry_points(group="bob.pad.transformer")
    if entry.module.startswith("bob_fas_cmfl.estimators")
}
FOLDER = TemporaryDirectory()
SMALL = {
    "weights": None,
    "epochs": 3,
    "batch_size": 8,
    "learning_rate": 1e-5,
    "ascent_steps": 1,
    "layer_widths": (64, 16),
    "views": 1,
    "verbose": False,
    "precision": "float32",
    "device": DEVICE,
}


@cache
def teacher_file():
    teacher = small("dino-oc", channels=("scene",), device="cpu", epochs=0)
    file = Path(FOLDER.name, "teacher.safetensors")
    save_model(teacher.fit(*faces_for(teacher)), file)
    return file


def small(name, **changes):
    estimator = CLASSES[name].load()()
    if name == "distilled":
        estimator.teacher = teacher_file()
    if name == "dino-oc":
        estimator.channels = ("scene", "depth")
    known = {k: v for k, v in SMALL.items() if k in estimator.get_params()}
    return estimator.set_params(**{**known, **changes})


def faces_for(estimator):
    rng, labels = np.random.default_rng(0), np.arange(24) % 2
    coarse = rng.integers(0, 100, (24, sum(estimator.planes), 9, 9))
    pixels = coarse.repeat(8, 2).repeat(8, 3) + 120 * labels[:, None, None, None]
    return pixels.astype(np.uint8), labels


def relative_gap(found, expected):
    return np.max(np.abs(found - expected) / np.maximum(1, np.abs(expected)))


@pytest.mark.parametrize("name", CLASSES)
def test_it_trains_scores_and_exports_as_on_a_cpu(name, tmp_path):
    X, y = faces_for(estimator := small(name))
    scores = estimator.fit(X, y).decision_function(X)
    assert next(estimator.network_.parameters()).device.type == DEVICE
    assert np.array_equal(clone(estimator).fit(X, y).decision_function(X), scores)

    save_model(estimator, tmp_path / "model.safetensors")
    on_cpu = load_model(tmp_path / "model.safetensors").set_params(device="cpu")
    assert relative_gap(scores, on_cpu.decision_function(X)) <= 1e-4
    assert export_onnx(Detector(estimator), tmp_path / "model.onnx") <= 1e-4

    reduced = small(name, precision="bfloat16").fit(X, y).decision_function(X)
    assert np.isfinite(reduced).all()
    assert len(set(reduced)) > 20


@pytest.mark.parametrize("name", ["cmfl", "mc-pixbis", "dino-cmfl"])
def test_the_first_loss_is_the_cpus(name):
    """Training draws its random numbers on the device, so only the start is equal."""
    estimator = small(name, epochs=1, batch_size=64)
    X, y = faces_for(estimator)
    X = np.maximum(X, X[..., ::-1])  # Mirroring then changes nothing.
    losses = [
        clone(estimator).set_params(device=device).fit(X, y).history_
        for device in (DEVICE, "cpu")
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def train_until_killed(name, checkpoint):
    def log(losses):
        if len(losses["loss"]) == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoints._MAX_SHARE_OF_TIME = np.inf
    estimator = small(name)
    estimator.fit(*faces_for(estimator), checkpoint=checkpoint, log=log)


# The others are fitted at once on frozen features.
@pytest.mark.parametrize(
    "name",
    [
        n
        for n, entry in CLASSES.items()
        if hasattr(entry.load(), "epochs") and "dino" not in n
    ],
)
def test_a_killed_training_goes_on_to_the_same_scores(name, tmp_path, capsys):
    checkpoint = tmp_path / "checkpoint"
    process = get_context("spawn").Process(
        target=train_until_killed, args=(name, checkpoint)
    )
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    X, y = faces_for(small(name))
    resumed = small(name).fit(X, y, checkpoint=checkpoint).decision_function(X)
    assert "goes on after epoch 2" in capsys.readouterr().err
    assert np.array_equal(resumed, small(name).fit(X, y).decision_function(X))


@pytest.mark.skipif(DEVICE == "cpu", reason="It needs a GPU's memory")
@pytest.mark.parametrize("megabytes", [1, 300])
def test_running_out_of_memory_is_explained(megabytes):
    X, y = np.zeros((64, 4, 224, 224), np.uint8), np.arange(64) % 2
    estimator = CMFL(weights=None, epochs=1, device=DEVICE, verbose=False)
    trained = clone(estimator).set_params(epochs=0).fit(X, y)
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(megabytes * 2**20 / total)
    try:
        with pytest.raises(PadError, match=r"ran out of memory.*batch_size"):
            estimator.fit(X, y)
        if megabytes == 1:
            with pytest.raises(PadError, match=r"ran out of memory.*cpu"):
                trained.decision_function(X)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
