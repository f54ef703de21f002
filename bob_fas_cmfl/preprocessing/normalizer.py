"""Scaling depth to 8 bits around the face's own distance."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Landmarks
from bob_fas_cmfl.channels import COLOUR, DEPTH, has_reading
from bob_fas_cmfl.errors import CaptureError, PadError
from bob_fas_cmfl.parameters import POSITIVE
from bob_fas_cmfl.preprocessing.base import FrameTransformer


class MADNormalizer(FrameTransformer):
    """Scale depth by its median absolute deviation (MAD) inside the face box.

    The median becomes 127; ``deviations`` MADs nearer is 0, as many farther is 255.
    The unit does not matter. Infrared and thermal images of more than 8 bits are
    scaled in the same way.

    * Holes are left out of the statistics and become 0. They are NaN, infinite,
      negative or 0 values, also 1 in integer images, and 65535 in depth.
    * If the MAD is 0, as on a flat print, the result is the formula's limit: 127 at
      the median, 0 for anything nearer and 255 for anything farther.
    * Only the part of the box inside the frame counts. If it has no reading, the
      channel fails. So does 8-bit depth that is 255 on most of the face.

    Parameters
    ----------
    deviations
        Half of the range that is kept, in MADs.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import MADNormalizer
    >>> depth = np.array([[500, 510], [520, 0]], np.uint16)
    >>> box = {"topleft": (0, 0), "bottomright": (2, 2)}
    >>> MADNormalizer().normalize(depth, box).tolist()
    [[85, 127], [170, 0]]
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
        return self._scale(DEPTH, depth, _face_box(landmarks) if landmarks else ())

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the frame with every channel in 8 bits."""
        if frame.cropped:
            return frame
        for name, image in list(frame.images.items()):
            if name == COLOUR or (name != DEPTH and image.dtype == np.uint8):
                continue
            try:
                scaled = self._scale(name, image, _face_box(frame.landmarks))
                frame = replace(frame, images={**frame.images, name: scaled})
            except CaptureError as error:
                frame = frame.failed(str(error), name)
        return frame

    def _scale(
        self, channel: str, image: np.ndarray, box: tuple[slice, ...]
    ) -> np.ndarray:
        readings = image[box][has_reading(image[box], channel)].astype(np.float64)
        if not readings.size:
            raise CaptureError(f"no valid {channel} on the face")
        if image.dtype == np.uint8 and np.median(readings) == 255:
            raise CaptureError(
                f"the {channel} file is saturated, with 255 on most of the face; save "
                "the distances as a 16-bit PNG"
            )
        median = np.median(readings)
        reach = self.deviations * np.median(np.abs(readings - median))
        # A table of all values is faster than a large image's own arithmetic.
        has_table = image.dtype == np.uint16 and image.size > 2**16
        values = np.arange(2**16) if has_table else image
        valid = has_reading(values, channel)
        offsets = values[valid].astype(np.float64) - median
        if reach:
            levels = 255 * (offsets + reach) / (2 * reach)
        else:
            levels = 127.5 * (1 + np.sign(offsets))
        scaled = np.zeros(values.shape, np.uint8)
        scaled[valid] = levels.clip(0, 255)
        return scaled[image] if has_table else scaled


def _face_box(landmarks: Landmarks | None) -> tuple[slice, ...]:
    if not landmarks or "topleft" not in landmarks:
        raise PadError("MADNormalizer needs a face box: put FaceAnnotator before it.")
    corners = zip(landmarks["topleft"], landmarks["bottomright"], strict=True)
    return tuple(slice(max(int(start), 0), max(int(end), 0)) for start, end in corners)
