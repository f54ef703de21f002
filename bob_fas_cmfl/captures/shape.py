"""How much a depth image has a face's shape, by geometry alone.

Paper can be tilted, bent and creased, and it can be pushed into a bowl. So those
surfaces are fitted and removed first. What is left of a face is a nose between two eye
sockets. The unit of depth does not matter.

Coordinates are (x, y) from the middle of the eyes, where the mouth is at (0, 1).
"""

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import Landmarks
from bob_fas_cmfl.channels import DEPTH, has_reading

_CELLS, _REACH = 24, 1.0
_X, _Y = np.meshgrid(*[np.linspace(-_REACH, _REACH, _CELLS)] * 2)
_Y = _Y + 0.4
_FACE = np.hypot(_X / 0.75, (_Y - 0.4) / 0.85) < 1
# Landmarks and registration are both a little off, so the nose is searched for.
_SHIFTS = np.stack(np.meshgrid(*[np.linspace(-0.2, 0.2, 5)] * 2), -1).reshape(-1, 2)
_MIN_CELLS = 60
# A nose stands out by at least this share of its distance: 6 mm at 3 m.
_MIN_RELIEF = 0.002
_OUTLIER_MADS = 6


def face_shape(depth: np.ndarray, landmarks: Landmarks) -> float:
    """Return the correlation with a face, of what paper cannot explain: -1 to 1."""
    origin, midline, nose = _axes(landmarks)
    cells = _resampled(depth, origin, midline)
    kept = _FACE & np.isfinite(cells)
    if kept.sum() < _MIN_CELLS:
        return -1.0
    offsets = abs(cells - (distance := np.median(cells[kept])))
    kept &= offsets <= max(_OUTLIER_MADS * np.median(offsets[kept]), 0.03 * distance)
    nearness = 1 - cells[kept] / distance
    x, y = (axis[kept] - _SHIFTS[:, i, None] for i, axis in enumerate((_X, _Y)))
    across, down = x - nose.real, y - nose.imag
    # A turned head moves the nose's tip further than its root.
    bridge = _bump(x - nose.real / 2, y - nose.imag / 2, 0.15, 0.3)
    sockets = _bump(abs(x) - 0.45, y, 0.28, 0.22)
    face = _bump(across, down, 0.23, 0.22) + 0.4 * bridge - 0.3 * sockets
    smooth = [x**i * y**j for i in range(4) for j in range(4 - i)]
    paper = np.stack([*smooth, abs(across), abs(down)], axis=-1)
    basis = np.linalg.qr(paper)[0]
    both = np.stack([face, np.broadcast_to(nearness, face.shape)], axis=-1)
    face, rest = np.moveaxis(both - basis @ (basis.transpose(0, 2, 1) @ both), -1, 0)
    lengths = np.linalg.norm(face, axis=1)
    spread = np.hypot(np.linalg.norm(rest, axis=1), _MIN_RELIEF * lengths)
    return float(np.max((face * rest).sum(axis=1) / (lengths * spread)))


def _bump(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.exp(-((x / width) ** 2) - (y / height) ** 2)


def _axes(landmarks: Landmarks) -> tuple[complex, complex, complex]:
    """Return the origin and the unit in pixels, and the nose, all as x + iy."""
    at = {name: complex(point[1], point[0]) for name, point in landmarks.items()}
    origin = (at["reye"] + at["leye"]) / 2
    unit = ((at["mouthleft"] + at["mouthright"]) / 2 - origin) / 1j
    return origin, unit, (at["nose"] - origin) / unit


def _resampled(depth: np.ndarray, origin: complex, unit: complex) -> np.ndarray:
    """Return the mean reading around each cell, or ``nan`` where most are holes."""
    fine = 3 * _CELLS
    steps = (
        np.linspace(-_REACH, _REACH, fine + 2)[1:-1] * (_CELLS + 1 / 3) / (_CELLS - 1)
    )
    places = origin + unit * (steps[None] + 1j * (steps[:, None] + 0.4))
    rows, columns = np.rint(places.imag).astype(int), np.rint(places.real).astype(int)
    inside = (rows >= 0) & (rows < len(depth)) & (columns >= 0)
    inside &= columns < depth.shape[1]
    values = depth[rows * inside, columns * inside]
    valid = inside & has_reading(values, DEPTH)
    total, share = (
        cv2.resize(
            cv2.GaussianBlur(own, (0, 0), 2), _X.shape, interpolation=cv2.INTER_AREA
        )
        for own in (np.where(valid, values, 0).astype(float), valid.astype(float))
    )
    return total / np.where(share > 0.4, share, np.nan)
