"""RealSense recordings, read and aligned by the maker's own library."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from functools import cached_property
from itertools import islice
from threading import Thread
from time import monotonic
from typing import Any

import cv2
import numpy as np

from bob_fas_cmfl.captures.stream import MAX_FRAMES, Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".bag", ".db3")
_WAIT_MS = 100
_STALL_SECONDS = 20
_TO_RGB = {
    "rgb8": None,
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
}


class RealSenseStream(Stream):
    """The colour frames, each with the depth frame that the library pairs with it."""

    def count(self) -> int:
        return self._count

    def frame_pixels(self) -> int:
        return self._first[0]

    def has_depth(self) -> bool:
        return self._first[1]

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        with reading(self.path), closing(self._framesets()) as framesets:
            library, position = self._library(), 0
            align = library.align(library.stream.color)
            for index in indices:
                frames = next(islice(framesets, index - position, None), None)
                if frames is None:
                    raise CaptureError(
                        f"{self.path} breaks off before frame {index}; copy it again"
                    )
                yield self._picture(frames, align)
                position = index + 1

    @cached_property
    def _count(self) -> int:
        with reading(self.path), closing(self._framesets()) as framesets:
            count = sum(1 for _ in islice(framesets, MAX_FRAMES + 1))
        check_size(self.path, 1, 1, count)
        return count

    @cached_property
    def _first(self) -> tuple[int, bool]:
        with reading(self.path), closing(self._framesets()) as framesets:
            frames: Any = next(framesets, None)
            check_size(self.path, 1, 1, frames is not None)
            colour = frames.get_color_frame()
            return colour.width * colour.height, bool(frames.get_depth_frame())

    def _library(self) -> Any:
        try:
            import pyrealsense2
        except ImportError as error:
            raise CaptureError(
                f"{self.path} is a RealSense recording, which needs its library "
                f"({error}); install that with: pip install pyrealsense2"
            ) from error
        return pyrealsense2

    def _framesets(self) -> Any:
        """Yield each set of frames whose colour frame is a new one."""
        library = self._library()
        config, pipeline = library.config(), library.pipeline()
        config.enable_device_from_file(str(self.path), repeat_playback=False)
        # Playing in real time loses frames, so that is turned off before it starts.
        playback = config.resolve(pipeline).get_device().as_playback()
        playback.set_real_time(False)
        # It would also play from the first sensor's start, and lose the other's frames.
        playback.pause()
        profile = pipeline.start(config)
        try:
            playback.seek(timedelta(0))
            # This waits for the player, which waits until its frames are taken.
            Thread(target=playback.resume).start()
            kinds = {stream.stream_type() for stream in profile.get_streams()}
            if library.stream.color not in kinds:
                raise CaptureError(f"{self.path} has no colour; record that stream too")
            latest, moved = None, monotonic()
            while monotonic() < moved + _STALL_SECONDS:
                has_ended = playback.current_status() == library.playback_status.stopped
                arrived, frames = pipeline.try_wait_for_frames(_WAIT_MS)
                if arrived and (colour := frames.get_color_frame()):
                    if colour.frame_number != latest:
                        latest = colour.frame_number
                        yield frames
                    moved = monotonic()
                elif has_ended and not arrived:
                    return
            raise CaptureError(
                f"{self.path} cannot be played to its end; copy it again"
            )
        finally:
            pipeline.stop()

    def _picture(self, frames: Any, align: Any) -> Picture:
        colour = frames.get_color_frame()
        check_size(self.path, colour.height, colour.width)
        if (
            self.channel != COLOUR
            or (kind := colour.profile.format().name) not in _TO_RGB
        ):
            raise CaptureError(
                f"{self.path} has no {self.channel} that can be read; record colour as "
                "RGB8, and name the file once, as the colour"
            )
        pixels = np.array(colour.get_data())
        pixels = pixels.view(np.uint8).reshape(colour.height, colour.width, -1)
        if (conversion := _TO_RGB[kind]) is not None:
            pixels = cv2.cvtColor(pixels, conversion)
        if not (depth := frames.get_depth_frame()):
            return Picture(pixels)
        focal_length = colour.profile.as_video_stream_profile().intrinsics.fx
        pixel_size = depth.get_units() / focal_length
        aligned = np.array(align.process(frames).get_depth_frame().get_data())
        return Picture(pixels, None, lambda: (aligned, pixel_size))
