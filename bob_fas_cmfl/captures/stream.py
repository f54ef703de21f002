"""What all readers of one channel share: their interface, limits and errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.errors import CaptureError

MAX_PIXELS = 80_000_000
MAX_FRAMES = 500_000


class Stream(ABC):
    """One channel's frames in one file or folder, or in an upload's content."""

    def __init__(self, path: Any, channel: str) -> None:
        self.path = path
        self.channel = channel

    @abstractmethod
    def count(self) -> int:
        """Return the number of frames."""

    @abstractmethod
    def frame_pixels(self) -> int:
        """Return the size of a frame, without decoding one."""

    def has_depth(self) -> bool:
        """Say whether this colour file holds depth too."""
        return False

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        """Yield these frames: H x W x 3 for colour, else H x W."""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn whatever a decoder raises into an error that names the file."""
    try:
        yield
    except (CaptureError, MemoryError):
        raise
    except Exception as error:  # Damaged files raise every kind of exception.
        cause = getattr(error, "strerror", None) or error
        raise CaptureError(
            f"cannot read {path} ({cause}); copy or export it again"
        ) from error


def check_size(path: Path, height: int, width: int, frames: int = 1) -> None:
    """Refuse, from a header's figures, what is empty or too large to decode."""
    if height * width > MAX_PIXELS:
        raise CaptureError(
            f"{path} has frames of {width} x {height} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} million; scale it down"
        )
    if frames > MAX_FRAMES:
        raise CaptureError(
            f"{path} has more than {MAX_FRAMES:,} frames; cut it into shorter captures"
        )
    if not frames * height * width:
        raise CaptureError(f"{path} holds no frames; copy or export it again")
