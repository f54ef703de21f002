"""The quick search, and following a face from frame to frame."""

import numpy as np

from bob_fas_cmfl import FaceAnnotator
from bob_fas_cmfl.preprocessing.annotator import FaceTracker, face_box

from helpers import draw

FACE = draw()[0]


def frame(*lefts):
    canvas = np.full((240, 480, 3), 90, np.uint8)
    for left in lefts:
        canvas[60:172, left : left + 112] = FACE
    return canvas.transpose(2, 0, 1)


def test_a_moving_face_is_followed_closely():
    tracker = FaceTracker(search="quick")
    for left in range(20, 80, 5):
        usual = face_box(FaceAnnotator().annotate(frame(left)))
        assert np.abs(face_box(tracker.annotate(frame(left))) - usual).max() < 9


def test_a_jump_or_an_empty_frame_is_noticed_at_once():
    tracker = FaceTracker(search="quick")
    assert face_box(tracker.annotate(frame(20)))[1] < 100
    assert face_box(tracker.annotate(frame(300)))[1] > 300
    assert tracker.annotate(frame()) is None


def test_a_second_person_is_noticed_within_five_frames():
    tracker = FaceTracker(search="quick")
    frames = [frame(20), *[frame(20, 300)] * 7]
    counts = [next(own.frames()).face_count for own in tracker.transform(frames)]
    assert counts[5:] == [2, 2, 2]


def test_a_smaller_frame_that_lacks_the_last_box_is_searched():
    tracker = FaceTracker(search="quick")
    assert face_box(tracker.annotate(frame(340)))[1] > 300
    assert face_box(tracker.annotate(frame(20)[..., :200]))[1] < 100
