"""What a depth sensor would show of an attack, made from a bona fide face's depth.

The input is an aligned crop from 0 to 1, in which 0 is a hole. Surfaces are built in
millimetres, on coordinates whose origin is the middle of the eyes. They are given the
face's own noise and holes. Faces and surfaces then pass through the same random
sensor, so that only the shape tells them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from bob_fas_cmfl.simulation.imaging import Image, log_uniform

_EYE_DISTANCE = 63
# The millimetres that the normalizer's range spans on a typical face.
_RANGE = 80
# How many of the sensor's pixels the crop is wide.
_SIDES = (28, 72)
_FAULT_CHANCE = 0.85


@dataclass(frozen=True)
class Relief:
    """A face as a sensor has it. ``z`` grows away from the camera; holes are NaN."""

    x: Image
    y: Image
    z: Image
    grey: Image
    rng: Generator

    def rough(self, surface: Image) -> Image:
        """Give a smooth surface the face's own noise and, at times, its holes."""
        filled = np.nan_to_num(self.z)
        noise = (filled - cv2.medianBlur(filled, 3)).clip(-8, 8)
        has_holes = self.rng.random() < 0.5
        holes = np.where(np.isnan(self.z) & has_holes, np.nan, 0)
        return surface + self.rng.permutation(noise) * self.rng.uniform(0, 2) + holes

    def across(self, spread: float = 12) -> Image:
        """Return the signed distance to a line near the nose, mostly an upright one."""
        rng = self.rng
        angle = rng.normal(0, 0.2) if rng.random() < 0.65 else rng.uniform(0, np.pi)
        along = np.cos(angle) * self.x + np.sin(angle) * (self.y - 35)
        return along - rng.normal(0, spread)

    def in_front(self, sheet: Image, covered: Image) -> Image:
        """Return the face behind a sheet that rests on it, or is held before it."""
        overlap = np.quantile(sheet - np.nan_to_num(self.z, nan=_RANGE), 0.99)
        gap = log_uniform(self.rng, 1, 30)
        return np.where(covered, self.rough(sheet) - overlap - gap, self.z)


def _plane(face: Relief) -> Image:
    slopes = face.rng.normal(0, face.rng.uniform(0, 0.35), 2)
    return slopes[0] * face.x + slopes[1] * face.y


def _curve(face: Relief) -> Image:
    side = 1 if face.rng.random() < 0.8 else -1
    return _plane(face) + side * face.across() ** 2 / (
        2 * log_uniform(face.rng, 45, 400)
    )


def tilted(face: Relief) -> Image:
    """Hold a flat sheet at an angle."""
    return face.rough(_plane(face))


def bent(face: Relief) -> Image:
    """Bend a sheet, at times in both directions."""
    return face.rough(_curve(face) + _curve(face) * (face.rng.random() < 0.3))


def folded(face: Relief) -> Image:
    """Fold a sheet along the nose, and perhaps crease it elsewhere too."""
    rng = face.rng
    sheet = _plane(face) + np.hypot(face.across(), rng.uniform(0, 10)) * rng.uniform(
        0.1, 1
    )
    for _ in range(rng.integers(4)):
        sheet += abs(face.across(35)) * rng.normal(0, 0.2)
    return face.rough(sheet)


def cut_out(face: Relief) -> Image:
    """Cut a sheet along the head, so that the room shows beside it."""
    rng = face.rng
    outline = np.hypot(
        face.x / rng.uniform(50, 80), (face.y - 15) / rng.uniform(75, 110)
    )
    room = np.nan if rng.random() < 0.5 else rng.uniform(50, 500)
    return np.where(outline < 1, face.rough(_curve(face)), room)


def eyeholes(face: Relief) -> Image:
    """Wear a sheet with holes for the eyes, and at times for the nose or mouth."""
    rng, size = face.rng, face.rng.uniform(10, 22)
    cuts = np.hypot((abs(face.x) - _EYE_DISTANCE / 2) / size, 1.7 * face.y / size) < 1
    for height in (35, 68):
        if rng.random() < 0.25:
            cuts |= np.hypot(face.x, 1.5 * (face.y - height)) < rng.uniform(12, 25)
    return face.in_front(_curve(face), ~cuts)


def partial(face: Relief) -> Image:
    """Lay a sheet over the upper or the lower part of the face, or over one side."""
    rng = face.rng
    y = face.y + rng.normal(0, 0.1) * face.x
    parts = (y > rng.uniform(5, 30), y < rng.uniform(20, 55), face.across(8) > 0)
    return face.in_front(_curve(face), parts[rng.choice(3, p=[0.45, 0.4, 0.15])])


def screen(face: Relief) -> Image:
    """Show a screen, whose glass returns no reading in places, or a reflection."""
    lost = _blobs(face.z, face.rng.uniform(0.1, 0.7), face.rng)
    reflected = np.nan if face.rng.random() < 0.7 else face.rng.uniform(20, 300)
    return np.where(lost, reflected, tilted(face))


