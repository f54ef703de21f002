"""HEIC and AVIF photos, as phones write them."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from bob_fas_cmfl.captures import colour
from bob_fas_cmfl.captures.photos import channel_pixels
from bob_fas_cmfl.captures.stated_length import check_complete
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".heic", ".heif", ".hif", ".avif")
SIGNATURE = rb"....ftyp(?:hei[cxms]|mif[12]|avif)"
_DISPARITY = 1
# Apple's mark of measured distances. With two lenses or one, they are only relative.
_IS_METRIC = b"<depthData:Accuracy>absolute<"
_FILM_DIAGONAL = math.hypot(36, 24)


class HeifStream(Stream):
    """The file's primary picture, and the depth of an iPhone's portrait."""

    def count(self) -> int:
        self._open()
        return 1

    def frame_pixels(self) -> int:
        width, height = self._open().size
        return width * height

    def has_depth(self) -> bool:
        return bool(self._open().info.get("depth_images"))

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        for _ in indices:
            yield self._picture()

    def _open(self) -> Any:
        # Registering it with Pillow would change what the host program can open.
        from pillow_heif import open_heif

        with reading(self.path):
            check_complete(self.path)
            content = self.path.read_bytes()
            file = open_heif(content, convert_hdr_to_8bit=False, remove_stride=True)
            check_size(self.path, *file.size[::-1])
            return file[file.primary_index]

    def _picture(self) -> Picture:
        from pillow_heif import set_orientation

        photo = self._open()
        with reading(self.path):
            upright = self._pixels(np.asarray(photo), photo.info)
        picture = Picture.from_upright(upright, turn := set_orientation(photo.info))
        if self.channel != COLOUR or not photo.info.get("depth_images"):
            return picture
        size = picture.pixels.shape[:2]
        return picture._replace(depth=partial(self._depth, photo.info, turn, size))

    def _depth(
        self, info: dict[str, Any], orientation: int | None, size: tuple[int, ...]
    ) -> tuple[np.ndarray, float | None]:
        """Return millimetres in the colour's stored pixels, and their size if known."""
        stored = info["depth_images"][0]
        scale = stored.info["metadata"]
        if scale.get("representation_type") != _DISPARITY or "d_max" not in scale:
            raise CaptureError(
                f"{self.path} holds depth of an unknown kind; save it as a 16-bit PNG"
            )
        with reading(self.path):
            check_size(self.path, *stored.size[::-1])
            levels = np.asarray(stored)
            exif = Image.Exif()
            exif.load(info.get("exif") or b"")
            focal_length = exif.get_ifd(IFD.Exif).get(Tag.FocalLengthIn35mmFilm)
        top = np.iinfo(levels.dtype).max
        disparity = np.interp(
            np.arange(top + 1), [0, top], [scale["d_min"], scale["d_max"]]
        )
        # Disparity is in 1/m. What is too far for 16 bits becomes a hole.
        depth = (1000 / disparity.clip(1000 / 65535)).round().astype(np.uint16)[levels]
        turned = Picture.from_upright(depth, orientation).pixels
        if (turned.shape[0] > turned.shape[1]) == (size[0] > size[1]):
            depth = turned  # Otherwise it had no tag, and is still in the stored order.
        # The phone has registered it, so it differs from the colour only in its size.
        depth = cv2.resize(depth, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        if not (focal_length and _IS_METRIC in self.path.read_bytes()):
            return depth, None
        return depth, 0.001 * _FILM_DIAGONAL / (focal_length * math.hypot(*size))

    def _pixels(self, values: np.ndarray, info: dict[str, Any]) -> np.ndarray:
        has_colour = values.ndim == 3 and values.shape[2] > 2
        values = values[..., :3] if has_colour else np.atleast_3d(values)[..., 0]
        tags = info.get("nclx_profile", {})
        encoding = tags.get("transfer_characteristics"), tags.get("color_primaries")
        if self.channel == COLOUR and has_colour and colour.needs_conversion(*encoding):
            wide = values if values.itemsize == 2 else values * np.uint16(257)
            return colour.to_srgb(wide, *encoding)
        if has_colour and values.itemsize == 2:
            values = (values >> 8).astype(np.uint8)
        return channel_pixels(self, Image.fromarray(values), info.get("icc_profile"))
