import json
import os

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from bob_fas_cmfl import CMFL, HypOC, load_model, save_model

from helpers import random_faces

X, Y = random_faces()
SMALL = {"weights": None, "epochs": 1, "verbose": False}


@pytest.fixture
def saved(tmp_path):
    save_model(CMFL(**SMALL).fit(X, Y), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, **changes):
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["bob_fas_cmfl"])
    text = json.dumps({**description, **changes})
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
