"""The stored densities against scikit-learn's and SciPy's own answers."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.optimize import minimize
from sklearn.covariance import LedoitWolf
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture
from sklearn.svm import OneClassSVM

from bob_fas_cmfl import OCGMM, OCSVM, SVDD, Mahalanobis, load_model, save_model

from helpers import random_faces

RNG = np.random.default_rng(0)
TRAIN, TEST = RNG.normal(size=(40, 5)), RNG.normal(size=(30, 5)) * 1.5


def scores(estimator, train=TRAIN, test=TEST):
    density = estimator.density()
    estimator.fit_density(density, train)
    return density(torch.tensor(test, dtype=torch.float32))[:, 0].numpy()


def test_oc_svm():
    machine = OneClassSVM(nu=0.1, tol=1e-6).fit(TRAIN)
    decisions = machine.offset_ * np.expm1(scores(OCSVM()))
    assert decisions == pytest.approx(machine.decision_function(TEST), abs=1e-5)


def test_svdd_solves_its_own_dual():
    kernel = rbf_kernel(TRAIN, gamma=0.3)
    weights = minimize(
        lambda a: a @ kernel @ a - a @ kernel.diagonal(),
        np.full(40, 1 / 40),
        bounds=[(0, 0.9)] * 40,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        tol=1e-12,
    ).x
    # The distance to the centre is a constant less twice this sum.
    sums = rbf_kernel(TEST, TRAIN, gamma=0.3) @ weights
    expected = np.log(sums / (weights @ kernel @ weights))
    assert scores(SVDD()) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("components", [1, 3])
def test_oc_gmm(components):
    ridge = 0.01 * TRAIN.var(axis=0).mean()
    mixture = GaussianMixture(components, reg_covar=ridge, random_state=0).fit(TRAIN)
    expected = mixture.score_samples(TEST) / 5
    assert scores(OCGMM(components=components)) == pytest.approx(expected, abs=1e-4)


def test_mahalanobis():
    correlated = TRAIN @ RNG.normal(size=(5, 5))
    expected = -np.sqrt(LedoitWolf().fit(correlated).mahalanobis(TEST) / 5)
    assert scores(Mahalanobis(), correlated) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("estimator", [OCSVM(), SVDD(), OCGMM(), Mahalanobis()])
@pytest.mark.parametrize("faces", [[0, 1], [0, 0, 0], list(range(10))])
def test_few_faces_and_far_features_give_no_ties(estimator, faces):
    train, test = 30 * RNG.normal(size=(2, 10, 300))
    found = scores(
        estimator, train[faces], np.vstack([train[faces][:1], test, 9 * test])
    )
    assert np.isfinite(found).all()
    assert len(set(found)) == len(found)
    assert found[0] > found[1:11].max() > found[1:11].min() > found[11:].max()


def test_svdd_without_a_solution_is_refused():
    with pytest.raises(ValueError, match="Raise C above 1/40"):
        scores(SVDD(C=0.01))


@pytest.mark.parametrize("kind", [Mahalanobis, OCGMM])
def test_without_a_threshold_a_density_accepts_its_training_faces(kind, tmp_path):
    X, y = random_faces(40, planes=3)
    model = kind(backbone="test_resnet", weights=None).fit(X[y == 1])
    save_model(model, tmp_path / "model.safetensors")
    for own in (model, load_model(tmp_path / "model.safetensors")):
        assert own.predict(X[y == 1]).mean() >= 0.95
        assert not own.predict(X[y == 0]).any()


def test_a_file_of_weights_fills_the_whole_encoder(tmp_path):
    faces = np.random.default_rng(0).integers(0, 256, (4, 3, 32, 32), np.uint8)
    options = {"backbone": "test_resnet", "verbose": False}
    drawn = OCSVM(weights=None, **options).fit(faces)
    save_file(drawn.network_.encoder.model.state_dict(), tmp_path / "own.safetensors")
    loaded = OCSVM(weights=tmp_path / "own.safetensors", **options).fit(faces)
    assert np.array_equal(loaded.transform(faces), drawn.transform(faces))
