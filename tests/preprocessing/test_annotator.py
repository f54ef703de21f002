import cv2
import numpy as np
import pytest
import torch

from bob_fas_cmfl import FaceAnnotator, open_capture
from bob_fas_cmfl.captures.capture import Frame

from helpers import draw, shared

FACE = draw()[0]


def annotate(image, landmarks=None, **parameters):
    frame = Frame(0, {"rgb": image}, landmarks)
    return FaceAnnotator(**parameters).transform_frame(frame)


def test_points_are_y_x_with_the_right_eye_on_the_left():
    canvas = np.zeros((150, 400, 3), np.uint8)
    canvas[:112, 250:362] = FACE
    points = annotate(canvas).landmarks
    assert points["reye"] == pytest.approx((47, 292), abs=6)
    assert points["leye"] == pytest.approx((47, 320), abs=6)


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_largest_face_wins(mirrored):
    canvas = np.zeros((600, 600, 3), np.uint8)
    canvas[:112, :112] = FACE
    canvas[300:468, 400:568] = cv2.resize(draw(2)[0], (168, 168))
    assert annotate(canvas[:, ::-1] if mirrored else canvas).landmarks["nose"][0] > 300


def test_supplied_eyes_are_kept_and_get_a_box():
    eyes = {"reye": (40, 30), "leye": (40, 70)}
    points = annotate(np.zeros_like(FACE), eyes).landmarks
    assert {name: points[name] for name in eyes} == eyes
    assert np.less(points["topleft"], eyes["reye"]).all()


@pytest.mark.parametrize(
    "useless",
    [
        {"reye": (0, 0), "leye": (0, 0)},
        {"reye": (np.nan, 0), "leye": (5, 5)},
        {"topleft": (0, 0), "bottomright": (50, 50)},
    ],
)
def test_supplied_points_without_eyes_are_replaced(useless):
    assert annotate(FACE, useless).landmarks == annotate(FACE).landmarks


@pytest.mark.parametrize("shape", [(200, 200), (16, 16), (21, 21), (1, 500)])
def test_a_frame_without_a_face_fails(shape):
    frame = annotate(np.zeros((*shape, 3), np.uint8))
    assert (frame.images, frame.faults) == ({}, {"rgb": "no face found"})


def test_supplied_eyes_are_not_enough_where_the_mouth_is_needed():
    eyes = {"reye": (40, 30), "leye": (40, 70)}
    assert annotate(FACE, eyes, needs_mouth=True).landmarks == annotate(FACE).landmarks


def test_a_small_face_fails_with_its_size():
    assert "min_face_size is 100" in annotate(FACE, min_face_size=100).faults["rgb"]


def test_landmarks_do_not_depend_on_the_number_of_threads():
    threads, found = torch.get_num_threads(), []
    for count in (1, 2, 4):
        torch.set_num_threads(count)
        found.append([annotate(draw(person)[0]).landmarks for person in range(8)])
        assert torch.get_num_threads() == count
    torch.set_num_threads(threads)
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("name", ["photos/bonafide.jpg", "clips/book-rotation-tag.mp4"])
def test_real_sideways_files_give_upright_faces(name):
    (capture,) = FaceAnnotator().transform([open_capture(shared(f"data/{name}"))])
    points = next(capture.frames()).landmarks
    assert points["reye"][1] < points["nose"][1] < points["leye"][1]
    assert points["reye"][0] < points["nose"][0] < points["mouthleft"][0]
