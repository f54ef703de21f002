"""Videos. Frame n is the n-th that decoding from the start gives."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import hypot
from pathlib import Path
from typing import Any

import numpy as np

from bob_fas_cmfl.captures import colour
from bob_fas_cmfl.captures.packets import PacketIndex
from bob_fas_cmfl.captures.stated_length import check_complete
from bob_fas_cmfl.captures.stream import MAX_FRAMES, Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture, View
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".flv"),
)
SIGNATURE = (
    rb"....(?:ftyp(?!M4[ABP] )|moov|mdat|wide)|RIFF....AVI |\x1a\x45\xdf\xa3|FLV\x01"
    rb"|\x00\x00\x01\xba|(?:\x47.{187}){3}\x47|\x30\x26\xb2\x75"
)
# FFmpeg chooses a format by content, and its playlist formats open other files.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,asf,flv"


class VideoStream(Stream):
    """A video's main track."""

    def count(self) -> int:
        return len(self._index.frames) if self._index else self._decoded_count

    def frame_pixels(self) -> int:
        with self._open() as video:
            return video.codec_context.height * video.codec_context.width

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        done = 0
        if any(indices) and self._index:
            with self._open() as video:
                for frame in self._skipping(video, self._index, indices):
                    yield self._picture(video, frame)
                    done += 1
        if done < len(indices):
            with self._open() as video:
                for frame in self._from_the_start(video, indices[done:]):
                    yield self._picture(video, frame)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import av  # Late, so that the first decision on a photo need not wait for it.

        options = {"format_whitelist": _FORMATS}
        with reading(self.path):
            check_complete(self.path)
            is_file = isinstance(self.path, Path)
            place = f"file:{self.path}" if is_file else self.path.open("rb")
            with av.open(place, container_options=options) as container:
                tracks = [
                    track
                    for track in container.streams.video
                    if not track.disposition & av.stream.Disposition.attached_pic
                ]
                if not tracks:
                    raise CaptureError(
                        f"{self.path} has no video track; export it again"
                    )
                video = max(
                    tracks, key=lambda t: t.disposition & av.stream.Disposition.default
                )
                if (codec := video.codec_context) is None:
                    raise CaptureError(
                        f"{self.path} has an unknown codec; export it as H.264"
                    )
                check_size(self.path, codec.height, codec.width, video.frames or 1)
                yield video

    def _packets(self, video: Any) -> Iterator[Any]:
        filled = (packet for packet in video.container.demux(video) if packet.size)
        for count, packet in enumerate(filled, 1):
            check_size(self.path, 1, 1, count)
            if packet.is_corrupt:
                raise CaptureError(
                    f"{self.path} is cut short or damaged; copy it again"
                )
            yield packet

    @cached_property
    def _index(self) -> PacketIndex | None:
        with self._open() as video:
            codec = video.codec_context
            index = PacketIndex.build(self._packets(video), codec)
            # Each field of an interlaced picture can have a packet of its own.
            has_fields = codec.field_order > 1 and not codec.codec.intra_only
        if index is None or has_fields:
            return None
        check_size(self.path, 1, 1, len(index.frames))
        return index

    @cached_property
    def _decoded_count(self) -> int:
        with self._open() as video:
            count = sum(1 for _ in islice(self._decoded(video), MAX_FRAMES + 1))
        check_size(self.path, 1, 1, count)
        return count

    def _decoded(self, video: Any) -> Iterator[Any]:
        from av import InvalidDataError

        has_started = False
        for packet in self._packets(video):
            try:
                frames = video.decode(packet)
            except InvalidDataError:
                # A trimmed video can start with packets whose key frame is gone.
                if has_started:
                    raise
                continue
            has_started = has_started or bool(frames)
            yield from frames
        yield from video.decode(None)

    def _from_the_start(self, video: Any, indices: Sequence[int]) -> Iterator[Any]:
        frames, position = map(self._intact, self._decoded(video)), 0
        for index in indices:
            if (frame := next(islice(frames, index - position, None), None)) is None:
                raise CaptureError(
                    f"{self.path} breaks off before frame {index}; copy it again"
                )
            yield frame
            position = index + 1

    def _skipping(
        self, video: Any, index: PacketIndex, indices: Sequence[int]
    ) -> Iterator[Any]:
        """Yield the frames for as long as the decoder agrees with the index."""
        expected = [index.packets[index.frames[n]].time for n in reversed(indices)]
        latest = -np.inf
        for frame in _decode_runs(video, self._packets(video), index.runs(indices)):
            if frame.pts is None or not latest < frame.pts <= expected[-1]:
                return
            latest = self._intact(frame).pts
            if latest == expected[-1]:
                yield frame
                expected.pop()
                if not expected:
                    return

    def _intact(self, frame: Any) -> Any:
        if frame.is_corrupt:
            raise CaptureError(f"{self.path} has damaged frames; copy it again")
        return frame

    def _picture(self, video: Any, frame: Any) -> Picture:
        view = _view(video, frame)
        check_size(self.path, *view.stretched(frame.height, frame.width))
        return Picture(self._pixels(frame), None if view == View() else view)

    def _pixels(self, frame: Any) -> np.ndarray:
        if self.channel == COLOUR:
            encoding = frame.color_trc, frame.color_primaries
            if colour.needs_conversion(*encoding):
                return colour.to_srgb(frame.to_ndarray(format="rgb48le"), *encoding)
            return frame.to_ndarray(format="rgb24")
        if self.channel == DEPTH and len(frame.format.components) > 1:
            raise CaptureError(
                f"{self.path} is a colour video, not depth; save the sensor's "
                "distances as 16-bit PNG frames, or as FFV1 video in gray16le"
            )
        wide = frame.format.components[0].bits > 8
        return frame.to_ndarray(format="gray16le" if wide else "gray")


def _decode_runs(
    video: Any, packets: Iterator[Any], runs: Iterator[set[int]]
) -> Iterator[Any]:
    numbered = enumerate(packets)
    for run in runs:
        last = max(run)
        for position, packet in numbered:
            if position in run:
                yield from video.decode(packet)
            if position == last:
                break
        yield from video.decode(None)
        video.codec_context.flush_buffers()


def _view(video: Any, frame: Any) -> View:
    view = View(pixel_aspect=float(video.sample_aspect_ratio or 1))
    if margins := video.codec_context.coded_side_data.get("frame_cropping"):
        view = replace(view, margins=struct.unpack("<4I", margins))
    if (display := frame.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(display))
        # FFmpeg has put the matrix's scale into the pixels' aspect ratio.
        if (across := hypot(a, b)) and (down := hypot(c, d)):
            view = replace(view, matrix=(a / across, b / across, c / down, d / down))
    return view
