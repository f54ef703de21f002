"""Each registered method that needs no teacher is tested with the demo's settings."""

from importlib.metadata import entry_points

import numpy as np
import pytest
import torch
from clapper.config import load
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from bob_fas_cmfl import load_model, save_model
from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.captures.faces import FaceArray
from bob_fas_cmfl.pipeline.context import Context

METHODS = [
    entry.name
    for entry in entry_points(group="bob.pad.pipeline")
    if entry.module.startswith("bob_fas_cmfl")
]
# Three repeat another's class. The others are heavy, and have smaller tests elsewhere.
SLOW = {"cmfl-reference", "hyp-oc-reference", "rgbd-mh-bce"}
SLOW |= {"mc-resnet-dlas", "mccnn-occl-gmm", "oc-gmm", "mc-pixbis", "cmfl"}
SLOW |= {"ad-fpad", "oc-cnn", "drocc", "mahalanobis", "svdd", "dino-oc"}


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return Context(cache=Cache(tmp_path_factory.mktemp("cache")))


def test_the_registered_names():
    assert len(METHODS) == 18
    assert set(METHODS) <= entry_points(group="bob.pad.config").names


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW))
        for n in METHODS
        if n != "distilled"
    ],
)
def test_it_learns_the_demo_and_comes_back_from_its_file(name, context, tmp_path):
    configs = load(["demo", name], entry_point_group="bob.pad.config")
    pipeline, training = clone(configs.pipeline), configs.database.fit_samples()
    if "classifier__layer_widths" in pipeline.get_params():  # These take 100 MB.
        pipeline.set_params(classifier__layer_widths=(512, 128))
    if name == "dino-oc":  # Its depth network's views grow with the epochs.
        pipeline.set_params(classifier__epochs=4)
    pipeline.fit(training, context=context)
    estimator = pipeline.classifier_.network

    samples = configs.database.predict_samples("dev")
    # A method on colour cannot see the attack that shows only in depth.
    visible = [s for s in samples if s.pai != "photo" or "depth" in estimator.channels]
    frames = pipeline.crop(visible, "dev")
    X = FaceArray([frame.data for frame in frames], estimator.channels)
    scores = estimator.decision_function(X)
    assert roc_auc_score([frame.is_bonafide for frame in frames], scores) > 0.6
    assert len(set(scores)) > 0.9 * len(scores)

    save_model(estimator, tmp_path / "model.safetensors")
    few = np.asarray(X)[:16]
    random_state = torch.get_rng_state()
    loaded = load_model(tmp_path / "model.safetensors")
    assert torch.equal(torch.get_rng_state(), random_state)
    assert loaded.decision_function(few) == pytest.approx(scores[:16], abs=1e-4)
    assert loaded.transform(few).ndim == 2
    (tmp_path / "model.safetensors").unlink()

    if estimator.one_class:
        y = np.array([frame.is_bonafide for frame in frames[:16]])
        short = clone(estimator).set_params(
            **({"epochs": 1} if estimator.history_ else {})
        )
        with_attacks = short.fit(few, y).decision_function(few)
        assert np.array_equal(short.fit(few[y]).decision_function(few), with_attacks)
