import math

import numpy as np
import pytest
import torch

from bob_fas_cmfl import HypOC
from bob_fas_cmfl.networks.hyperbolic import clip_features
from bob_fas_cmfl.networks.poincare import Ball, PoincareClassifier
from bob_fas_cmfl.networks.pseudo_negatives import PseudoNegatives, pairwise_confusion

C = 0.1
ROOT = math.sqrt(C)
DISTANCE = math.acosh(1 + 2 * C * 2 / (1 - C) ** 2) / ROOT  # From (1, 0) to (0, 1).
PRECISIONS = [torch.float32, torch.float64]


def mobius(u, v):
    top = (1 + 2 * C * u @ v + C * v @ v) * u + (1 - C * u @ u) * v
    return top / (1 + 2 * C * u @ v + C**2 * (u @ u) * (v @ v))


def expmap0(u):
    return np.tanh(ROOT * np.linalg.norm(u)) * u / (ROOT * np.linalg.norm(u))


def test_the_heads_published_number_of_parameters():
    with torch.device("meta"):
        network = HypOC().build_network((224, 224))
    head = [*network.reduction.parameters(), *network.classifier.parameters()]
    assert sum(parameter.numel() for parameter in head) == 42_334_440
    trained = {
        n.split(".")[1]
        for n, p in network.encoder.named_parameters()
        if p.requires_grad
    }
    assert trained == {"conv5_1", "conv5_2", "conv5_3", "fc6"}


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_hyp_pc_worked_example(dtype):
    value = pairwise_confusion(torch.eye(2, dtype=dtype), Ball(C).distance)
    assert value.item() == pytest.approx(DISTANCE / 2, abs=1e-6)
    # The authors' values have 1e-5 added to a denominator.
    assert value.item() == pytest.approx(1.5129458, abs=2e-5)
    value = pairwise_confusion(torch.eye(2, dtype=dtype), Ball(C).arctan_distance)
    assert value.item() == pytest.approx(1.3239811, abs=2e-5)


def test_the_last_point_of_an_odd_batch_has_no_partner():
    points = torch.tensor([[1.0, 0], [0, 1], [2, 2]])
    assert pairwise_confusion(points, Ball(C).distance).item() == pytest.approx(
        DISTANCE / 3
    )


def test_clipped_features_reach_no_further_than_1_770():
    features = clip_features(torch.tensor([[30.0, 40], [0.3, 0.4]]), 2)
    assert features.norm(dim=1).tolist() == pytest.approx([2, 0.5], abs=1e-5)
    assert PoincareClassifier(2, C).project(features)[0].norm().item() == pytest.approx(
        1.770, abs=1e-3
    )


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_logits_follow_the_papers_equations(dtype):
    torch.manual_seed(0)
    classifier = PoincareClassifier(5, C).to(dtype).requires_grad_(False)
    classifier.base.normal_(0, 0.3)
    feature = torch.randn(1, 5, dtype=dtype)

    base = expmap0(classifier.base.double().numpy())
    point = mobius(base, expmap0(feature[0].double().numpy() / (1 - C * base @ base)))
    expected = []
    for offset, normal in zip(classifier.offsets, classifier.normals, strict=True):
        p = expmap0(offset.double().numpy())
        a = (1 - C * p @ p) * normal.double().numpy()
        z, length = mobius(-p, point), np.linalg.norm(a)
        distance = np.arcsinh(2 * ROOT * z @ a / ((1 - C * z @ z) * length)) / ROOT
        expected.append(2 / (1 - C * p @ p) * length * distance)

    logits = classifier(classifier.project(feature))[0].tolist()
    assert logits == pytest.approx(
        expected, abs=1e-5 if dtype == PRECISIONS[0] else 1e-9
    )


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("radius", [2.0, 1e9])
@pytest.mark.parametrize(
    "rows",
    [
        [[0, 0], [0, 0]],
        [[1, 2], [1, 2]],
        [[1, 2]],
        [[1, 2], [3, 4], [0, 0]],
        [[1e6, 0], [-1e6, 0]],
        [[1e6, 1e6], [1e6, 1e6]],
    ],
    ids=["zeros", "identical", "one", "odd", "opposite edges", "same edge"],
)
def test_losses_and_gradients_stay_finite(dtype, radius, rows):
    classifier = PoincareClassifier(2, C).to(dtype)
    features = torch.tensor(rows, dtype=dtype, requires_grad=True)
    points = classifier.project(clip_features(features, radius))
    value = (
        pairwise_confusion(points, classifier.ball.distance) + classifier(points).sum()
    )
    value.backward()
    assert value.isfinite()
    assert (points.norm(dim=1) < 1 / ROOT).all()
    assert all(t.grad.isfinite().all() for t in (features, *classifier.parameters()))


def test_points_far_on_the_wrong_side_do_not_tie():
    points = torch.tensor([[-0.997, 0], [-0.998, 0], [-0.999, 0]]) / ROOT
    distances = Ball(C).distance_to_plane(
        points, torch.zeros(2), torch.tensor([1.0, 0])
    )
    assert distances.tolist() == pytest.approx(
        [-2 * math.atanh(r) / ROOT for r in (0.997, 0.998, 0.999)], rel=1e-3
    )


@pytest.mark.parametrize(
    ("mean", "means"),
    [
        ("running", [2, 5.6, 4.48, 5.584]),
        ("two-batch", [2, 12, 16, 2]),
        ("zero", [0] * 4),
    ],
)
def test_the_pseudo_negatives_mean(mean, means):
    torch.manual_seed(0)
    negatives = PseudoNegatives(1, mean, momentum=0.8, deviation=2)
    for step, (batch_mean, expected) in enumerate(
        zip([10.0, 20.0, 0.0, 10.0], means, strict=True)
    ):
        if step == 3:
            negatives.start_epoch()
        noise = negatives(torch.full((20_000, 1), batch_mean, requires_grad=True))
        assert noise.mean().item() == pytest.approx(expected, abs=0.05)
        assert noise.std().item() == pytest.approx(2, abs=0.05)
        assert not noise.requires_grad


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({}, (1.8, 2.4 / 4)), (HypOC.reference.parameters, (30, 3))],
    ids=["paper", "authors' code"],
)
def test_which_gradients_are_clipped_and_made_riemannian(parameters, expected):
    estimator = HypOC(weights=None, layer_widths=(4,), **parameters)
    network = estimator.build_network((32, 32))
    bias, normals = network.encoder.layers["fc6"].bias, network.classifier.normals
    for parameter, length in ((bias, 30), (normals, 40)):
        parameter.grad = torch.zeros_like(parameter)
        parameter.grad.view(-1)[0] = length
    estimator.build_objective(network).adjust_gradients()
    assert (bias.grad[0].item(), normals.grad[0, 0].item()) == pytest.approx(expected)


def test_the_authors_code_scales_the_gradient_at_each_point():
    estimator = HypOC(weights=None, layer_widths=(2,), **HypOC.reference.parameters)
    objective = estimator.build_objective(estimator.build_network((32, 32)))
    start = torch.tensor([[1.0, 0], [0, 2]], requires_grad=True)
    objective.confusion(start, points := start * 1)
    points.sum().backward()
    assert start.grad[:, 0].tolist() == pytest.approx([0.9**2 / 4, 0.6**2 / 4])
