"""A depth camera's calibration file, and registering its depth to its colour."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bob_fas_cmfl.channels import COLOUR, DEPTH, has_reading
from bob_fas_cmfl.errors import CaptureError, PadError, unknown_name

#: Its name as a manifest's column, and as a key beside a capture's channels.
CALIBRATION = "calibration"
_MAX_BYTES = 100_000
_MAX_BASELINE = 0.5
_LENS_KEYS = ("width", "height", "fx", "fy", "cx", "cy")
_IDENTITY = (1, 0, 0, 0, 1, 0, 0, 0, 1)


@dataclass(frozen=True)
class Lens:
    """A camera as OpenCV models it, with the distortion k1, k2, p1, p2 and k3."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...]

    def check_size(self, image: np.ndarray, channel: str, file: Path) -> None:
        """Refuse an image of another size, for which these figures would be wrong."""
        if image.shape[:2] != (self.height, self.width):
            raise CaptureError(
                f"the {channel} is {image.shape[1]} x {image.shape[0]} pixels, but "
                f"{file} is for {self.width:g} x {self.height:g}; give the calibration "
                "of that resolution"
            )

    def project(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the column and row of the directions (x, y, 1)."""
        if any(self.distortion):  # OpenCV's own function also computes derivatives.
            k1, k2, p1, p2, k3 = self.distortion
            square = x * x + y * y
            radial = 1 + square * (k1 + square * (k2 + square * k3))
            x, y = (
                x * radial + 2 * p1 * x * y + p2 * (square + 2 * x * x),
                y * radial + 2 * p2 * x * y + p1 * (square + 2 * y * y),
            )
        return x * self.fx + self.cx, y * self.fy + self.cy


@dataclass(frozen=True)
class Calibration:
    """What a calibration file says. Without a ``depth`` lens, depth is registered.

    Attributes
    ----------
    depth_unit
        The metres that a depth value of 1 stands for.
    rotation, translation
        They take a point from the depth camera to the colour camera, in metres.
    """

    path: Path
    depth_unit: float
    colour: Lens
    depth: Lens | None
    rotation: tuple[float, ...]
    translation: tuple[float, ...]

    @property
    def pixel_size(self) -> float:
        """The metres that a colour pixel spans for each unit of depth."""
        return self.depth_unit / math.sqrt(self.colour.fx * self.colour.fy)

    def register(self, depth: np.ndarray, colour: np.ndarray) -> np.ndarray:
        """Return the depth as the colour camera sees it, with 0 where it sees none."""
        self.colour.check_size(colour, "colour", self.path)
        if self.depth is None:
            return depth
        self.depth.check_size(depth, DEPTH, self.path)
        kept = has_reading(depth, DEPTH).ravel()
        points = _rays(self.depth, self.rotation) * np.where(
            kept, depth.ravel(), 0
        ).astype(np.float32)
        x, y, z = (
            points + np.array(self.translation, np.float32)[:, None] / self.depth_unit
        )
        kept &= z > 0
        z[~kept] = 1
        # Each reading covers a square of colour pixels, a little larger than its own
        # pixel so that slopes get no gaps. An even square lies around a corner.
        side = math.ceil(1.1 * self.colour.fx / self.depth.fx)
        columns, rows = (
            np.floor(axis + side % 2 / 2) for axis in self.colour.project(x / z, y / z)
        )
        height, width = colour.shape[:2]
        kept &= (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        places = rows[kept].astype(int) * width + columns[kept].astype(int)
        nearest = np.full((height, width), far := np.float32(1e30))
        np.minimum.at(nearest.ravel(), places, z[kept])
        nearest = cv2.erode(nearest, np.ones((side, side), np.uint8))
        return np.where(nearest < far, nearest, 0)


@lru_cache(maxsize=4)
def _rays(lens: Lens, rotation: tuple[float, ...]) -> np.ndarray:
    """Return 3 x N: each pixel's point at a depth of 1, in the colour camera's axes."""
    rows, columns = np.indices((int(lens.height), int(lens.width))).reshape(2, -1)
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    pixels = np.column_stack([columns, rows]).astype(float)
    directions = cv2.undistortPoints(pixels, matrix, np.array(lens.distortion))[:, 0]
    rays = np.vstack([directions.T, np.ones(len(pixels))])
    return (np.reshape(rotation, (3, 3)) @ rays).astype(np.float32)


def read_calibration(path: Path) -> Calibration:
    """Read the JSON file that the manual describes."""
    try:
        if path.stat().st_size > _MAX_BYTES or not path.is_file():
            raise PadError("it is too large. Name the camera's JSON file.")
        return _calibration(path.absolute(), json.loads(path.read_bytes()))
    except PadError as error:
        raise PadError(f"Cannot use the calibration {path}: {error}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise PadError(
            f"Cannot read the calibration {path}: {error}. It must be a JSON file, as "
            "the manual's page on depth cameras shows."
        ) from error


def _calibration(path: Path, content: Any) -> Calibration:
    moves = ("rotation", "translation")
    entries = _section("the file", content, ("depth_unit", COLOUR), (DEPTH, *moves))
    if (DEPTH in entries) != ("translation" in entries):
        raise PadError(
            "give both depth and translation, or neither if it is registered."
        )
    (unit,) = _numbers("depth_unit", entries["depth_unit"], 1)
    rotation = _numbers("rotation", entries.get("rotation", _IDENTITY), 9)
    translation = _numbers("translation", entries.get("translation", (0, 0, 0)), 3)
    matrix = np.reshape(rotation, (3, 3))
    if not 0 < unit <= 1:
        raise PadError("depth_unit is in metres. Write 0.001 for millimetres.")
    if math.hypot(*translation) > _MAX_BASELINE:
        raise PadError("the translation is over half a metre. Give it in metres.")
    if abs(matrix @ matrix.T - np.eye(3)).max() > 0.01 or np.linalg.det(matrix) < 0:
        raise PadError("the rotation is not a rotation matrix. Give its 3 rows.")
    colour = _lens(COLOUR, entries[COLOUR])
    depth = _lens(DEPTH, entries[DEPTH]) if DEPTH in entries else None
    if depth and colour.fx > 20 * depth.fx:
        raise PadError("the two focal lengths differ too much. Give both in pixels.")
    return Calibration(path, unit, colour, depth, rotation, translation)


def _lens(name: str, content: Any) -> Lens:
    entries = _section(name, content, _LENS_KEYS, ("distortion",))
    width, height, fx, fy, cx, cy = (
        _numbers(f"{key} of {name}", entries[key], 1)[0] for key in _LENS_KEYS
    )
    if min(fx, fy) < width / 10 or not (0 < cx < width and 0 < cy < height):
        raise PadError(f"fx, fy, cx and cy of {name} must be in pixels.")
    distortion = _numbers("distortion", entries.get("distortion", [0] * 5), 5)
    return Lens(width, height, fx, fy, cx, cy, distortion)


def _section(
    name: str, content: Any, required: tuple[str, ...], optional: tuple[str, ...]
) -> Mapping[str, Any]:
    items = content.items() if isinstance(content, dict) else ()
    entries = {key.strip().lower(): value for key, value in items}
    for key in entries.keys() - {*required, *optional}:
        raise unknown_name(f"key in {name}", key, (*required, *optional))
    if lacking := [key for key in required if key not in entries]:
        raise PadError(f"{name} lacks {', '.join(lacking)}. Add what is missing.")
    return entries


def _numbers(name: str, value: Any, count: int) -> tuple[float, ...]:
    try:
        numbers = np.array(value, float).ravel()
    except (TypeError, ValueError, OverflowError):
        numbers = np.empty(0)
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise PadError(f"{name} must be {count} number{'s' * (count > 1)}.")
    return tuple(numbers.tolist())
