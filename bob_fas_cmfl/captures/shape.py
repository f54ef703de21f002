"""How much a depth image has a face's shape, by geometry alone.

Paper can be tilted, bent or pushed into a bowl. So a smooth surface is fitted and
removed first. What is left of a face is a nose between two eye sockets. The unit of
depth does not matter.

Coordinates are (x, y) from the middle of the eyes, where the mouth is at (0, 1).
"""

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import Landmarks
from bob_fas_cmfl.channels import DEPTH, has_reading

#: A face's shape reaches this, and that of nearly all paper does not.
MIN_SHAPE = 0.5
NO_SHAPE = -1.0
_POINTS = ("reye", "leye", "nose", "mouthleft", "mouthright")
_CELLS, _SAMPLES_IN_CELL = 24, 3
_CENTRE = 0.4j
# Landmarks and registration are both a little off, so the nose is searched for.
_SHIFTS = np.linspace(-0.2, 0.2, 5)
_FOLD_ANGLES = np.linspace(0, np.pi, 12, endpoint=False)
_MIN_CELLS = 60
# A bump counts little if it is lower than this share of its distance: 4 mm at 1 m.
_MIN_RELIEF = 0.004
# Readings that are further from the median than both of these belong to the room.
_OUTLIER_MADS, _OUTLIER_SHARE = 6, 0.03
# The larger of the distances between the eyes and from them to the mouth, in metres.
# It leaves room for small children, and for MTCNN's errors.
_POSSIBLE_SIZES = (0.04, 0.1)


def face_shape(
    depth: np.ndarray, landmarks: Landmarks, pixel_size: float | None = None
) -> float | None:
    """Return the correlation with a face of what paper cannot explain, from -1 to 1.

    ``pixel_size`` is the metres that a pixel spans for each unit of depth. With it, a
    face of an impossible size gets -1. Without all five landmarks there is no answer.
    """
    if not all(name in landmarks for name in _POINTS):
        return None
    reye, leye, nose, *mouth = (complex(*landmarks[name][::-1]) for name in _POINTS)
    origin = (reye + leye) / 2
    if not (unit := (sum(mouth) / 2 - origin) / 1j):
        return None
    cells = _mean_readings(depth, origin + unit * _grid(_CELLS * _SAMPLES_IN_CELL))
    places = _grid(_CELLS)
    on_face = np.hypot(places.real / 0.7, (places - _CENTRE).imag / 0.8) < 1
    kept = on_face & np.isfinite(cells)
    if kept.sum() < _MIN_CELLS:
        return NO_SHAPE
    distance = np.median(cells[kept])
    size = max(abs(unit), abs(leye - reye)) * distance * (pixel_size or 0)
    if pixel_size and not _POSSIBLE_SIZES[0] < size < _POSSIBLE_SIZES[1]:
        return NO_SHAPE
    offsets = abs(cells - distance)
    reach = max(_OUTLIER_MADS * np.median(offsets[kept]), _OUTLIER_SHARE * distance)
    kept &= offsets <= reach
    nearness = 1 - cells[kept] / distance
    return _correlation(nearness, places[kept], (nose - origin) / unit)


def _correlation(nearness: np.ndarray, places: np.ndarray, nose: complex) -> float:
    """Return the best match among the shifted faces, once cubics are removed."""
    shifted = places - (_SHIFTS + 1j * _SHIFTS[:, None]).reshape(-1, 1)
    # The bridge lies halfway from the eyes to the tip, also on a turned head.
    faces = _bump(shifted - nose, 0.23, 0.22) + 0.4 * _bump(
        shifted - nose / 2, 0.15, 0.3
    )
    faces -= 0.35 * sum(_bump(shifted - eye, 0.28, 0.22) for eye in (-0.45, 0.45))
    cubics = [places.real**i * places.imag**j for i in range(4) for j in range(4 - i)]
    basis = np.linalg.qr(np.column_stack(cubics))[0]
    rest = nearness - basis @ (basis.T @ nearness)

    def best_match(templates: np.ndarray) -> float:
        templates = templates - templates @ basis @ basis.T
        lengths = np.linalg.norm(templates, axis=1) + 1e-9
        spreads = np.hypot(np.linalg.norm(rest), _MIN_RELIEF * lengths)
        return float(np.max(templates @ rest / (lengths * spreads)))

    # A fold looks much like a nose, so the score falls if a fold fits better.
    turned = (places - nose) * np.exp(1j * _FOLD_ANGLES)[:, None]
    folds = -abs(turned.real - _SHIFTS[:, None, None]).reshape(-1, len(places))
    face = best_match(faces)
    return max(NO_SHAPE, face - max(0, best_match(folds) - face))


def _bump(places: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.exp(-((places.real / width) ** 2) - (places.imag / height) ** 2)


def _grid(count: int) -> np.ndarray:
    """Return the centres of count x count cells over the face, as x + iy."""
    steps = (2 * np.arange(count) + 1) / count - 1
    return steps + 1j * steps[:, None] + _CENTRE


def _mean_readings(depth: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Return the mean around each cell, or ``nan`` where most samples are holes."""
    rows, columns = (np.rint(axis).astype(int) for axis in (samples.imag, samples.real))
    inside = (rows >= 0) & (rows < len(depth))
    inside &= (columns >= 0) & (columns < depth.shape[1])
    values = depth[rows * inside, columns * inside]
    valid = inside & has_reading(values, DEPTH)
    middles = np.s_[1::_SAMPLES_IN_CELL, 1::_SAMPLES_IN_CELL]
    total, share = (
        cv2.GaussianBlur(own.astype(float), (0, 0), 2.2)[middles]
        for own in (np.where(valid, values, 0), valid)
    )
    return total / np.where(share > 0.4, share, np.nan)
