"""A capture made of ordinary files: one photo, video, array or folder per channel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bob_fas_cmfl.captures.calibration import Calibration
from bob_fas_cmfl.captures.capture import Frame, Landmarks, Source
from bob_fas_cmfl.captures.formats import holds_depth, open_stream
from bob_fas_cmfl.captures.stream import Stream
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError


@dataclass(frozen=True)
class Recording(Source):
    """Channels in separate files, paired frame by frame.

    They must be registered, unless a ``calibration`` registers the depth. A colour file
    can hold its own depth, which counts unless another file is named for that.

    A fault in another channel's file costs that channel only, so that a method
    that needs only colour can still score the capture.
    """

    paths: Mapping[str, Path]
    calibration: Calibration | None = field(default=None, kw_only=True)

    @property
    def files(self) -> Sequence[Path]:
        return list(self.paths.values())

    @property
    def named_channels(self) -> tuple[str, ...]:
        return tuple(self.paths)

    @cached_property
    def channels(self) -> tuple[str, ...]:
        is_inside = DEPTH not in self.paths and holds_depth(self.paths[COLOUR])
        return (*self.paths, *[DEPTH] * is_inside)

    def open_stream(self, path: Path, channel: str) -> Stream:
        """Return the reader of one channel."""
        return open_stream(path, channel)

    def indices(self) -> Sequence[int]:
        return range(self.open_stream(self.paths[COLOUR], COLOUR).count())

    def frame_pixels(self) -> int:
        return self.open_stream(self.paths[COLOUR], COLOUR).frame_pixels()

    def probe(self) -> Frame:
        return next(self.read([0]))  # Counting would read a whole video.

    def supplied_landmarks(self) -> Mapping[int, Landmarks]:
        """Return the landmarks that came with the files, by frame number."""
        return {}

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        landmarks = self.supplied_landmarks()
        is_inside = self.paths.get(DEPTH) == self.paths[COLOUR]
        is_inside = is_inside and holds_depth(self.paths[COLOUR])
        names = [name for name in self.paths if name != DEPTH or not is_inside]
        readers = {name: self._read_channel(name, indices) for name in names}
        faults: dict[str, str] = {}
        for index in indices:
            pictures = {}
            for name in readers.keys() - faults.keys():
                try:
                    pictures[name] = next(readers[name])
                except CaptureError as error:
                    faults[name] = str(error)
            frame = Frame(index, {}, landmarks.get(index), dict(faults))
            yield frame if COLOUR in faults else self._paired(frame, pictures)

    def _read_channel(self, name: str, indices: Sequence[int]) -> Iterator[Picture]:
        stream = self.open_stream(self.paths[name], name)
        if name != COLOUR and (own := stream.count()) != (due := len(self.indices())):
            raise CaptureError(
                f"{stream.path} has {own} frames and {self.paths[COLOUR]} has {due}; "
                f"save one {name} frame for each colour frame"
            )
        yield from stream.read(indices)

    def _paired(self, frame: Frame, pictures: dict[str, Picture]) -> Frame:
        """Return the frame with every channel that is registered to its colour."""
        colour = pictures[COLOUR]
        try:
            if DEPTH in pictures and self.calibration:
                depth = self.calibration.register(pictures[DEPTH].pixels, colour.pixels)
                pictures[DEPTH] = Picture(depth)
                frame = replace(frame, pixel_size=self.calibration.pixel_size)
            elif colour.depth and DEPTH not in (*pictures, *frame.faults):
                depth, pixel_size = colour.depth()
                pictures[DEPTH] = Picture(depth)
                frame = replace(frame, pixel_size=pixel_size)
        except CaptureError as error:
            pictures.pop(DEPTH, None)
            frame = frame.failed(str(error), DEPTH)
        frame = replace(frame, images={c: p.shown(colour) for c, p in pictures.items()})
        height, width = frame.images[COLOUR].shape[:2]
        for name, image in list(frame.images.items()):
            if image.shape[:2] != (height, width):
                frame = frame.failed(
                    f"{self.paths[name]} is {image.shape[1]} x {image.shape[0]} "
                    f"pixels and its colour frame {width} x {height}, so they are not "
                    f"registered; have the camera's software align {name} to "
                    f"colour{', or give its calibration' * (name == DEPTH)} (resizing "
                    "alone does not register them)",
                    name,
                )
        return frame
