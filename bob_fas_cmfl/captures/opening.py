"""Captures from what users and Bob's databases hold: paths, uploads and arrays."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.calibration import CALIBRATION, read_calibration
from bob_fas_cmfl.captures.capture import Capture, Frame
from bob_fas_cmfl.captures.memory import Arrays, check_colour_order
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.captures.uploads import Upload, is_upload
from bob_fas_cmfl.channels import COLOUR, DEPTH, SENSORS
from bob_fas_cmfl.errors import CaptureError, PadError, unknown_name

_ENCODED_TEXT = re.compile(r"data:|[\w+/=%\s-]{256,}$|.{4096}", re.DOTALL)


def open_capture(
    colour: Any, colour_order: str | None = None, **other_channels: Any
) -> Capture:
    """Return a lazy :class:`Capture`.

    Parameters
    ----------
    colour
        The path of a photo, video, array file or folder of frames; a photo or video as
        bytes or a binary file object; a PIL image; a ``uint8`` array or video container
        in Bob's layout (channels first); a dict of these by channel, such as
        ``{"rgb": colour, "depth": depth}``; or a capture.
    colour_order
        ``"rgb"``, or ``"bgr"`` for OpenCV. With it, colour arrays have their channels
        last: H x W x 3, or frames x H x W x 3.
    **other_channels
        ``depth``, ``infrared`` or ``thermal``. Colour in an array needs arrays here.
        ``calibration`` names the camera's file, here or in the dict, for a photo or
        video whose depth is not yet registered, or whose size is to be checked.

    Returns
    -------
    Capture
        The capture. No frame is decoded until it is used.

    Raises
    ------
    PadError
        If the colour is missing, or the channels cannot be combined.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import open_capture
    >>> video = np.zeros((20, 48, 64, 3), np.uint8)
    >>> open_capture(video, colour_order="bgr").shape
    (20, 3, 48, 64)
    """
    if isinstance(colour, Capture) and not other_channels:
        return colour
    check_colour_order(colour_order)
    given = colour if isinstance(colour, Mapping) else {COLOUR: colour}
    parts = {name: _as_path(part) for name, part in {**given, **other_channels}.items()}
    file = parts.pop(CALIBRATION, None)
    calibration = None if file is None else read_calibration(file)
    for name in parts.keys() - SENSORS.keys():
        raise unknown_name("channel", name, SENSORS)
    files = {c for c, p in parts.items() if isinstance(p, Path) or is_upload(p)}
    if COLOUR not in parts or ((files or file) and COLOUR not in files):
        raise PadError(
            f"A capture needs {COLOUR!r}. If that is an array, all channels must be "
            "arrays, and registered without a calibration."
        )
    if all(isinstance(part, Path) for part in parts.values()):
        return Capture(Recording(parts, calibration=calibration))
    if files:
        return Capture(Upload.of(parts, calibration))
    has_fourth_plane = getattr(parts[COLOUR], "shape", ())[-3:-2] == (4,)
    channels = (*parts, *[DEPTH] * (has_fourth_plane and not colour_order))
    source = Arrays("the input", partial(dict, parts), channels, colour_order)
    return Capture(source, frame_count=None)


def _as_path(part: Any) -> Any:
    if not isinstance(part, str | os.PathLike):
        return part
    if _ENCODED_TEXT.match(name := os.fspath(part)) and not os.path.lexists(name):
        raise CaptureError(
            f"this text of {len(name):,} characters is not the name of a file; if it "
            "is base64, give the bytes that base64.b64decode returns"
        )
    return Path(part).absolute()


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
