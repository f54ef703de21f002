import numpy as np
import pytest

from bob_fas_cmfl.simulation import imaging
from bob_fas_cmfl.simulation.views import Views

from helpers import random_faces

X, Y = random_faces(4, planes=5, side=48)


def chances():
    return map(np.random.default_rng, range(20))


def test_only_bona_fide_colour_faces_are_recaptured():
    colour = Views(X[:, :3], Y, ("rgb",), copies=2, seed=0)
    assert list(colour.labels) == [0, 1, 0, 1] * 3 + [0] * 4
    assert list(colour.sources[12:]) == [1, 3, 1, 3]
    assert list(Views(X, Y, ("rgb", "thermal"), 1, 0).labels) == [0, 1, 0, 1] * 2


def test_recaptures_lose_the_blacks_that_other_views_keep():
    half = np.zeros((1, 3, 48, 48), np.uint8)
    half[:, :, :24] = 200
    views = Views(half, np.ones(1, int), ("rgb",), copies=30, seed=0)
    blacks = np.array([views[i][:, 40:].mean() for i in range(len(views))])
    assert blacks[views.labels == 1].max() < 5 < 15 < blacks[views.labels == 0].mean()


def test_a_view_depends_on_its_seed_and_position_alone():
    channels = ("thermal", "rgb", "depth")
    first, again, other = (Views(X, Y, channels, 2, seed) for seed in (0, 0, 1))
    assert np.array_equal(first[1], X[1])
    assert (first[5].shape, first[5].dtype) == (X[1].shape, np.uint8)
    assert np.array_equal(first[5], again[5])
    assert not np.array_equal(first[5], first[9])
    assert not np.array_equal(first[5], other[5])


def test_all_channels_move_together():
    image = np.repeat(X[0, 0, :, :, None] / np.float32(255), 6, axis=2)
    for rng in chances():
        moved = imaging.moved(image, rng)
        assert np.array_equal(moved[..., 0], moved[..., 5])
        assert not np.allclose(moved, image)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_face_gives_finite_views(level):
    views = Views(np.full((1, 3, 32, 32), level, np.uint8), Y[1:2], ("rgb",), 5, 0)
    with np.errstate(all="raise", under="ignore"):
        assert all(abs(views[i].mean() - level) < 220 for i in range(len(views)))


def test_a_scene_gives_two_attacks_and_half_a_look_alike_for_each_copy():
    views = Views(X[:, :4], Y, ("scene",), copies=9, seed=0)
    simulated = slice(10 * len(X), None)
    assert set(views.sources[simulated]) == {1, 3}
    assert list(np.bincount(views.families()[simulated])) == [9, 12, 8, 16]
    assert np.array_equal(views.labels[simulated], views.families()[simulated] == 0)
