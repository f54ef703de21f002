import numpy as np
import pytest

from bob_fas_cmfl import MADNormalizer
from bob_fas_cmfl.captures.capture import Frame

from helpers import draw


def normalize(depth, box=((0, 0), (1, 5)), channel="depth"):
    landmarks = dict(zip(("topleft", "bottomright"), box, strict=True))
    frame = Frame(0, {channel: np.atleast_2d(depth)}, landmarks)
    return MADNormalizer().transform_frame(frame)


def levels(*arguments, **options):
    (image,) = normalize(*arguments, **options).images.values()
    assert image.dtype == np.uint8
    return image.squeeze().tolist()


def test_a_worked_example():
    # In the box the median is 500 and the MAD 10, so 470 to 530 becomes 0 to 255.
    depth = np.uint16([480, 490, 500, 510, 520, 400, 900, 529])
    assert levels(depth) == [42, 85, 127, 170, 212, 0, 255, 250]


def test_65535_is_a_hole_in_depth_and_a_reading_in_infrared():
    image = np.uint16([65535, 65535, 490, 500, 510])
    assert levels(image) == [0, 0, 85, 127, 170]
    assert levels(image, channel="infrared")[:2] == [255, 255]
    assert "depth" not in normalize(np.full(5, 65535, np.uint16)).images


@pytest.mark.parametrize("hole", [0, np.nan, np.inf, -np.inf, -1])
def test_holes_are_black_and_count_nowhere(hole):
    depth = np.array([hole, hole, 490, 500, 510], np.float32)
    assert levels(depth) == [0, 0, 85, 127, 170]


def test_an_integer_1_is_a_hole():
    assert levels(np.uint16([1, 1, 490, 500, 510])) == [0, 0, 85, 127, 170]


def test_a_flat_print():
    depth = np.uint16([500, 500, 500, 0, 504, 496, 900])
    assert levels(depth) == [127, 127, 127, 0, 255, 0, 255]


def test_metres_give_the_same_as_millimetres():
    depth, box = draw()[1], ((25, 25), (95, 85))
    assert depth[60, 56] < 1000
    difference = np.subtract(levels(depth, box), levels(depth.astype("f4") / 1000, box))
    assert np.abs(difference).max() <= 1


def test_a_box_that_leaves_the_frame_is_cut():
    depth = np.uint16([490, 500, 510, 2000])
    assert levels(depth, ((-3, -2), (7, 3))) == [85, 127, 170, 255]


@pytest.mark.parametrize(
    ("depth", "box"),
    [
        (np.uint16([0, 0, 500]), ((0, 0), (1, 2))),
        (np.full(3, np.nan), ((0, 0), (1, 3))),
        (np.uint16([500] * 3), ((-9, -9), (-1, -1))),
    ],
)
def test_no_valid_depth_fails_the_channel(depth, box):
    frame = normalize(depth, box)
    assert (frame.images, frame.faults) == ({}, {"depth": "no valid depth on the face"})


def test_infrared_is_scaled_only_if_it_has_more_than_8_bits():
    assert levels(np.uint8([90, 100, 110]), channel="infrared") == [90, 100, 110]
    assert levels(np.uint16([90, 100, 110]), channel="infrared") == [85, 127, 170]
