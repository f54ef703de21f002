"""Face crops as light handles, and the cache file that holds one capture's crops."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from bob_fas_cmfl.captures.capture import Frame, explain_absence
from bob_fas_cmfl.channels import stack_planes
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.sealed import read_sealed, write_sealed


@dataclass(frozen=True)
class Face:
    """One frame's crops, or the reasons why it has none.

    Attributes
    ----------
    index
        The frame's number.
    digests
        For each channel that is present, a digest of its pixels.
    faults
        Why a channel is absent.
    store
        The pixels, or the file that holds them.
    thumbnail
        The whole frame in 256 bytes, by which near-equal frames are found.
    """

    index: int
    digests: Mapping[str, str]
    faults: Mapping[str, str]
    store: Mapping[str, np.ndarray] | Path
    thumbnail: bytes = b""

    @classmethod
    def of(cls, frame: Frame, thumbnail: bytes) -> "Face":
        """Keep a processed frame in memory."""
        images = {c: np.ascontiguousarray(image) for c, image in frame.images.items()}
        digests = {name: _pixel_digest(image) for name, image in images.items()}
        return cls(frame.index, digests, frame.faults, images, thumbnail)

    @property
    def file(self) -> Path | None:
        """The cache's file that holds the pixels, if they are not in memory."""
        return self.store if isinstance(self.store, Path) else None

    def failure(self, channels: Iterable[str]) -> str | None:
        """Say why it cannot be scored on these channels, if so."""
        absent = (name for name in channels if name not in self.digests)
        return next((explain_absence(name, self.faults) for name in absent), None)

    def load(self, channels: Sequence[str]) -> np.ndarray:
        """Return C x H x W."""
        if not isinstance(self.store, Path):
            return stack_planes(self.store, channels)
        try:
            with safe_open(self.store, "numpy") as file:
                images = {c: file.get_tensor(f"{self.index}/{c}") for c in channels}
        except (OSError, SafetensorError) as error:
            raise PadError(
                f"The cached crops {self.store} were deleted or damaged during the "
                "run. Run the command again."
            ) from error
        return stack_planes(images, channels)


def _pixel_digest(image: np.ndarray) -> str:
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()[:32]


@dataclass(frozen=True)
class FaceArray:
    """Faces that an estimator reads like an N x C x H x W array."""

    faces: Sequence[Face]
    channels: Sequence[str]

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, position: int) -> np.ndarray:
        return self.faces[position].load(self.channels)

    def digests(self) -> list[str]:
        """Return what identifies the pixels, without reading them."""
        return [face.digests[name] for face in self.faces for name in self.channels]

    def __array__(self, dtype: Any = None) -> np.ndarray:
        return np.asarray([face.load(self.channels) for face in self.faces], dtype)


def write_faces(faces: Sequence[Face], path: Path) -> list[Face]:
    """Move one capture's faces from memory into a file."""
    tensors = {
        f"{face.index}/{name}": image
        for face in faces
        if not isinstance(face.store, Path)
        for name, image in face.store.items()
    }
    values = [(f.index, f.digests, f.faults, f.thumbnail.hex()) for f in faces]
    write_sealed(path, tensors, values)
    return [replace(face, store=path) for face in faces]


def read_faces(path: Path) -> list[Face] | None:
    """Return handles on a file's faces, or ``None`` if it is absent or damaged."""
    if (saved := read_sealed(path)) is None:
        return None
    return [
        Face(index, digests, faults, path, bytes.fromhex("".join(thumbnail)))
        for index, digests, faults, *thumbnail in saved[1]  # 0.3.0 kept no thumbnail.
    ]
