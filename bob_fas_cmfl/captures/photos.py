"""Photos that Pillow reads, and sequences of them in one file."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image, ImageSequence
from PIL.ExifTags import Base as Tag

from bob_fas_cmfl.captures.colour import profile_to_srgb
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import EXIF_MATRICES, Picture, View
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff"),
    *(".webp", ".gif", ".pgm", ".ppm"),
)
# TIFF is known by its suffix only: cameras' raw files start like it, with a preview.
SIGNATURE = rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|GIF8[79]a"
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_JPEG = ("JPEG", "MPO")
_BAND_ROWS = 256


class PhotoStream(Stream):
    """A photo, an animation, or the pages of a TIFF file. Alpha is ignored."""

    def count(self) -> int:
        with self._open() as image:
            return len(self._pages(image))

    def frame_pixels(self) -> int:
        with self._open() as image:
            return image.height * image.width

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        with self._open() as image:
            pages = self._pages(image)
            for index in indices:
                image.seek(pages[index])
                check_size(self.path, image.height, image.width)
                yield self._picture(image)

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        with (
            reading(self.path),
            _WholeFile(self.path.open("rb", buffering=0)) as file,
            Image.open(file, formats=_FORMATS) as image,
        ):
            check_size(self.path, image.height, image.width)
            yield image

    def _pages(self, image: Any) -> Sequence[int]:
        """Leave out previews: a JPEG's further pictures, and a TIFF's reduced ones."""
        pages: Sequence[int] = [0]
        if image.format == "TIFF":
            kinds = [
                page.getexif().get(Tag.NewSubfileType, 0)
                for page in ImageSequence.Iterator(image)
            ]
            pages = [number for number, kind in enumerate(kinds) if not kind & 1]
        elif image.format not in _JPEG:
            pages = range(getattr(image, "n_frames", 1))
        check_size(self.path, 1, 1, len(pages))
        return pages

    def _picture(self, image: Image.Image) -> Picture:
        if image.format != "TIFF":
            return picture_of(self, image, self._decoded(image))
        # Pillow turns a TIFF as it loads it, and drops the tag.
        orientation = image.getexif().get(Tag.Orientation)
        profile = image.info.get("icc_profile")
        upright = channel_pixels(self, self._decoded(image), profile)
        return Picture.from_upright(upright, orientation)

    def _decoded(self, image: Any) -> Image.Image:
        """Decode all of it, or raise.

        Importing Bob sets ``LOAD_TRUNCATED_IMAGES``, with which ``load`` hides damage.
        That flag belongs to the whole process, so these checks do without it.
        """
        if image.format in _JPEG:
            decoder, _, _, arguments = image.tile[0]
            content = self.path.read_bytes()
            return Image.frombytes(image.mode, image.size, content, decoder, arguments)
        if image.format == "PNG" and not image.tell():
            with self._open() as unread:
                unread.verify()
        file = image.fp
        if image.tile and isinstance(file, _WholeFile):
            file.is_decoding = True
            image.load()
            file.is_decoding = False
        return image


class _WholeFile(io.BufferedReader):
    """Raises when a decoder wants more than the file holds."""

    is_decoding = False

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(size)
        if self.is_decoding and size and not content:
            raise OSError("the file is cut short")
        return content


def picture_of(
    stream: Stream, tagged: Image.Image, decoded: Image.Image | None = None
) -> Picture:
    """Return an image's pixels, or those of ``decoded``, under the image's tags."""
    pixels = channel_pixels(stream, decoded or tagged, tagged.info.get("icc_profile"))
    matrix = EXIF_MATRICES.get(tagged.getexif().get(Tag.Orientation, 0))
    return Picture(pixels, View(matrix=matrix) if matrix else None)


def channel_pixels(
    stream: Stream, image: Image.Image, icc_profile: bytes | None
) -> np.ndarray:
    """Return H x W x 3 in sRGB if the stream holds colour, and otherwise H x W."""
    wide = image.mode[0] in "IF"  # More than 8 bits, which `convert` would clip.
    if stream.channel == COLOUR:
        if image.mode == "F":
            raise CaptureError(
                f"{stream.path} holds floating-point values; save colour as 8-bit"
            )
        if wide:
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return _as_array(profile_to_srgb(image, icc_profile))
    if wide:
        return np.asarray(image)
    if stream.channel == DEPTH and image.mode not in ("L", "LA"):
        raise CaptureError(
            f"{stream.path} is a colour picture, not a depth map; save the "
            "sensor's distances as a one-channel 16-bit PNG"
        )
    return np.asarray(image.convert("L"))


def _as_array(image: Image.Image) -> np.ndarray:
    """Copy in bands, since ``np.asarray`` holds a large photo twice more."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, _BAND_ROWS):
        bottom = min(top + _BAND_ROWS, image.height)
        pixels[top:bottom] = image.crop((0, top, image.width, bottom))
    return pixels
