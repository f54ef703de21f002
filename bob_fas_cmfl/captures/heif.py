"""HEIC and AVIF photos, as phones write them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from bob_fas_cmfl.captures import colour
from bob_fas_cmfl.captures.photos import channel_pixels
from bob_fas_cmfl.captures.stated_length import check_complete
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR

SUFFIXES = (".heic", ".heif", ".hif", ".avif")
SIGNATURE = rb"....ftyp(?:hei[cxms]|mif[12]|avif)"


class HeifStream(Stream):
    """The file's primary picture."""

    def count(self) -> int:
        self._open()
        return 1

    def frame_pixels(self) -> int:
        width, height = self._open().size
        return width * height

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
        return Picture.from_upright(upright, set_orientation(photo.info))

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
