from concurrent.futures import ThreadPoolExecutor
from copy import copy

import numpy as np
import pytest
import torch
from distributed.protocol import deserialize, serialize
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import CMFL, MCCNNOCCLGMM, HypOC, transformer

from helpers import random_faces

X, Y = random_faces()
SMALL = {"weights": None, "epochs": 1, "batch_size": 3, "verbose": False}
BASELINES = {}
ESTIMATORS = {
    "cmfl-extractor": SMALL,
    "hyp-oc-extractor": {**SMALL, "layer_widths": (16, 8)},
}


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    return transformer(request.param, **ESTIMATORS[request.param]).fit(X, Y)


@pytest.fixture(scope="module")
def cmfl():
    return CMFL(**SMALL).fit(X, Y)


def test_the_seed_alone_decides(fitted):
    scores = fitted.decision_function(X)
    assert np.array_equal(clone(fitted).fit(X, Y).decision_function(X), scores)
    other = clone(fitted).set_params(random_state=1).fit(X, Y)
    assert not np.allclose(other.decision_function(X), scores)


def test_fits_in_several_threads_do_not_share_their_randomness():
    model = CMFL(**{**SMALL, "epochs": 3}, backbone="test_resnet")
    with ThreadPoolExecutor(3) as pool:
        histories = pool.map(lambda _: tuple(clone(model).fit(X, Y).history_), range(3))
    assert len(set(histories)) == 1


def test_it_survives_dasks_serialisation(fitted):
    scores = deserialize(*serialize(fitted)).decision_function(X)
    assert scores == pytest.approx(fitted.decision_function(X), abs=1e-4)


def test_it_serves_as_an_extractor(fitted):
    assert fitted.transform(X).shape == (8, 768 if isinstance(fitted, CMFL) else 4096)
    model = make_pipeline(clone(fitted), LogisticRegression(C=1e4)).fit(X, Y)
    assert model.score(*random_faces(seed=1)) == 1


def test_precision_can_change_after_fitting(fitted):
    exact = copy(fitted).set_params(precision="float32")
    exact = exact.decision_function(X)
    reduced = copy(fitted).set_params(precision="bfloat16")
    scores = reduced.decision_function(X)
    assert scores == pytest.approx(exact, abs=0.05)
    assert not np.array_equal(scores, exact)
    assert len(set(scores)) == len(X)


def test_training_in_reduced_precision(fitted):
    reduced = clone(fitted).set_params(precision="bfloat16").fit(X, Y)
    assert reduced.history_ == pytest.approx(fitted.history_, rel=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_cpus_scores(fitted):
    scores = [
        copy(fitted).set_params(device=device, precision="float32").decision_function(X)
        for device in ("cpu", "cuda")
    ]
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)


@pytest.mark.parametrize(
    ("faces", "message"),
    [
        (X / 255, "needs uint8 faces"),
        (X.transpose(0, 2, 3, 1), "needs uint8 faces"),
        (X[:, :2], "needs uint8 faces"),
        (X[0], "needs uint8 faces"),
        (X[:0], "no faces"),
        (random_faces(side=48)[0], r"FaceCropper\(size=32\)"),
    ],
)
def test_bad_faces_are_explained(fitted, faces, message):
    with pytest.raises(ValueError, match=message):
        fitted.decision_function(faces)


def test_scoring_needs_a_fit(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (CMFL(channels=("rgb", "sonar")), Y, "channels must be"),
        (CMFL(channels=("rgb", "rgb")), Y, "2 or more different"),
        (CMFL(head="dept"), Y, "Did you mean 'depth'"),
        (CMFL(epochs=2.5), Y, "epochs must be a whole number"),
        (CMFL(), np.ones(8), "no attack to train on"),
        (CMFL(), Y * 2 - 1, "1 for bona fide"),
        (CMFL(weights="absent.pth"), Y, "absent.pth does not exist"),
        (HypOC(curvature=-1), Y, "curvature must be a number above 0"),
        (HypOC(backbone="resnet5"), Y, "Did you mean 'resnet50'"),
        (HypOC(backbone="resnet50.none"), Y, "Unknown backbone"),
        (HypOC(backbone="resnet50"), Y, "pretrained, imagenet"),
        (CMFL(weights=None, validation_share=0.5), [1, 0] + [0] * 6, "held out"),
        (HypOC(), np.zeros(8), "no bona fide face"),
    ],
)
def test_bad_parameters_and_labels_are_refused(estimator, labels, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, labels)


@pytest.mark.parametrize(("head", "planes"), [("rgb", [0, 1, 2]), ("depth", [3])])
def test_each_cmfl_head_scores_alone(cmfl, head, planes):
    single = copy(cmfl).set_params(head=head)
    expected = cmfl.head_scores(X)[head]
    assert single.decision_function(X[:, planes]) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(single.decision_function(X), expected)


def test_the_joint_head_never_falls_back_on_colour(cmfl):
    with pytest.raises(ValueError, match="rgb, depth"):
        cmfl.decision_function(X[:, :3])


def test_cmfl_takes_more_channels():
    faces, _ = random_faces(planes=5)
    model = CMFL(channels=["thermal", "rgb", "infrared"], **SMALL).fit(faces, Y)
    assert list(model.head_scores(faces)) == ["joint", "thermal", "rgb", "infrared"]


def test_hyp_oc_never_sees_an_attack():
    model = HypOC(**ESTIMATORS["hyp-oc-extractor"])
    with_attacks = clone(model).fit(X, Y).decision_function(X)
    assert np.array_equal(model.fit(X[Y == 1, :3]).decision_function(X), with_attacks)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        *((CMFL, c) for c in ({"alpha": 2}, {"gamma": 1}, {"branch_weight": 0.2})),
        *((CMFL, {name: value}) for name, value in CMFL.reference.parameters.items()),
        (HypOC, {"noise_mean": "zero"}),
        (HypOC, {"clip_radius": None}),
        (HypOC, {"clip_radius": 0.01}),
        (HypOC, {"hyperbolic": False}),
        (HypOC, {"confusion_weight": 0}),
        (HypOC, {"curvature": 1}),
    ],
)
def test_every_ablation_changes_what_is_learned(kind, change):
    base = {
        **SMALL,
        **({"layer_widths": (16, 8), "clip_radius": 0.1} if kind is HypOC else {}),
    }
    if "precision" in change:  # What "auto" means depends on the machine.
        base["precision"] = "bfloat16"
    if (key := (kind, base.get("precision"))) not in BASELINES:
        BASELINES[key] = kind(**base).fit(X, Y).decision_function(X)
    scores = kind(**{**base, **change}).fit(X, Y).decision_function(X)
    assert np.isfinite(scores).all()
    assert not np.array_equal(scores, BASELINES[key])


def test_whole_subjects_are_held_out():
    subjects = np.repeat(list("abcdefghij"), 4)
    held = CMFL(validation_share=0.2).held_out(np.arange(40) % 2, subjects)
    assert (len(held), len(set(subjects[held]))) == (8, 2)


def test_a_collapsed_embedding_is_an_error_not_a_row_of_ties():
    with pytest.raises(ValueError, match="the same embedding"):
        MCCNNOCCLGMM(learning_rate=0.003, **SMALL).fit(X, Y)