def foreign(face: Relief) -> Image:
    """Give depth that is not this picture's: its grey levels, or a face elsewhere."""
    rng, side = face.rng, len(face.z)
    if (choice := rng.integers(5)) < 2:
        return face.grey * _RANGE * (1 if choice else -1)
    if choice == 2:
        return -face.z
    angle, turn = rng.uniform(0, 2 * np.pi), rng.uniform(60, 300) * (choice == 3)
    warp = cv2.getRotationMatrix2D((side / 2, side / 2), turn, 1)
    if not turn:
        warp[:, 2] = (
            side * rng.uniform(0.3, 0.6) * np.array([np.cos(angle), np.sin(angle)])
        )
    room = np.nan if rng.random() < 0.5 else rng.uniform(40, 200)
    return cv2.warpAffine(
        face.z, warp, (side, side), flags=cv2.INTER_NEAREST, borderValue=[room]
    )


SURFACES: dict[str, Callable[[Relief], Image]] = {
    surface.__name__: surface
    for surface in (tilted, bent, folded, cut_out, eyeholes, partial, screen, foreign)
}


def sensed(
    depth: Image,
    grey: Image,
    surface: str | None,
    side: int,
    rng: Generator,
    is_faulty: bool = True,
) -> Image:
    """Return the face, or this surface in its place, as a random sensor would have it.

    ``depth`` and ``grey`` are H x W, and the result is ``side`` x ``side``. Unless it
    ``is_faulty``, the sensor adds no noise, steps or holes to the face's own.
    """
    face = _relief(depth, grey, rng)
    z = SURFACES[surface](face) if surface else face.z + _plane(face) / 2
    z = z.astype(np.float32)
    levels = _normalised(_measured(z, rng) if is_faulty else z, rng)
    method = cv2.INTER_LINEAR if side > len(levels) else cv2.INTER_AREA
    return cv2.resize(levels, (side, side), interpolation=method)


def _relief(depth: Image, grey: Image, rng: Generator) -> Relief:
    """Sample the crop at the sensor's pixels, which are registered a little off."""
    side = round(log_uniform(rng, *_SIDES))
    steps = (np.arange(side) + 0.5) / side - 0.5
    zoom_and_turn = np.exp(rng.normal(0, 0.07) + 1j * rng.normal(0, 0.06))
    places = (steps + 1j * steps[:, None]) * zoom_and_turn + complex(
        *rng.normal(0, 0.06, 2)
    )
    pixels = (places + 0.5 + 0.5j) * len(depth) - (0.5 + 0.5j)
    maps = [axis.astype(np.float32) for axis in (pixels.real, pixels.imag)]
    levels, grey = (
        cv2.remap(own, maps[0], maps[1], cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        for own in (depth, grey)
    )
    z = np.where(levels > 0, (levels - 0.5) * _RANGE * rng.lognormal(0, 0.2), np.nan)
    # The eyes are a quarter of the way down the crop, which is two of their distances.
    x, y = (2 * _EYE_DISTANCE * own for own in (places.real, places.imag + 0.25))
    return Relief(x, y, z.astype(np.float32), grey, rng)


def _measured(z: Image, rng: Generator) -> Image:
    """Add noise, steps and holes, each at times."""
    noise = rng.standard_normal(z.shape, np.float32)
    if rng.random() < 0.4:  # A stereo camera's errors come in patches.
        noise = 1.5 * cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.5, 1.2))
    z = z + noise * rng.uniform(0, 11) * (rng.random() < _FAULT_CHANCE)
    if rng.random() < _FAULT_CHANCE:
        step, offset = rng.uniform(1, 30), rng.uniform(0, 30)
        z = np.round((z + offset) / step) * step
    if rng.random() < _FAULT_CHANCE:
        share = rng.uniform(0, 0.3)
        is_speckled = rng.random() < 0.6
        lost = rng.random(z.shape) < share if is_speckled else _blobs(z, share / 2, rng)
        z = np.where(lost, np.nan, z)
    return z


def _normalised(z: Image, rng: Generator) -> Image:
    """Scale it as the normalizer would, which also sees more of the head."""
    if not (readings := z[np.isfinite(z)]).size:
        return np.zeros_like(z)
    median = np.sort(readings)[int(rng.uniform(0.45, 0.7) * readings.size)]
    deviation = np.sort(abs(readings - median))[
        int(rng.uniform(0.45, 0.75) * readings.size)
    ]
    levels = 0.5 + (z - median) / max(6 * deviation, 1e-3)
    return np.nan_to_num(levels.clip(0, 1)).astype(np.float32)


def _blobs(like: Image, share: float, rng: Generator) -> Image:
    cells = int(rng.integers(4, 20))
    field = cv2.resize(rng.random((cells, cells), np.float32), like.shape)
    return field < np.quantile(field, share)
