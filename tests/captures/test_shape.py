import numpy as np
import pytest

from bob_fas_cmfl import FaceAnnotator
from bob_fas_cmfl.captures.shape import MIN_SHAPE, face_shape

from helpers import draw

COLOUR, DEPTH = draw(30)
Y, X = np.indices(DEPTH.shape) - 56.0
NOISE = np.random.default_rng(0).normal(0, 1, DEPTH.shape)


@pytest.fixture(scope="module")
def points():
    return FaceAnnotator().annotate(COLOUR.transpose(2, 0, 1))


def test_a_face_passes_in_any_unit_and_with_holes(points):
    expected = face_shape(DEPTH, points)
    assert expected > MIN_SHAPE
    assert face_shape(DEPTH / 1000, points) == pytest.approx(expected)
    holed = np.where(NOISE > 0.5, 65535, DEPTH).astype(np.uint16)
    assert face_shape(holed, points) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    "depth",
    [
        600 + 0 * X,
        600 + X + NOISE,
        600 + X**2 / 40 + NOISE,
        600 + (X**2 + Y**2) / 40,
        600 + abs(X) + NOISE,
        1200.0 - DEPTH,
        np.roll(DEPTH, 20, axis=1),
        COLOUR.mean(axis=2),
        0 * X,
    ],
    ids=str.split("flat tilted bent bowl folded hollow shifted grey empty"),
)
def test_other_surfaces_fail(points, depth):
    assert face_shape(depth, points) < MIN_SHAPE


@pytest.mark.parametrize(("eyes", "passes"), [(0.025, 0), (0.06, 1), (0.13, 0)])
def test_a_face_must_have_a_possible_size(points, eyes, passes):
    pixels = np.linalg.norm(np.subtract(points["reye"], points["leye"]))
    pixel_size = eyes / pixels / DEPTH[56, 56]
    assert (face_shape(DEPTH, points, pixel_size) >= MIN_SHAPE) == passes
