"""Frames saved as one array, in a ``.npy`` or HDF5 file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bob_fas_cmfl.captures import hdf5
from bob_fas_cmfl.captures.stream import Stream, check_size, reading
from bob_fas_cmfl.captures.view import Picture
from bob_fas_cmfl.channels import COLOUR, PLANES
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".npy", *hdf5.SUFFIXES)


class ArrayStream(Stream):
    """One frame or a sequence, with the channel axis first, last or absent."""

    def count(self) -> int:
        with self._open() as array:
            return len(array) if self._layout(array)[0] else 1

    def frame_pixels(self) -> int:
        with self._open() as array:
            return array.size // PLANES[self.channel] // self.count()

    def read(self, indices: Sequence[int]) -> Iterator[Picture]:
        for index in indices:
            # Opened anew, so that the pages of earlier frames are not kept mapped.
            with self._open() as array:
                is_sequence, channel_axis = self._layout(array)
                image = np.array(array[index] if is_sequence else array)
            if channel_axis is not None:
                image = np.moveaxis(image, channel_axis, -1)
            is_colour = self.channel == COLOUR
            yield Picture(image if is_colour else np.atleast_3d(image)[..., 0])

    @contextmanager
    def _open(self) -> Iterator[Any]:
        if self.path.suffix.lower() == ".npy":
            with reading(self.path):
                yield np.load(self.path, mmap_mode="r", allow_pickle=False)
        else:
            with hdf5.open_hdf5(self.path) as file:
                yield hdf5.member(file, self._dataset_name(file))

    def _dataset_name(self, file: Any) -> str:
        names: list[str] = []
        file.visit_links(names.append)
        named = [n for n in names if n.rpartition("/")[2].lower() == self.channel]
        candidates = named or [
            name
            for name in names
            if getattr(hdf5.member(file, name), "ndim", 0) >= 2  # Not timestamps.
        ]
        if len(candidates) != 1:
            raise CaptureError(
                f"{self.path} holds {len(candidates)} datasets that could be its "
                f"frames; name exactly one of them {self.channel!r}"
            )
        return candidates[0]

    def _layout(self, array: Any) -> tuple[bool, int | None]:
        """Return whether there is a frame axis, and where a frame's channel axis is."""
        shape, planes = list(array.shape), PLANES[self.channel]
        channel_axis = next(
            (axis for axis in (-1, -3) if len(shape) > 2 and shape[axis] == planes),
            None,
        )
        if channel_axis is not None:
            del shape[channel_axis]
        if self.channel == COLOUR:
            usable = channel_axis is not None and array.dtype == np.uint8
            expected = "8-bit R, G, B values"
        else:
            # A narrow last axis is the channel axis of a colour picture.
            usable = array.dtype.kind in "uif" and len(shape) > 1 and shape[-1] > 4
            expected = "one number for each pixel"
        if not usable or len(shape) not in (2, 3):
            raise CaptureError(
                f"{self.path} holds {array.dtype} values of shape {array.shape}; "
                f"save {self.channel} frames as {expected}"
            )
        is_sequence = len(shape) == 3
        check_size(self.path, shape[-2], shape[-1], shape[0] if is_sequence else 1)
        return is_sequence, channel_axis
