import numpy as np
import pytest

from bob_fas_cmfl import FaceCropper
from bob_fas_cmfl.captures.capture import Frame
from bob_fas_cmfl.preprocessing.scene import cut_scene

# Each pixel holds half of its row and of its column, and a constant.
PLACES = np.dstack([*np.mgrid[:400, :500] // 2, np.full((400, 500), 9)]).astype("uint8")


@pytest.mark.parametrize(
    ("box", "corner", "side"),
    [
        ((150, 200, 250, 300), (65, 115), 270),
        ((0, 400, 100, 500), (0, 230), 270),
        ((100, 100, 300, 300), (0, 0), 400),
    ],
)
def test_the_square_stays_inside_the_frame_and_marks_the_box(box, corner, side):
    scene = cut_scene(PLACES, np.array(box), 135)
    assert 2.0 * scene[0, 0, :2] == pytest.approx(corner, abs=3)
    assert 2.0 * scene[-1, -1, :2] == pytest.approx(np.add(corner, side), abs=4)
    assert (scene[..., 2] == 9).all()
    marked = 2.0 * scene[scene[..., 3] == 255][:, :2]
    assert [*marked.min(axis=0), *marked.max(axis=0)] == pytest.approx(box, abs=5)


def test_a_screens_pixels_do_not_turn_into_stripes():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    frame = Frame(0, {"rgb": stripes}, {"reye": (400, 350), "leye": (400, 550)})
    smooth = FaceCropper(32, antialias=True).transform_frame(frame).images
    assert smooth["rgb"].std() < 5 > smooth["scene"][..., :3].std()
    assert FaceCropper(32).transform_frame(frame).images["rgb"].std() > 40


def test_antialiasing_does_not_move_the_face():
    frame = Frame(0, {"rgb": PLACES}, {"reye": (150, 150), "leye": (170, 300)})
    plain, smooth = (
        FaceCropper(32, antialias=own).transform_frame(frame).images["rgb"].astype(int)
        for own in (False, True)
    )
    assert abs((plain - smooth).mean()) < 0.3
