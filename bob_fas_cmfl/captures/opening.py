"""Captures from what users and Bob's databases hold: paths, arrays and containers."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Capture, Frame, Landmarks, Source
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.channels import COLOUR, DEPTH, PLANES
from bob_fas_cmfl.errors import CaptureError, unknown_name


@dataclass(frozen=True)
class BobSource(Source):
    """An image or video in Bob's layout: channels first, with depth fourth if any.

    ``load`` returns the data and its annotations. It is called late, because Bob's
    databases open the file then, and a damaged file must cost that sample only.
    """

    name: str
    load: Callable[[], tuple[Any, Mapping[Any, Any] | None]]

    reproducible = False

    @property
    def channels(self) -> tuple[str, ...]:
        return (COLOUR, DEPTH)

    def indices(self) -> Sequence[int]:
        with reading(self.name):
            return list(self._open()[1])

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        with reading(self.name):
            video, positions, annotations = self._open()
            for index in indices:
                landmarks = annotations.get(str(index)) or annotations.get(index)
                yield self._frame(index, video[positions[index]], landmarks)

    def _open(self) -> tuple[Any, dict[int, int], Mapping[Any, Any]]:
        video, annotations = self.load()
        if video is None:
            raise CaptureError(f"the database could not load {self.name}")
        if not hasattr(video, "indices") and np.ndim(video) < 4:
            video = [video]
        if annotations and "reye" in annotations:
            annotations = {0: annotations}
        numbers = getattr(video, "indices", range(len(video)))
        if not len(numbers):
            raise CaptureError(f"{self.name} holds no frames")
        positions = {int(number): position for position, number in enumerate(numbers)}
        return video, positions, annotations or {}

    def _frame(self, index: int, image: Any, landmarks: Landmarks | None) -> Frame:
        if image is None:
            return Frame(index, {}, faults={COLOUR: "the database gave no frame"})
        planes = np.asarray(image)
        if planes.ndim == 2:
            planes = np.stack([planes] * 3)
        if planes.dtype != np.uint8 or planes.ndim != 3 or len(planes) not in (3, 4):
            raise CaptureError(
                f"{self.name} has {planes.dtype} frames of shape {planes.shape}; give "
                "uint8 values from 0 to 255, as 3 (or, with depth, 4) x height x width"
            )
        images = {COLOUR: planes[:3].transpose(1, 2, 0)}
        if len(planes) == 4:
            images[DEPTH] = planes[3]
        return Frame(index, images, landmarks)


def open_capture(colour: Any, **other_channels: str | os.PathLike[str]) -> Capture:
    """Return a lazy :class:`Capture`.

    Parameters
    ----------
    colour
        The path of a photo, video, array file or folder of frames; or a ``uint8``
        array or video container in Bob's layout (channels first); or a capture.
    **other_channels
        With a path: the files of ``depth``, ``infrared`` or ``thermal``.
    """
    if isinstance(colour, str | os.PathLike):
        for name in other_channels.keys() - PLANES.keys():
            raise unknown_name("channel", name, PLANES)
        paths = {COLOUR: colour, **other_channels}
        return Capture(Recording({c: Path(p).absolute() for c, p in paths.items()}))
    if other_channels:
        raise TypeError("Other channels' files go with the path of a colour file.")
    if isinstance(colour, Capture):
        return colour
    return Capture(BobSource("the input", lambda: (colour, None)), frame_count=None)
