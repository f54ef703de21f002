"""Captures that a program holds in memory: encoded files, PIL images and arrays."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bob_fas_cmfl.captures.calibration import Calibration
from bob_fas_cmfl.captures.formats import reader_by_content
from bob_fas_cmfl.captures.photos import PhotoStream, picture_of
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.errors import CaptureError

MAX_BYTES = 500_000_000
_ENCODED, _DECODED = (bytes, bytearray, memoryview), (Image.Image, np.ndarray)


def is_upload(item: object) -> bool:
    """Say whether it is encoded bytes, a file object or a PIL image."""
    return isinstance(item, (*_ENCODED, Image.Image)) or hasattr(item, "read")


class Content:
    """Stands in for a file's path. Messages show neither the bytes nor their name."""

    def __init__(self, given: Any) -> None:
        if hasattr(given, "read"):  # The caller may close it before it is decoded.
            with reading(self):
                if getattr(given, "seekable", bool)():
                    given.seek(0)
                given = given.read(MAX_BYTES + 1)
        is_encoded = isinstance(given, _ENCODED)
        if not (is_encoded or isinstance(given, _DECODED)):
            raise CaptureError(
                f"{self} does not give bytes when it is read; open it in the mode 'rb'"
            )
        if is_encoded and len(given) > MAX_BYTES:
            raise CaptureError(
                f"{self} is larger than the limit of {MAX_BYTES // 10**6} MB; save it "
                "as a file, and give its path"
            )
        self.given = bytes(given) if is_encoded else given

    def read_bytes(self) -> bytes:
        """Return the encoded file."""
        return self.given

    def open(self, mode: str = "rb", buffering: int = -1) -> io.BytesIO:
        """Return it as a file."""
        return io.BytesIO(self.given)

    def __str__(self) -> str:
        return "the upload"


class _DecodedStream(Stream):
    """A PIL image, or one frame of another channel than colour as an array."""

    def count(self) -> int:
        return 1

    def frame_pixels(self) -> int:
        image = self.path.given
        with reading(self.path):
            height, width = image.size[::-1] if is_upload(image) else image.shape
        check_size(self.path, height, width)
        return height * width

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        with reading(self.path):
            self.frame_pixels()
            image = self.path.given
            yield picture_of(self, image) if is_upload(image) else Picture(image)


@dataclass(frozen=True)
class Upload(Recording):
    """A recording in which some channels are a :class:`Content`.

    The content alone decides the format, and only a photo or a video is read. So no
    name or text that a sender chooses can lead to another file.
    """

    cache_version = None  # Nothing tells when the content changes.

    @classmethod
    def of(cls, parts: Mapping[str, Any], calibration: Calibration | None) -> "Upload":
        """Take a path, an upload or an array for each channel."""
        held = {c: p if isinstance(p, Path) else Content(p) for c, p in parts.items()}
        return cls(held, calibration=calibration)  # type: ignore[arg-type]

    @property
    def files(self) -> Sequence[Path]:
        return [path for path in super().files if isinstance(path, Path)]

    def open_stream(self, path: Any, channel: str) -> Stream:
        if isinstance(path, Path):
            return super().open_stream(path, channel)
        if isinstance(path.given, _DECODED):
            return _DecodedStream(path, channel)
        # BMP, TIFF and PPM files have no signature of ours, but Pillow knows them.
        return (reader_by_content(path) or PhotoStream)(path, channel)
