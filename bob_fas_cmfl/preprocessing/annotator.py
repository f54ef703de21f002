"""Finding the face and its landmarks."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.parameters import FLAG, whole
from bob_fas_cmfl.preprocessing.base import FrameTransformer

# In MTCNN's order. Left and right are the subject's for eyes, as in Bob.
MOUTH = ("mouthleft", "mouthright")
_POINTS = ("reye", "leye", "nose", *MOUTH)
# MTCNN's own smallest face, and the ratio between the levels of its image pyramid.
_FINEST = 20
_LEVEL_RATIO = 1 / 0.709


class FaceAnnotator(FrameTransformer):
    """Give each frame the landmarks of its largest face, found by MTCNN.

    A frame whose database supplies both eyes keeps them, and is not searched.

    Parameters
    ----------
    min_face_size
        A frame fails if the shorter side of its face box has fewer pixels.
    needs_mouth
        Whether supplied landmarks count only if they have the mouth's corners too.
    """

    rules = {"min_face_size": whole(1), "needs_mouth": FLAG}

    def __init__(self, min_face_size: int = 24, needs_mouth: bool = False) -> None:
        self.min_face_size = min_face_size
        self.needs_mouth = needs_mouth

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the frame with its landmarks."""
        if frame.cropped:
            return frame
        supplied = frame.landmarks or {}
        if has_eyes(supplied) and (has_mouth(supplied) or not self.needs_mouth):
            landmarks = {**_box_around_eyes(supplied), **supplied}
        elif found := _largest_face(frame.images[COLOUR]):
            landmarks = dict(found)
        else:
            return frame.failed("no face found")
        if (side := _box_sides(landmarks).min()) < self.min_face_size:
            return frame.failed(
                f"the face is {side:.0f} pixels across, and min_face_size is "
                f"{self.min_face_size}"
            )
        return replace(frame, landmarks=landmarks)


def has_eyes(landmarks: Landmarks) -> bool:
    """Say whether two distinct eyes are given. Datasets mark a miss with zeros."""
    if "reye" not in landmarks or "leye" not in landmarks:
        return False
    distance = np.linalg.norm(np.subtract(landmarks["leye"], landmarks["reye"]))
    return bool(1 <= distance < np.inf)


def has_mouth(landmarks: Landmarks) -> bool:
    """Say whether both corners of the mouth are given."""
    return all(corner in landmarks for corner in MOUTH)


def _box_sides(landmarks: Landmarks) -> np.ndarray:
    return np.subtract(landmarks["bottomright"], landmarks["topleft"])


def _box_around_eyes(landmarks: Landmarks) -> Landmarks:
    """Return a box of MTCNN's usual proportions, for datasets that give only eyes."""
    eyes = np.array([landmarks["reye"], landmarks["leye"]], dtype=float)
    centre, distance = eyes.mean(axis=0), np.linalg.norm(eyes[1] - eyes[0])
    return {
        "topleft": tuple(centre - distance * np.array([1.1, 1.1])),
        "bottomright": tuple(centre + distance * np.array([1.7, 1.1])),
    }


def _largest_face(image: np.ndarray) -> Landmarks | None:
    """Search from coarse to fine, since most of MTCNN's time goes on small faces."""
    face = None
    for smallest in _search_sizes(min(image.shape[:2])):
        face = _detect(image, smallest) or face
        if face and _box_sides(face).min() >= smallest:
            break
    return face


def _search_sizes(shorter_side: int) -> Iterator[float]:
    """Yield the smallest face of each pass. All are levels of the full pyramid."""
    if shorter_side <= _FINEST:
        return
    # A search for 20-pixel faces in a large photo would take gigabytes.
    sizes = np.maximum([shorter_side / 5, shorter_side / 50], _FINEST)
    coarsest, finest = (np.log(sizes / _FINEST) / np.log(_LEVEL_RATIO)).astype(int)
    # Three levels apart, a pass that finds nothing adds an eighth to the next.
    for level in [*range(coarsest, finest + 2, -3), finest]:
        yield _FINEST * _LEVEL_RATIO**level


def _detect(image: np.ndarray, smallest: float) -> Landmarks | None:
    detector = copy(_mtcnn())  # Shares the weights, and keeps threads apart.
    detector.min_face_size = smallest
    with _one_thread():
        boxes, _, points = detector.detect(image, landmarks=True)
    if boxes is None:
        return None
    left, top, right, bottom = map(float, boxes[0])
    return {
        "topleft": (top, left),
        "bottomright": (bottom, right),
        **{
            name: (float(y), float(x))
            for name, (x, y) in zip(_POINTS, points[0], strict=True)
        },
    }


@contextmanager
def _one_thread() -> Iterator[None]:
    """Make landmarks the same on every worker, whatever its number of cores.

    Their last digits vary with it, and training amplifies one changed pixel.
    """
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@cache
def _mtcnn() -> Any:
    from facenet_pytorch import MTCNN  # Slow to import, and often not needed.

    return MTCNN(select_largest=True, device="cpu").eval()
