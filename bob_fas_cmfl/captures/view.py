"""The crop, stretch, rotation and mirroring that a viewer applies to stored pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

#: ``(a, b, c, d)`` shows the pixel at (x, y) at (a x + c y, b x + d y), as in MP4.
Matrix = tuple[float, float, float, float]

EXIF_MATRICES: dict[int, Matrix] = {
    1: (1, 0, 0, 1),
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}


@dataclass(frozen=True)
class View:
    """A file's display transforms, in the order in which they apply.

    Attributes
    ----------
    margins
        The pixels to cut from the top, bottom, left and right.
    pixel_aspect
        A pixel's width divided by its height.
    matrix
        The rotation and mirroring.
    """

    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    pixel_aspect: float = 1
    matrix: Matrix = EXIF_MATRICES[1]

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Return the picture as it is shown."""
        top, bottom, left, right = self.margins
        pixels = pixels[top : len(pixels) - bottom, left : pixels.shape[1] - right]
        # Blending depth with its holes would invent distances.
        interpolation = cv2.INTER_LINEAR if pixels.ndim == 3 else cv2.INTER_NEAREST
        size = self.stretched(*pixels.shape[:2])[::-1]
        if size != pixels.shape[1::-1]:
            pixels = cv2.resize(pixels, size, interpolation=interpolation)
        a, b, c, d = self.matrix
        if self.transposes:
            pixels, a, b, c, d = pixels.swapaxes(0, 1), c, d, a, b
        if not (round(b, 2) or round(c, 2)):
            return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        rotation = np.array([[a, c], [b, d]])
        centre = (np.array(pixels.shape[1::-1]) - 1) / 2
        warp = np.column_stack([rotation, centre - rotation @ centre])
        return cv2.warpAffine(pixels, warp, pixels.shape[1::-1], flags=interpolation)

    @property
    def transposes(self) -> bool:
        """Whether rows are shown as columns."""
        return not round(self.matrix[0], 2)

    def stretched(self, height: int, width: int) -> tuple[int, int]:
        """Return the height and width with square pixels. Neither ever shrinks."""
        aspect = self.pixel_aspect
        return round(height / min(aspect, 1)), round(width * max(aspect, 1))


class Picture(NamedTuple):
    """One channel's stored pixels, and its view if the file states one.

    If a colour file holds depth too, ``depth`` reads it. That gives an image in the
    same pixels, and its ``pixel_size`` as a frame has it.
    """

    pixels: np.ndarray
    view: View | None = None
    depth: Callable[[], tuple[np.ndarray, float | None]] | None = None

    @classmethod
    def from_upright(cls, pixels: np.ndarray, orientation: int | None) -> "Picture":
        """Undo a decoder's turn, since other channels pair with the stored order."""
        if orientation not in EXIF_MATRICES:
            return cls(pixels)
        a, b, c, d = matrix = EXIF_MATRICES[orientation]
        return cls(View(matrix=(a, c, b, d)).apply(pixels), View(matrix=matrix))

    def shown(self, colour: "Picture | None" = None) -> np.ndarray:
        """Return the pixels as a viewer shows them.

        Sensors save depth in their own pixel order, without a tag. So a picture that
        states no view and has the stored size of its ``colour`` takes the colour's.
        """
        view = self.view
        if view is None and colour and colour.pixels.shape[:2] == self.pixels.shape:
            view = colour.view
        return view.apply(self.pixels) if view else self.pixels
