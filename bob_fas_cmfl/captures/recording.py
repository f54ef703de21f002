"""A capture made of ordinary files: one photo, video, array or folder per channel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bob_fas_cmfl.captures.capture import Frame, Landmarks, Source
from bob_fas_cmfl.captures.formats import open_stream
from bob_fas_cmfl.captures.stream import Stream
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError


@dataclass(frozen=True)
class Recording(Source):
    """Registered channels in separate files, paired frame by frame.

    A fault in another channel's file costs that channel only, so that a method
    that needs only colour can still score the capture.
    """

    paths: Mapping[str, Path]

    @property
    def files(self) -> Sequence[Path]:
        return list(self.paths.values())

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.paths)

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
        readers = {name: self._read_channel(name, indices) for name in self.paths}
        faults: dict[str, str] = {}
        for index in indices:
            pictures = {}
            for name in self.paths.keys() - faults.keys():
                try:
                    pictures[name] = next(readers[name])
                except CaptureError as error:
                    faults[name] = str(error)
            colour = pictures.get(COLOUR)
            images = {name: picture.shown(colour) for name, picture in pictures.items()}
            frame = Frame(index, images, landmarks.get(index), dict(faults))
            if COLOUR in faults:
                yield frame.failed(faults[COLOUR])
            else:
                yield self._without_unregistered(frame)

    def _read_channel(self, name: str, indices: Sequence[int]) -> Iterator[Picture]:
        stream = self.open_stream(self.paths[name], name)
        if name != COLOUR and (own := stream.count()) != (due := len(self.indices())):
            raise CaptureError(
                f"{stream.path} has {own} frames and {self.paths[COLOUR]} has {due}; "
                f"save one {name} frame for each colour frame"
            )
        yield from stream.read(indices)

    def _without_unregistered(self, frame: Frame) -> Frame:
        height, width = frame.images[COLOUR].shape[:2]
        for name, image in list(frame.images.items()):
            if image.shape[:2] != (height, width):
                frame = frame.failed(
                    f"{self.paths[name]} is {image.shape[1]} x {image.shape[0]} pixels "
                    f"and its colour frame {width} x {height}, so they are not "
                    f"registered; have the camera's software align {name} to colour "
                    "(resizing is no registration)",
                    name,
                )
        return frame
