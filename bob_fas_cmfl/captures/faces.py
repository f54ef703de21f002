"""The one way from a capture to its face crops, and light handles on those crops."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from bob_fas_cmfl.captures.capture import (
    NO_FRAME,
    Capture,
    Frame,
    Landmarks,
    explain_absence,
    spread,
)
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.channels import COLOUR, stack_planes
from bob_fas_cmfl.errors import CaptureError, PadError

_SECOND_LOOK = 10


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
        The pixels, or the cache's file that holds them.
    thumbnail
        The whole frame in 256 bytes, by which near-equal frames are found.
    landmarks
        Where the face is in the whole frame. The cache does not keep them.
    unreadable
        The channels that are absent because a file could not be read.
    """

    index: int
    digests: Mapping[str, str]
    faults: Mapping[str, str]
    store: Mapping[str, np.ndarray] | Path = field(repr=False)
    thumbnail: bytes = field(default=b"", repr=False)
    landmarks: Landmarks | None = None
    unreadable: tuple[str, ...] = ()

    @classmethod
    def unread(cls, reason: str) -> "Face":
        """Return the one face of a capture that cannot be opened."""
        return cls(0, {}, {COLOUR: reason}, {}, unreadable=(COLOUR,))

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


def crop(capture: Capture) -> list[Face]:
    """Return a face for each chosen frame, whether or not it failed.

    If none of them shows a face, ten times as many are searched. A channel that cannot
    be read in one frame fails in all of them, so that a part of a file is never taken
    for the whole.
    """
    try:
        with room_for(capture.source.frame_pixels()):
            faces = _crop_frames(capture, capture.indices)
            if capture.frame_count and not any(
                f.digests or f.unreadable for f in faces
            ):
                wider = replace(capture, frame_count=_SECOND_LOOK * capture.frame_count)
                if len(wider.indices) > len(faces):
                    found = _crop_frames(capture, wider.indices)
                    found = [face for face in found if face.digests or face.unreadable]
                    kept = spread(len(found), capture.frame_count)
                    faces = [found[position] for position in kept] or faces
    except CaptureError as error:
        return [Face.unread(str(error))]
    return faces


def _crop_frames(capture: Capture, indices: Sequence[int]) -> list[Face]:
    frames: list[tuple[Frame, bytes]] = []
    damage: dict[str, str] = {}
    for frame in capture.source.read(indices):
        damage |= {c: why for c, why in frame.faults.items() if why != NO_FRAME}
        frames.append((capture.process(frame), frame.thumbnail()))
    return [_face(frame, thumbnail, damage) for frame, thumbnail in frames]


def _face(frame: Frame, thumbnail: bytes, damage: Mapping[str, str]) -> Face:
    for name, reason in damage.items():
        frame = frame.failed(reason, None if name == COLOUR else name)
    images = {c: np.ascontiguousarray(image) for c, image in frame.images.items()}
    digests = {name: _pixel_digest(image) for name, image in images.items()}
    face = Face(frame.index, digests, {**frame.faults, **damage}, images, thumbnail)
    landmarks = frame.landmarks or frame.landmarks_before_crop
    return replace(face, landmarks=landmarks, unreadable=tuple(damage))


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

    def digests(self) -> list[str | None]:
        """Return what identifies the pixels, without reading them."""
        return [face.digests.get(name) for face in self.faces for name in self.channels]

    def __array__(self, dtype: Any = None) -> np.ndarray:
        return np.asarray([face.load(self.channels) for face in self.faces], dtype)
