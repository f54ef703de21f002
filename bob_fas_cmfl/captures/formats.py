"""Choosing the reader for a file, and reading a folder of frames."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures import arrays, heif, photos, realsense, videos
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError
from bob_fas_cmfl.util.progress import say

# A HEIF file starts as an MP4 file does, so it is asked first.
_SIGNATURES: dict[type[Stream], bytes] = {
    heif.HeifStream: heif.SIGNATURE,
    photos.PhotoStream: photos.SIGNATURE,
    videos.VideoStream: videos.SIGNATURE,
}
_SUFFIXES: dict[str, type[Stream]] = {
    **dict.fromkeys(photos.SUFFIXES, photos.PhotoStream),
    **dict.fromkeys(heif.SUFFIXES, heif.HeifStream),
    **dict.fromkeys(videos.SUFFIXES, videos.VideoStream),
    **dict.fromkeys(arrays.SUFFIXES, arrays.ArrayStream),
    **dict.fromkeys(realsense.SUFFIXES, realsense.RealSenseStream),
}
FRAME_SUFFIXES = (*photos.SUFFIXES, *heif.SUFFIXES, ".npy")
_SIGNATURE_BYTES = 600


def is_photo_or_video(path: Path) -> bool:
    """Say whether its name or its content is that of a photo or video."""
    try:
        reader = _SUFFIXES.get(path.suffix.lower())
        reader = reader or (reader_by_content(path) if path.is_file() else None)
    except CaptureError:
        return False
    return reader not in (None, arrays.ArrayStream)


def holds_depth(path: Path) -> bool:
    """Say whether a colour file has depth inside. Other kinds are not even opened."""
    suffix = getattr(path, "suffix", "").lower()
    try:
        may_hold = suffix in (*heif.SUFFIXES, *realsense.SUFFIXES)
        return may_hold and open_stream(path, COLOUR).has_depth()
    except CaptureError:  # It is reported where the file is read.
        return suffix in realsense.SUFFIXES


def open_stream(path: Path, channel: str) -> Stream:
    """Return the reader for this kind of file. Content counts before the suffix."""
    if not path.exists():
        raise CaptureError(f"{path} does not exist")
    if path.is_dir():
        return FolderStream(path, channel)
    reader = None
    if path.is_file():  # Opening a pipe would wait for ever.
        reader = reader_by_content(path) or _SUFFIXES.get(path.suffix.lower())
    if reader is None:
        raise CaptureError(
            f"{path} has an unsupported format; convert it to one of "
            + " ".join(_SUFFIXES)
        )
    if reader in (videos.VideoStream, realsense.RealSenseStream):
        status = path.stat()
        state = status.st_ino, status.st_size, status.st_ctime_ns
        return _kept(reader, path, channel, state)
    return reader(path, channel)


@lru_cache(maxsize=16)
def _kept(reader: Any, path: Path, channel: str, file_state: object) -> Stream:
    """Keep a video's reader, so that counting and reading scan the file only once."""
    return reader(path, channel)


def reader_by_content(path: Path) -> type[Stream] | None:
    """Return the reader whose signature the file starts with, if any."""
    with reading(path), path.open("rb") as file:
        head = file.read(_SIGNATURE_BYTES)
    fitting = (
        r for r, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)
    )
    return next(fitting, None)


class FolderStream(Stream):
    """A folder with one file per frame, in the order of the numbers in their names."""

    @cached_property
    def members(self) -> list[Path]:
        """The frames' files, without the hidden ones that file managers leave."""
        with reading(self.path):
            files = [f for f in self.path.iterdir() if not f.name.startswith(".")]
        found = [file for file in files if file.suffix.lower() in FRAME_SUFFIXES]
        others = sorted(set(files) - set(found))
        _name_skipped(tuple(f for f in others if f.is_dir() or is_photo_or_video(f)))
        check_size(self.path, 1, 1, len(found))
        if len({file.suffix.lower() for file in found}) > 1:
            raise CaptureError(
                f"{self.path} mixes kinds of file; keep one channel in each folder"
            )
        return sorted(found, key=_natural_order)

    def count(self) -> int:
        return len(self.members)

    def frame_pixels(self) -> int:
        return open_stream(self.members[0], self.channel).frame_pixels()

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        for index in indices:
            yield from open_stream(self.members[index], self.channel).read([0])


@lru_cache(maxsize=1024)  # A folder is listed several times, but this is said once.
def _name_skipped(paths: tuple[Path, ...]) -> None:
    for path in paths:
        say(f"Skipped {path}: it is not one of the frames in its folder.")


def _natural_order(file: Path) -> list[int | str]:
    parts = re.split(r"(\d+)", file.stem)
    return [int(part) if part.isdecimal() else part for part in parts]
