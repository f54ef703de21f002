import json
import lzma
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from bob_fas_cmfl import CMFL, Detector, HypOC, load_model, save_model
from bob_fas_cmfl.estimators.model_file import FORMAT_VERSION

from helpers import draw, random_faces

X, Y = random_faces()
SMALL = {"weights": None, "epochs": 1, "verbose": False}


@pytest.fixture
def saved(tmp_path):
    save_model(CMFL(**SMALL).fit(X, Y), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, **changes):
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["bob_fas_cmfl"])
    text = json.dumps({**description, "crc": None, **changes})
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"bob_fas_cmfl": text})


@pytest.mark.parametrize(
    "estimator", [CMFL(head="depth", **SMALL), HypOC(layer_widths=(9, 5), **SMALL)]
)
def test_a_model_comes_back_whole(tmp_path, estimator):
    scores = estimator.fit(X, Y).decision_function(X)
    estimator.thresholds_ = {estimator.head: {"frame": float(np.median(scores))}}
    save_model(estimator, tmp_path / "a.safetensors")
    loaded = load_model(tmp_path / "a.safetensors")
    assert loaded.get_params() == estimator.get_params()
    assert np.array_equal(loaded.decision_function(X), scores)
    assert loaded.predict(X).sum() == 4


def test_a_parameter_changed_after_fitting_does_not_reach_the_file(tmp_path):
    estimator = HypOC(layer_widths=(9, 5), **SMALL).fit(X, Y)
    save_model(estimator.set_params(curvature=2.0), tmp_path / "a.safetensors")
    scores = load_model(tmp_path / "a.safetensors").decision_function(X)
    assert np.array_equal(scores, estimator.decision_function(X))


def test_a_loaded_model_no_longer_depends_on_its_file(saved):
    model = load_model(saved)
    before = model.decision_function(X)
    with saved.open("r+b") as file:
        file.write(bytes(saved.stat().st_size))
    assert np.array_equal(model.decision_function(X), before)


def test_the_umask_decides_who_reads_it(saved):
    os.umask(mask := os.umask(0))
    assert saved.stat().st_mode & 0o777 == 0o666 & ~mask
    assert os.listdir(saved.parent) == [saved.name]


def test_a_file_cannot_name_code_to_import(saved):
    rewrite(saved, estimator={"name": "os:system", "parameters": {}})
    with pytest.raises(ValueError, match="Unknown transformer 'os:system'"):
        load_model(saved)


def test_a_newer_format_is_refused(saved):
    rewrite(saved, format_version=99)
    with pytest.raises(ValueError, match="Upgrade the package"):
        load_model(saved)


def test_a_truncated_file_is_named(saved):
    saved.write_bytes(saved.read_bytes()[:100_000])
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        load_model(saved)


def stored(tmp_path, version=1):
    """Return a tiny model, as the release that brought this format wrote it."""
    packed = Path(__file__).parents[1] / f"stored/model-format-{version}.safetensors.xz"
    (tmp_path / "old.safetensors").write_bytes(lzma.decompress(packed.read_bytes()))
    return tmp_path / "old.safetensors"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens_whole(tmp_path, version):
    detector = Detector(stored(tmp_path, version), "rgb")
    faces = np.random.default_rng(0).integers(0, 256, (8, 4, 32, 32), np.uint8)[:3]
    expected = [0.382537, 0.364534, 0.368175]
    assert detector.model.head_scores(faces)["joint"] == pytest.approx(
        expected, abs=1e-5
    )
    (decision,) = detector.score(draw()[0].transpose(2, 0, 1))
    assert (decision.decision, decision.threshold) == ("bonafide", -5)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("cmfl-extractor", "os:system"),
        ("cmfl-extractor", "face-cropper"),
        ("face-cropper", "cmfl-extractor"),
        ("test_resnet", "hf-hub:somebody/code"),
        ("test_resnet", "local-dir:/tmp"),
    ],
)
def test_a_file_names_no_code_but_its_registered_kind(tmp_path, old, new):
    path = stored(tmp_path)
    with safe_open(path, "pt") as file:
        metadata = {
            key: text.replace(old, new) for key, text in file.metadata().items()
        }
    save_file(load_file(path), tmp_path / "edited.safetensors", metadata)
    with pytest.raises(ValueError, match=r"edited\.safetensors"):
        Detector(tmp_path / "edited.safetensors")


def test_a_flipped_bit_is_noticed(tmp_path):
    save_model(load_model(stored(tmp_path)), path := tmp_path / "new.safetensors")
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)
