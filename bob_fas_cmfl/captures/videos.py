"""Videos, decoded only as far as the chosen frames need."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import av
import numpy as np

from bob_fas_cmfl.captures.stream import MAX_FRAMES, Stream, check_size, reading
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
# FFmpeg chooses a format by content, and its playlist formats open other files.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,asf"
# These store each frame's display time and an index, so a seek lands exactly.
_SEEKABLE = ("mov", "matroska")
# Cameras write tags that are not UTF-8. PyAV 19 allows that, and dropped this option.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class VideoStream(Stream):
    """A video, turned upright by its rotation tag."""

    def count(self) -> int:
        return len(self._timeline()[0])

    def read(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        with self._open() as (container, video):
            if any(indices) and container.format.name.startswith(_SEEKABLE):
                frames = self._seek_to(container, video, indices)
            else:
                frames = _skip_to(container.decode(video), indices)
            for index, frame in zip(indices, frames, strict=True):
                if frame is None:
                    raise CaptureError(
                        f"{self.path} breaks off before frame {index}; copy it again"
                    )
                yield np.rot90(self._pixels(frame), round(frame.rotation / 90))

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        options = {"container_options": {"format_whitelist": _FORMATS}, **_ANY_TAGS}
        with reading(self.path), av.open(f"file:{self.path}", **options) as container:
            if not container.streams.video:
                raise CaptureError(f"{self.path} has no video track; export it again")
            video = container.streams.video[0]
            if (codec := video.codec_context) is None:
                raise CaptureError(
                    f"{self.path} has an unknown codec; export it as H.264"
                )
            check_size(self.path, codec.height, codec.width, video.frames or 1)
            yield container, video

    def _timeline(self) -> tuple[list[int], list[int]]:
        """Return the times of all frames and of the key frames, without decoding.

        Headers cannot be asked: some formats store no count, others a wrong one.
        """
        times, key_times = [], []
        with self._open() as (container, video):
            packets = (p for p in container.demux(video) if p.size and not p.is_discard)
            for packet in islice(packets, MAX_FRAMES + 1):
                times.append(packet.pts or 0)
                if packet.is_keyframe:
                    key_times.append(times[-1])
            codec = video.codec_context
            check_size(self.path, codec.height, codec.width, len(times))
        return sorted(times), key_times

    def _seek_to(
        self, container: Any, video: Any, indices: Sequence[int]
    ) -> Iterator[Any]:
        times, key_times = self._timeline()
        wanted = [times[index] for index in indices]
        frames, reached = _decoded(container, video, set(wanted)), times[0]
        for time in wanted:
            keys_before = bisect_right(key_times, time)
            if keys_before > bisect_right(key_times, reached):
                # A seek to `time` itself can land on the key frame just after it.
                container.seek(key_times[keys_before - 1], stream=video)
                frames = _decoded(container, video, set(wanted))
            yield next((frame for frame in frames if frame.pts >= time), None)
            reached = time

    def _pixels(self, frame: Any) -> np.ndarray:
        if self.channel == COLOUR:
            return frame.to_ndarray(format="rgb24")
        if self.channel == DEPTH and len(frame.format.components) > 1:
            raise CaptureError(
                f"{self.path} is a colour video, not depth; save the sensor's "
                "distances as 16-bit PNG frames, or as FFV1 video in gray16le"
            )
        wide = frame.format.components[0].bits > 8
        return frame.to_ndarray(format="gray16le" if wide else "gray")


def _decoded(container: Any, video: Any, wanted: set[int]) -> Iterator[Any]:
    """Decode the frames with these times, and only those others that they rest on."""
    for packet in container.demux(video):
        needed = packet.pts in wanted or not packet.size
        video.codec_context.skip_frame = "DEFAULT" if needed else "NONREF"
        yield from packet.decode()


def _skip_to(frames: Iterator[Any], indices: Sequence[int]) -> Iterator[Any]:
    position = 0
    for index in indices:
        yield next(islice(frames, index - position, None), None)
        position = index + 1
