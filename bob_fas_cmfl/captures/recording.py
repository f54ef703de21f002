"""A capture made of ordinary files: one photo, video, array or folder per channel."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bob_fas_cmfl.captures import arrays, photos, videos
from bob_fas_cmfl.captures.capture import Frame, Landmarks, Source
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError


class FolderStream(Stream):
    """A folder with one file per frame, in the order of the numbers in their names."""

    @cached_property
    def members(self) -> list[Path]:
        """The frames' files, without the hidden ones that file managers leave."""
        with reading(self.path):
            found = [
                file
                for file in self.path.iterdir()
                if file.suffix.lower() in (*photos.SUFFIXES, ".npy")
                and not file.name.startswith(".")
            ]
        check_size(self.path, 1, 1, len(found))
        if len({file.suffix.lower() for file in found}) > 1:
            raise CaptureError(
                f"{self.path} mixes kinds of file; keep one channel in each folder"
            )
        return sorted(found, key=_natural_order)

    def count(self) -> int:
        return len(self.members)

    def read(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        for index in indices:
            yield from open_stream(self.members[index], self.channel).read([0])


def _natural_order(file: Path) -> list[int | str]:
    parts = re.split(r"(\d+)", file.stem)
    return [int(part) if part.isdecimal() else part for part in parts]


_READERS: dict[str, Callable[[Path, str], Stream]] = {
    **dict.fromkeys(photos.SUFFIXES, photos.PhotoStream),
    **dict.fromkeys(videos.SUFFIXES, videos.VideoStream),
    **dict.fromkeys(arrays.SUFFIXES, arrays.ArrayStream),
}


def open_stream(path: Path, channel: str) -> Stream:
    """Return the reader for this kind of file."""
    if path.is_dir():
        return FolderStream(path, channel)
    if not path.exists():
        raise CaptureError(f"{path} does not exist")
    if path.suffix.lower() not in _READERS or not path.is_file():
        raise CaptureError(
            f"{path} is of no kind that can be read; convert it to one of "
            + " ".join(_READERS)
        )
    return _READERS[path.suffix.lower()](path, channel)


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

    def indices(self) -> Sequence[int]:
        return range(open_stream(self.paths[COLOUR], COLOUR).count())

    def probe(self) -> Mapping[str, str]:
        return next(self.read([0])).faults  # Counting would read a whole video.

    def supplied_landmarks(self) -> Mapping[int, Landmarks]:
        """Return the landmarks that came with the files, by frame number."""
        return {}

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        landmarks = self.supplied_landmarks()
        readers = {name: self._read_channel(name, indices) for name in self.paths}
        faults: dict[str, str] = {}
        for index in indices:
            images = {}
            for name in self.paths.keys() - faults.keys():
                try:
                    images[name] = next(readers[name])
                except CaptureError as error:
                    faults[name] = str(error)
            frame = Frame(index, images, landmarks.get(index), dict(faults))
            if COLOUR in faults:
                yield frame.failed(faults[COLOUR])
            else:
                yield self._without_unregistered(frame)

    def _read_channel(self, name: str, indices: Sequence[int]) -> Iterator[np.ndarray]:
        stream = open_stream(self.paths[name], name)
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
