"""Captures from what users and Bob's databases hold: paths, arrays and samples."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.capture import Capture, Frame
from bob_fas_cmfl.captures.memory import Arrays
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.channels import COLOUR, SENSORS
from bob_fas_cmfl.errors import PadError, unknown_name


def open_capture(colour: Any, **other_channels: Any) -> Capture:
    """Return a lazy :class:`Capture`.

    Parameters
    ----------
    colour
        The path of a photo, video, array file or folder of frames; a ``uint8`` array or
        video container in Bob's layout (channels first); a dict of either by channel,
        such as ``{"rgb": colour, "depth": depth}``; or a capture.
    **other_channels
        ``depth``, ``infrared`` or ``thermal``: paths with a path, arrays with an array.
    """
    if isinstance(colour, Capture) and not other_channels:
        return colour
    given = colour if isinstance(colour, Mapping) else {COLOUR: colour}
    parts = {**given, **other_channels}
    for name in parts.keys() - SENSORS.keys():
        raise unknown_name("channel", name, SENSORS)
    are_paths = {isinstance(part, str | os.PathLike) for part in parts.values()}
    if COLOUR not in parts or len(are_paths) > 1:
        raise PadError(f"A capture needs {COLOUR!r}, and only paths or only arrays.")
    if are_paths == {True}:
        return Capture(Recording({c: Path(p).absolute() for c, p in parts.items()}))
    return Capture(Arrays("the input", partial(dict, parts)), frame_count=None)


def capture_of(sample: Any) -> Capture:
    """Return the data of one of Bob's samples, with the sample's own annotations."""
    capture = vars(sample).get("data")  # Any other access would load delayed data.
    if not isinstance(capture, Capture):
        load = partial(getattr, sample, "data")
        capture = Capture(Arrays(str(getattr(sample, "key", "")), load), None)
    elif not getattr(sample, "annotations", None):
        return capture
    return annotated(capture, partial(getattr, sample, "annotations", None))


def annotated(capture: Capture, load: Callable[[], Any]) -> Capture:
    """Give a capture's frames their landmarks, unless a step has already done so."""
    return capture if capture.steps else capture.then(_Annotations(load))


@dataclass
class _Annotations:
    """Bob's annotations: the landmarks of an image, or those of each frame number."""

    load: Callable[[], Any]

    @cached_property
    def by_frame(self) -> Mapping[Any, Any]:
        with reading("the annotations"):
            annotations = self.load() or {}
        is_one = "reye" in annotations or "topleft" in annotations
        return {0: annotations} if is_one else annotations

    def transform_frame(self, frame: Frame) -> Frame:
        own = self.by_frame.get(str(frame.index)) or self.by_frame.get(frame.index)
        return replace(frame, landmarks=own or frame.landmarks)
