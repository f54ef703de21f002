import numpy as np
import pytest

from bob_fas_cmfl import FaceAnnotator, FaceCropper, MADNormalizer, open_capture
from bob_fas_cmfl.simulation.surfaces import SURFACES
from bob_fas_cmfl.simulation.views import Views, depth_views

from helpers import draw

CHANNELS = ("scene", "depth")


@pytest.fixture(scope="module")
def faces():
    steps = FaceAnnotator(), MADNormalizer(), FaceCropper(64)
    captures = (open_capture(c, "rgb", depth=d) for c, d in map(draw, range(8)))
    return np.concatenate([own.then(*steps).stack(CHANNELS) for own in captures])


def test_noise_steps_and_holes_do_not_give_the_class_away(faces):
    views, labels = depth_views(faces, CHANNELS, 2000, 32, 0)
    roughness = np.abs(np.diff(views.astype(int), 2)).mean(axis=(1, 2, 3))
    levels = np.array([len(np.unique(view)) for view in views])
    for measure in (roughness, levels, (views < 20).mean(axis=(1, 2, 3))):
        auc = np.mean(measure[labels == 1, None] > measure[labels == 0])
        assert 0.3 < auc < 0.7


def test_only_the_faces_have_a_nose(faces):
    views, labels = depth_views(faces, CHANNELS, 1000, 32, 0)
    rows = [np.median(views[labels == own, 0, 17], axis=0) for own in (0, 1)]
    surfaces, real = ((row[9] + row[22]) / 2 - row[15:17].mean() for row in rows)
    assert real > surfaces + 25


def test_attacks_get_surfaces_but_a_moulded_mask_keeps_its_shape(faces):
    views = Views(faces, np.ones(8, int), CHANNELS, 8, 0)
    kinds, on_surface = np.array(views.kinds), views.surfaces != ""
    assert set(views.surfaces) == {"", *SURFACES}
    assert np.array_equal(views.labels == 0, on_surface | (kinds == "moulded-mask"))
    assert not on_surface[kinds == "moulded-mask"].any()
    assert (kinds[on_surface] == "bona-fide").sum() == 64
    last = views[len(views) - 1]
    assert (last.shape, last.dtype) == (faces[0].shape, np.uint8)
    assert np.array_equal(last, views[len(views) - 1])
