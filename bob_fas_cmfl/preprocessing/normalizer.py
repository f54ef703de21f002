"""Scaling depth to 8 bits around the face's own distance."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.parameters import POSITIVE
from bob_fas_cmfl.preprocessing.base import FrameTransformer

_NO_READING = 65535


class MADNormalizer(FrameTransformer):
    """Scale depth by its median absolute deviation (MAD) inside the face box.

    The median becomes 127; ``deviations`` MADs nearer is 0, as many farther is 255.
    The unit does not matter. Infrared and thermal images of more than 8 bits are
    scaled in the same way.

    * Holes are left out of the statistics and become 0. They are NaN, infinite,
      negative or 0 values, also 1 in integer images, and 65535 in integer depth.
    * If the MAD is 0, as on a flat print, the result is the formula's limit: 127 at
      the median, 0 for anything nearer and 255 for anything farther.
    * Only the part of the box inside the frame counts. If it has no reading, the
      channel fails.

    Parameters
    ----------
    deviations
        Half of the range that is kept, in MADs.
    """

    rules = {"deviations": POSITIVE}

    def __init__(self, deviations: float = 3.0) -> None:
        self.deviations = deviations

    def transform(
        self, X: Iterable[Any], annotations: Iterable[Any] | None = None
    ) -> Any:
        """Add this step to each capture, or scale plain H x W depth images at once."""
        if isinstance(X, np.ndarray) and X.ndim == 2:
            return self.normalize(X)
        items = list(X)
        if not all(isinstance(item, np.ndarray) and item.ndim == 2 for item in items):
            return super().transform(X if hasattr(X, "samples") else items, annotations)
        return list(map(self.normalize, items, annotations or repeat(None)))

    def normalize(
        self, depth: np.ndarray, landmarks: Landmarks | None = None
    ) -> np.ndarray:
        """Return an H x W depth image in 8 bits. Without a face box, all counts."""
        self.check()
        scaled = self._scale(DEPTH, depth, _face_box(landmarks) if landmarks else ())
        if scaled is None:
            raise PadError("The depth image has no valid reading on the face.")
        return scaled

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the frame with every channel in 8 bits."""
        if frame.cropped:
            return frame
        for name, image in list(frame.images.items()):
            if name == COLOUR or (name != DEPTH and image.dtype == np.uint8):
                continue
            scaled = self._scale(name, image, _face_box(frame.landmarks))
            if scaled is None:
                frame = frame.failed(f"no valid {name} on the face", name)
            else:
                frame = replace(frame, images={**frame.images, name: scaled})
        return frame

    def _scale(
        self, channel: str, image: np.ndarray, box: tuple[slice, ...]
    ) -> np.ndarray | None:
        if image.dtype.kind == "f":
            # In metres, a face at arm's length is below 1.
            valid = np.isfinite(image) & (image > 0)
        else:
            valid = image > 1
            if channel == DEPTH:  # In infrared, this is a bright spot.
                valid &= image != _NO_READING
        readings = image[box][valid[box]].astype(np.float64)
        if not readings.size:
            return None
        median = np.median(readings)
        reach = self.deviations * np.median(np.abs(readings - median))
        offsets = image[valid].astype(np.float64) - median
        if reach:
            levels = 255 * (offsets + reach) / (2 * reach)
        else:
            levels = 127.5 * (1 + np.sign(offsets))
        scaled = np.zeros(image.shape, np.uint8)
        scaled[valid] = levels.clip(0, 255)
        return scaled


def _face_box(landmarks: Landmarks | None) -> tuple[slice, ...]:
    if not landmarks or "topleft" not in landmarks:
        raise PadError("MADNormalizer needs a face box: put FaceAnnotator before it.")
    corners = zip(landmarks["topleft"], landmarks["bottomright"], strict=True)
    return tuple(slice(max(int(start), 0), max(int(end), 0)) for start, end in corners)
