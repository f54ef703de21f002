"""Noticing a frame that is too poor to decide on. The manual has the measurements."""

import cmath
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import connected_components

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.captures.shape import face_shape
from bob_fas_cmfl.channels import COLOUR, DEPTH, SCENE, has_reading


class Flaw(NamedTuple):
    """What a person can do about a flaw, and the channel whose score it spoils."""

    advice: str
    channel: str | None = None


FACE_LOST, ANOTHER_PERSON = "face-lost", "another-person"
#: Of a frame's flaws, the earliest here is named. It is often the cause of the others.
FLAWS = {
    FACE_LOST: Flaw(
        "at most half of the frames show a face; keep it in view of every sensor"
    ),
    "several-faces": Flaw("there are several faces; let one person face the camera"),
    "too-dark": Flaw("the face is too dark; add light from the front"),
    "too-far": Flaw("the face is too far away; come closer"),
    "cut-off": Flaw("a part of the face is outside the picture; move it to the middle"),
    "too-near": Flaw("the face is too near; move back", SCENE),
    "blurred": Flaw("the face is blurred; hold still, and check the focus"),
    "turned-away": Flaw(
        "the face is turned away, upside down or covered; look straight at the camera"
    ),
    "little-depth": Flaw(
        "there is too little depth on the face; clear the sensor, and stay within its "
        "range",
        DEPTH,
    ),
    ANOTHER_PERSON: Flaw(
        "the frames seem to show different people; record one person in steady light"
    ),
}

_SIDE = 64
_MIDDLE = np.s_[8:-8, 8:-8]
# The grey level that a tenth of the face reaches. Its mean would fault dark skin.
_MIN_LIGHT = 32
_MIN_PIXELS = 32
# How far the box may reach out of the frame, and the frame's shorter side, in boxes.
_MAX_OVERHANG, _MIN_ROOM = 0.1, 1.3
# The deviation of the face's Laplacian, as a share of the face's own.
_MIN_SHARPNESS = 0.2
_MAX_ROLL_DEGREES = 25
# The nose's distance from the midline, as a share of that from the eyes to the mouth.
_MAX_YAW = 0.45
_MIN_CONFIDENCE = 0.95
_MIN_DEPTH_SHARE = 0.5
# One minus the Bhattacharyya coefficient of two faces' colour histograms.
_MAX_COLOUR_CHANGE = 0.12


class Quality(NamedTuple):
    """A frame's flaws, its face's colours, and how like a face its depth is."""

    flaws: tuple[str, ...] = ()
    colours: np.ndarray | None = None
    shape: float | None = None


def assess(whole: Frame, processed: Frame) -> Quality:
    """Look at a frame as it was read, where the steps have found its face."""
    points = processed.landmarks or processed.landmarks_before_crop
    if COLOUR not in processed.images or not points or "topleft" not in points:
        return Quality()
    corners = np.array([points["topleft"], points["bottomright"]])
    colour = _inside(whole.images[COLOUR], corners)
    if not colour.size:
        return Quality(("cut-off",))
    step = max(1, min(colour.shape[:2]) // (4 * _SIDE))
    sparse = np.ascontiguousarray(colour[::step, ::step])
    face = cv2.resize(sparse, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    found = dict(_checks(whole, processed, face, corners, points))
    depth = whole.images.get(DEPTH)
    shape = None if depth is None else face_shape(depth, points, whole.pixel_size)
    return Quality(tuple(filter(found.get, FLAWS)), _colours(face[_MIDDLE]), shape)


def _colours(face: np.ndarray) -> np.ndarray:
    """Return the roots of a smooth histogram, with half of the exposure undone."""
    exposed = cv2.convertScaleAbs(face, alpha=(110 / max(face.mean(), 1)) ** 0.5)
    counts = cv2.calcHist([exposed], [0, 1, 2], None, [24] * 3, [0, 256] * 3)
    return np.sqrt(gaussian_filter(counts, 0.8).ravel() / counts.sum())


def _checks(
    whole: Frame,
    processed: Frame,
    face: np.ndarray,
    corners: np.ndarray,
    points: Landmarks,
) -> Iterator[tuple[str, bool]]:
    frame, sides = np.array(whole.images[COLOUR].shape[:2]), corners[1] - corners[0]
    grey = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY).astype(np.float32)
    overhang = np.maximum(-corners[0], corners[1] - frame) / sides
    detail = cv2.Laplacian(grey, -1)[_MIDDLE].std()
    yield "several-faces", processed.face_count > 1
    yield "too-dark", np.quantile(grey[_MIDDLE], 0.9) < _MIN_LIGHT
    yield "too-far", sides.min() < _MIN_PIXELS
    yield "cut-off", overhang.max() > _MAX_OVERHANG
    yield "too-near", frame.min() < _MIN_ROOM * np.sqrt(sides.prod())
    yield "blurred", detail <= _MIN_SHARPNESS * grey[_MIDDLE].std()
    yield "turned-away", processed.confidence < _MIN_CONFIDENCE or _is_turned(points)
    if DEPTH in whole.images:
        # The box's corners show the room, which can be beyond the sensor's range.
        depth = _inside(whole.images[DEPTH], corners + np.outer([1, -1], sides / 5))
        readings = has_reading(depth, DEPTH).sum()
        yield "little-depth", readings <= _MIN_DEPTH_SHARE * depth.size


def _inside(image: np.ndarray, corners: np.ndarray) -> np.ndarray:
    (top, left), (bottom, right) = corners.astype(int).clip(0)
    return image[top:bottom, left:right]


def _is_turned(points: Landmarks) -> bool:
    names = ("reye", "leye", "nose", "mouthleft", "mouthright")
    if not all(name in points for name in names):
        return False
    # With points as y + ix, an upright face's midline lies along the real axis.
    reye, leye, nose, *mouth = (complex(*points[name]) for name in names)
    eyes = (reye + leye) / 2
    midline = sum(mouth) / 2 - eyes
    is_rolled = abs(math.degrees(cmath.phase(midline))) > _MAX_ROLL_DEGREES
    return is_rolled or not midline or abs(((nose - eyes) / midline).imag) > _MAX_YAW


def strangers(qualities: Sequence[Quality]) -> list[int]:
    """Return the flawless frames whose face does not belong with most of the others.

    Frames belong together if a chain of similar ones joins them, so that a head can
    turn, and the light can change slowly.
    """
    kept = [i for i, q in enumerate(qualities) if q.colours is not None and not q.flaws]
    if len(kept) < 2:
        return []
    colours = np.array([qualities[i].colours for i in kept])
    similar = colours @ colours.T > 1 - _MAX_COLOUR_CHANGE
    if similar.all():  # The search would take a twentieth of a live frame's time.
        return []
    _, groups = connected_components(similar)
    return np.compress(groups != np.bincount(groups).argmax(), kept).tolist()


def first_flaw(
    flaws: Iterable[str], channels: Collection[str], allowed: Collection[str] = ()
) -> str:
    """Return the first flaw that matters to a score of these channels, or ``""``."""
    matter = (f for f in flaws if FLAWS[f].channel in (None, *channels))
    return next((flaw for flaw in matter if flaw not in allowed), "")
