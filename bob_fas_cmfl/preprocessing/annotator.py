"""Finding the face and its landmarks."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.parameters import FLAG, one_of, whole
from bob_fas_cmfl.preprocessing.base import FrameTransformer
from bob_fas_cmfl.util.process import importing_politely
from bob_fas_cmfl.util.threads import torch_defaults, torch_threads

# In MTCNN's order. Left and right are the subject's for eyes, as in Bob.
MOUTH = ("mouthleft", "mouthright")
_POINTS = ("reye", "leye", "nose", *MOUTH)
# Smaller faces than this share of the largest one's area are in the background.
_COUNTED_AREA = 1 / 4
_MAX_FOLLOWED, _FOLLOWING_CONFIDENCE = 4, 0.99


class Detection(NamedTuple):
    """A face's landmarks, and the probability that they are an upright face's."""

    landmarks: Landmarks
    confidence: float


class FaceAnnotator(FrameTransformer):
    """Give each frame the landmarks of its largest face, found by MTCNN.

    A frame whose database supplies both eyes keeps them, and is not searched. Called
    with images, it is an annotator for Bob's ``FaceCrop``.

    Parameters
    ----------
    min_face_size
        A frame fails if the shorter side of its face box has fewer pixels.
    needs_mouth
        Whether supplied landmarks count only if they have the mouth's corners too.
    search
        ``"quick"`` takes a third of the time of ``"usual"``, and places the points less
        exactly. It suits methods that see the scene, which needs only the box.

    Examples
    --------
    A blank picture has no face, so it has no landmarks.

    >>> import numpy as np
    >>> from bob_fas_cmfl import FaceAnnotator
    >>> print(FaceAnnotator().annotate(np.zeros((3, 120, 160), np.uint8)))
    None
    """

    rules = {
        "min_face_size": whole(1),
        "needs_mouth": FLAG,
        "search": one_of("usual", "quick"),
    }

    def __init__(
        self, min_face_size: int = 24, needs_mouth: bool = False, search: str = "usual"
    ) -> None:
        self.min_face_size = min_face_size
        self.needs_mouth = needs_mouth
        self.search = search

    def annotate(self, image: np.ndarray, **_: Any) -> Landmarks | None:
        """Return the landmarks in an image of Bob's layout, or ``None``."""
        planes = np.asarray(image).clip(0, 255).astype(np.uint8)  # Bob's may be floats.
        return next(self.transform([planes])[0].frames()).landmarks

    def __call__(
        self, images: Iterable[np.ndarray], **_: Any
    ) -> list[Landmarks | None]:
        """Return each image's landmarks, as Bob's annotators do."""
        return [self.annotate(image) for image in images]

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the frame with its landmarks."""
        if frame.cropped:
            return frame
        supplied = frame.landmarks or {}
        if has_eyes(supplied) and (has_mouth(supplied) or not self.needs_mouth):
            landmarks = {**_box_around_eyes(supplied), **supplied}
        elif found := self._detect(frame.images[COLOUR]):
            landmarks = dict(found[0].landmarks)
            areas = np.array([_box_sides(face.landmarks).prod() for face in found])
            count = int((areas >= _COUNTED_AREA * areas[0]).sum())
            frame = replace(frame, face_count=count, confidence=found[0].confidence)
        else:
            return frame.failed("no face found")
        if (side := _box_sides(landmarks).min()) < self.min_face_size:
            return frame.failed(
                f"the face is {side:.0f} pixels across, and min_face_size is "
                f"{self.min_face_size}"
            )
        return replace(frame, landmarks=landmarks)

    def _detect(self, image: np.ndarray) -> list[Detection]:
        return detect_faces(image, self.search)


class FaceTracker(FaceAnnotator):
    """Follows a lone face through a camera's frames, and searches every fifth."""

    _box: np.ndarray | None = None
    _followed = 0

    def _detect(self, image: np.ndarray) -> list[Detection]:
        found = []
        if self._box is not None and self._followed < _MAX_FOLLOWED:
            found = _run(_mtcnn().follow_face, image, self._box)
        if found and found[0].confidence > _FOLLOWING_CONFIDENCE:
            self._followed += 1
        else:
            found, self._followed = super()._detect(image), 0
        is_alone = len(found) == 1
        self._box = face_box(found[0].landmarks)[[1, 0, 3, 2]] if is_alone else None
        return found


def has_eyes(landmarks: Landmarks) -> bool:
    """Say whether two distinct eyes are given. Datasets mark a miss with zeros."""
    if "reye" not in landmarks or "leye" not in landmarks:
        return False
    distance = np.linalg.norm(np.subtract(landmarks["leye"], landmarks["reye"]))
    return bool(1 <= distance < np.inf)


def has_mouth(landmarks: Landmarks) -> bool:
    """Say whether both corners of the mouth are given."""
    return all(corner in landmarks for corner in MOUTH)


def face_box(landmarks: Landmarks) -> np.ndarray:
    """Return the top, left, bottom and right of the face, from its eyes if need be."""
    box = landmarks if "topleft" in landmarks else _box_around_eyes(landmarks)
    return np.array([*box["topleft"], *box["bottomright"]])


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


@cache
def _mtcnn() -> Any:
    """Import it late, since many databases supply the eyes."""
    with importing_politely():
        from bob_fas_cmfl.preprocessing import mtcnn
    return mtcnn


def detect_faces(image: np.ndarray, search: str = "usual") -> list[Detection]:
    """Return an H x W x 3 image's faces, the largest first.

    Unless the search is ``"exhaustive"``, it can miss those of under half that size.
    """
    return _run(_mtcnn().find_faces, image, search)


def _run(find: Any, *arguments: Any) -> list[Detection]:
    # Landmarks' last digits vary with the number of cores, and training amplifies one
    # changed pixel. So every worker uses one.
    with torch_threads(1), torch_defaults():
        faces = find(*arguments)
    return [Detection(_named(box, points), float(p)) for box, points, p in faces]


def _named(box: np.ndarray, points: np.ndarray) -> Landmarks:
    left, top, right, bottom = box.tolist()
    return {
        "topleft": (top, left),
        "bottomright": (bottom, right),
        **{name: (y, x) for name, (x, y) in zip(_POINTS, points.tolist(), strict=True)},
    }
