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
from bob_fas_cmfl.captures.quality import (
    ANOTHER_PERSON,
    FACE_LOST,
    Quality,
    assess,
    strangers,
)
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
    quality, face_count
        Its flaws and its shape, which the cache keeps, and the number of faces.
    """

    index: int
    digests: Mapping[str, str]
    faults: Mapping[str, str]
    store: Mapping[str, np.ndarray] | Path = field(repr=False)
    thumbnail: bytes = field(default=b"", repr=False)
    landmarks: Landmarks | None = None
    unreadable: tuple[str, ...] = ()
    quality: Quality = field(default=Quality(), repr=False, compare=False)
    face_count: int = 1

    @classmethod
    def unread(cls, reason: str) -> "Face":
        """Return the one face of a capture that cannot be opened."""
        return cls(0, {}, {COLOUR: reason}, {}, unreadable=(COLOUR,))

    def failure(self, channels: Iterable[str]) -> str | None:
        """Say why it cannot be scored on these channels, if so."""
        absent = (name for name in channels if name not in self.digests)
        return next((explain_absence(name, self.faults) for name in absent), None)

    def has_sensor(self, channel: str) -> bool:
        """Say whether the frame came with this channel, whether or not it failed."""
        return channel in self.digests or channel in self.faults

    def flawed(self, flaw: str) -> "Face":
        """Return it with this flaw before its others."""
        flaws = (flaw, *self.quality.flaws)
        return replace(self, quality=self.quality._replace(flaws=flaws))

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


def crop(capture: Capture, indices: Sequence[int] | None = None) -> list[Face]:
    """Return a face for each of these frames, whether or not it failed.

    By default they are the capture's own, and if none of those shows a face, ten times
    as many are searched. A channel that cannot be read in one frame fails in all of
    them, so that a part of a file is never taken for the whole.
    """
    try:
        with room_for(capture.source.frame_pixels()):
            faces = _crop_frames(capture, indices or capture.indices)
            if not (indices or any(f.digests or f.unreadable for f in faces)):
                faces = _second_look(capture) or faces
    except CaptureError as error:
        return [Face.unread(str(error))]
    return with_strangers(faces)


def with_strangers(faces: Sequence[Face]) -> list[Face]:
    """Mark the faces that seem to be of another person than most are."""
    others = strangers([face.quality for face in faces])
    return [f.flawed(ANOTHER_PERSON) if i in others else f for i, f in enumerate(faces)]


def _second_look(capture: Capture) -> list[Face]:
    wider = replace(capture, frame_count=_SECOND_LOOK * (capture.frame_count or 0))
    if len(wider.indices) <= len(capture.indices):
        return []
    found = [
        f for f in _crop_frames(capture, wider.indices) if f.digests or f.unreadable
    ]
    # They give a score, but do not make up for the frames that were chosen.
    return [found[i].flawed(FACE_LOST) for i in spread(len(found), capture.frame_count)]


def _crop_frames(capture: Capture, indices: Sequence[int]) -> list[Face]:
    frames: list[tuple[Frame, bytes, Quality]] = []
    damage: dict[str, str] = {}
    for whole in capture.source.read(indices):
        damage |= {c: why for c, why in whole.faults.items() if why != NO_FRAME}
        frame = capture.process(whole)
        frames.append((frame, whole.thumbnail(), assess(whole, frame)))
    return [_face(*parts, damage) for parts in frames]


def _face(
    frame: Frame, thumbnail: bytes, quality: Quality, damage: Mapping[str, str]
) -> Face:
    for name, reason in damage.items():
        frame = frame.failed(reason, None if name == COLOUR else name)
    images = {c: np.ascontiguousarray(image) for c, image in frame.images.items()}
    return Face(
        frame.index,
        {name: _pixel_digest(image) for name, image in images.items()},
        {**frame.faults, **damage},
        images,
        thumbnail,
        frame.landmarks or frame.landmarks_before_crop,
        tuple(damage),
        quality,
        frame.face_count,
    )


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
