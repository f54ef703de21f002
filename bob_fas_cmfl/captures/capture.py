"""A capture: one presentation's frames, with every channel and the landmarks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from bob_fas_cmfl.channels import COLOUR, stack_planes
from bob_fas_cmfl.errors import CaptureError

#: Points by Bob's names (``reye``, ``leye``, ``topleft``, ...), each as (y, x).
Landmarks = Mapping[str, Sequence[float]]
#: Frames taken from a video, as in Bob, unless its database says otherwise.
DEFAULT_FRAMES = 20
#: The fault of a frame that an earlier step of Bob's has dropped.
NO_FRAME = "the database gave no frame"


@dataclass(frozen=True)
class Frame:
    """One instant of a capture.

    Attributes
    ----------
    index
        The frame's number in its recording.
    images
        By channel: colour as H x W x 3 in R, G, B order, any other as H x W.
    landmarks
        The face's points, once known.
    faults
        Why a channel is absent from ``images``.
    cropped
        Whether the images are already aligned 8-bit face crops.
    landmarks_before_crop
        The points that they were aligned by.
    face_count, confidence
        How many faces of a similar size there are, and the probability that the
        landmarks are those of an upright face.
    pixel_size
        The metres that a pixel spans for each unit of depth, if the camera is known.
    """

    index: int
    images: Mapping[str, np.ndarray]
    landmarks: Landmarks | None = None
    faults: Mapping[str, str] = field(default_factory=dict)
    cropped: bool = False
    landmarks_before_crop: Landmarks | None = None
    face_count: int = 1
    confidence: float = 1.0
    pixel_size: float | None = None

    def failed(self, reason: str, channel: str | None = None) -> Frame:
        """Return the frame without ``channel``, or without any, noting the reason."""
        lost = dict.fromkeys([channel] if channel else self.images, reason)
        kept = {name: image for name, image in self.images.items() if name not in lost}
        return replace(self, images=kept, faults={**self.faults, **lost})

    def thumbnail(self) -> bytes:
        """Return the whole colour picture as 16 x 16 grey levels, if there is one."""
        if (colour := self.images.get(COLOUR)) is None:
            return b""
        step = max(1, min(colour.shape[:2]) // 128)
        sparse = np.ascontiguousarray(colour[::step, ::step, 1])
        return cv2.resize(sparse, (16, 16), interpolation=cv2.INTER_AREA).tobytes()


def explain_absence(channel: str, faults: Mapping[str, str]) -> str:
    """Say why a frame with these faults lacks ``channel``."""
    return faults.get(channel) or faults.get(COLOUR) or f"no {channel} channel"


def spread(available: int, wanted: int | None) -> list[int]:
    """Choose positions evenly, as Bob does: the middles of equal stretches."""
    if wanted is None or wanted >= available:
        return list(range(available))
    return [(2 * step + 1) * available // (2 * wanted) for step in range(wanted)]


class Source(ABC):
    """Where a capture's frames come from. Making one opens no file.

    A source is a frozen dataclass: its ``repr`` and the state of its files key the
    cache of its crops.
    """

    #: Whether its frames are face crops already, and so show no scene.
    is_cropped = False

    @property
    def files(self) -> Sequence[Path]:
        """Every file or folder that is read."""
        return ()

    @property
    @abstractmethod
    def channels(self) -> tuple[str, ...]:
        """The channels that the frames should have."""

    @property
    def named_channels(self) -> tuple[str, ...]:
        """Those of them that the user gave, and that are not just inside a file."""
        return self.channels

    @abstractmethod
    def indices(self) -> Sequence[int]:
        """Return the numbers of all frames, or raise :class:`CaptureError`."""

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        """Yield these frames one at a time, in rising order."""

    def frame_pixels(self) -> int:
        """Return the size of a frame, if it can be large enough to strain memory."""
        return 0

    def probe(self) -> Frame:
        """Return the first frame, or raise :class:`CaptureError`."""
        return next(self.read(self.indices()[:1]))


class FrameStep(Protocol):
    """Preprocessing that works frame by frame."""

    def transform_frame(self, frame: Frame) -> Frame:
        """Return the processed frame."""


@dataclass(frozen=True)
class Capture:
    """A source's chosen frames, and the steps to apply when they are read.

    Nothing is decoded until :meth:`frames` is iterated, and then one frame at a
    time. As a sequence it behaves like Bob's video containers: it has ``indices``,
    and each item is a 3 x H x W colour frame, or ``None`` where that failed.
    """

    source: Source
    frame_count: int | None = DEFAULT_FRAMES
    steps: tuple[FrameStep, ...] = ()

    dtype = np.dtype(np.uint8)
    ndim = 4

    def then(self, *steps: FrameStep) -> Capture:
        """Return this capture with more steps."""
        return replace(self, steps=(*self.steps, *steps))

    @cached_property
    def indices(self) -> list[int]:
        """The numbers of the chosen frames."""
        available = self.source.indices()
        return [available[i] for i in spread(len(available), self.frame_count)]

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[Frame]:
        """Read and process the chosen frames."""
        chosen = self.indices if indices is None else indices
        return map(self.process, self.source.read(chosen))

    def process(self, frame: Frame) -> Frame:
        """Apply the steps to one frame, until it fails."""
        for step in self.steps:
            if frame.images:
                frame = step.transform_frame(frame)
        return frame

    def stack(self, channels: Sequence[str] = (COLOUR,)) -> np.ndarray:
        """Return N x C x H x W for an estimator. Every frame must have ``channels``."""
        stacked = []
        for frame in self.frames():
            for name in channels:
                if name not in frame.images:
                    reason = explain_absence(name, frame.faults)
                    raise CaptureError(f"frame {frame.index}: {reason}")
            stacked.append(stack_planes(frame.images, channels))
        return np.stack(stacked)

    @property
    def shape(self) -> tuple[int, ...]:
        """Frames x 3 x H x W."""
        return (len(self), *next((c.shape for c in self if c is not None), (3, 0, 0)))

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[np.ndarray | None]:
        return map(_colour_planes, self.frames())

    def __getitem__(self, item: Any) -> np.ndarray | None:
        if isinstance(item, int | np.integer):
            return _colour_planes(next(self.frames([self.indices[item]])))
        return self.stack()[item]

    def __array__(self, dtype: Any = None) -> np.ndarray:
        return np.asarray(self.stack(), dtype)


def _colour_planes(frame: Frame) -> np.ndarray | None:
    return stack_planes(frame.images, [COLOUR]) if COLOUR in frame.images else None
