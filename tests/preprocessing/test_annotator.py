import cv2
import numpy as np
import pytest
import torch

from bob_fas_cmfl import FaceAnnotator, open_capture
from bob_fas_cmfl.captures.capture import Frame

from benchmarks.plain import whole_frame_mtcnn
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


def crowd(step):
    """A person stands while a nearer one walks in, and out again."""
    canvas = np.full((300, 900, 3), 90, np.uint8)
    canvas[60:172, 20:132] = FACE
    canvas[40:264, 640 - step : 864 - step] = cv2.resize(draw(2)[0], (224, 224))
    return canvas[:, :500]


def test_it_finds_what_a_whole_search_finds():
    whole, nearer = whole_frame_mtcnn(), []
    for image in map(crowd, (0, 250, 300, 400, 300, 0)):
        points, ours = whole.detect(image, landmarks=True)[2], annotate(image).landmarks
        eyes = np.array([ours["reye"][::-1], ours["leye"][::-1]])
        assert eyes == pytest.approx(
            points[0][:2].astype(float), abs=0.03 * np.ptp(eyes[:, 0])
        )
        nearer.append(ours["nose"][1] > 200)
    assert nearer[0] == nearer[-1] != nearer[3]


def test_a_photo_whose_running_sums_overflow():
    image = np.full((4000, 4000, 3), 255, np.uint8)
    image[2000:3792, 2000:3792] = cv2.resize(FACE, (1792, 1792))
    expected = 2000 + 16 * np.array(annotate(FACE).landmarks["reye"])
    assert annotate(image).landmarks["reye"] == pytest.approx(expected, abs=60)
