"""Photos, and stacks of them in one TIFF file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, ImageOps

from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")


class PhotoStream(Stream):
    """A photo, turned upright by its EXIF orientation. Alpha is ignored."""

    def count(self) -> int:
        with self._open() as image:
            return _pages(image)

    def read(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        with self._open() as image:
            for index in indices:
                image.seek(index)
                check_size(self.path, image.height, image.width)
                yield self._pixels(ImageOps.exif_transpose(image) or image)

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        # Importing Bob turns this on, and half a photo would then get a score.
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        with reading(self.path), Image.open(self.path, formats=_FORMATS) as image:
            check_size(self.path, image.height, image.width, _pages(image))
            yield image

    def _pixels(self, image: Image.Image) -> np.ndarray:
        wide = image.mode[0] in "IF"  # More than 8 bits, which `convert` would clip.
        if self.channel == COLOUR:
            if image.mode == "F":
                raise CaptureError(
                    f"{self.path} holds floating-point values; save colour as 8-bit"
                )
            if wide:
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            elif "transparency" in image.info:
                image = image.convert("RGBA")
            return np.asarray(image.convert("RGB"))
        if wide:
            return np.asarray(image)
        if self.channel == DEPTH and image.mode not in ("L", "LA"):
            raise CaptureError(
                f"{self.path} is a colour picture, not a depth map; save the "
                "sensor's distances as a one-channel 16-bit PNG"
            )
        return np.asarray(image.convert("L"))


def _pages(image: Image.Image) -> int:
    # The further pictures in a phone's JPEG are previews, not frames.
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
