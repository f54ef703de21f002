"""Idiap's raw recordings: colour and depth from two unregistered cameras."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import h5py
import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Source
from bob_fas_cmfl.captures.hdf5 import member, open_hdf5
from bob_fas_cmfl.captures.stream import check_size
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError

#: Four points, each (colour x, colour y, depth x, depth y).
Markers = tuple[tuple[float, float, float, float], ...]


@dataclass(frozen=True)
class Rig:
    """How a dataset's raw files are laid out.

    Attributes
    ----------
    colour, depth
        The names of the two datasets. Colour is in B, G, R order.
    channels_first
        Whether both have a channel axis after the frame axis.
    own_markers_win
        Whether markers in a file replace the dataset's calibration.
    """

    colour: str
    depth: str
    channels_first: bool
    own_markers_win: bool


@dataclass(frozen=True)
class RawStreams(Source):
    """Each colour frame, with the depth frame nearest in time warped onto it."""

    path: Path
    rig: Rig
    markers: Markers | None

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    @property
    def channels(self) -> tuple[str, ...]:
        return (COLOUR, DEPTH)

    def indices(self) -> Sequence[int]:
        with open_hdf5(self.path) as file:
            return range(len(self._stream(file, self.rig.colour, planes=3)))

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        with open_hdf5(self.path) as file:
            colour = self._stream(file, self.rig.colour, planes=3)
            try:
                depth, faults = self._depth(file, colour), {}
            except CaptureError as error:
                depth, faults = None, {DEPTH: str(error)}
            for index in indices:
                bgr = colour[index]
                if self.rig.channels_first:
                    images = {COLOUR: cv2.merge(list(bgr[::-1]))}
                else:
                    images = {COLOUR: cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)}
                if depth:
                    images[DEPTH] = depth.at(index, images[COLOUR].shape)
                yield Frame(index, images, faults=faults)

    def _stream(self, file: h5py.File, name: str, planes: int) -> h5py.Dataset:
        dataset = member(file, name)
        shape = list(dataset.shape)
        has_axis = self.rig.channels_first or planes > 1
        found = shape.pop(1 if self.rig.channels_first else -1) if has_axis else 1
        if found != planes or len(shape) != 3 or (planes > 1 and dataset.dtype != "u1"):
            raise CaptureError(
                f"in {self.path}, {name} holds {dataset.dtype} values of shape "
                f"{dataset.shape}, unlike the raw release; download the file again"
            )
        check_size(self.path, shape[1], shape[2], frames=shape[0])
        return dataset

    def _depth(self, file: h5py.File, colour: h5py.Dataset) -> "_RegisteredDepth":
        depth = self._stream(file, self.rig.depth, planes=1)
        own = [_attribute(stream, "markers") for stream in (colour, depth)]
        if self.rig.own_markers_win and all(points.size == 8 for points in own):
            points = np.hstack([points.reshape(4, 2) for points in own])
        elif self.markers:
            points = np.array(self.markers)
        else:
            raise CaptureError(
                f"{self.path} has no markers, and no date folder to choose them by; "
                "put it back in its folder of the download"
            )
        return _RegisteredDepth(depth, colour, points.astype(np.float32))


class _RegisteredDepth:
    """The depth stream, in the colour stream's time and on its pixel grid."""

    def __init__(self, depth: h5py.Dataset, colour: h5py.Dataset, points: np.ndarray):
        self.depth = depth
        self.warp = cv2.getPerspectiveTransform(
            points[:, 2:].copy(), points[:, :2].copy()
        )
        # A recording that was cut short keeps the timestamps of its lost frames.
        self.times = _attribute(depth, "timestamps").ravel()[: len(depth)]
        self.colour_times = _attribute(colour, "timestamps").ravel()
        if not self.times.size or len(self.colour_times) < len(colour):
            self.times, self.colour_times = (
                np.arange(len(depth)),
                np.arange(len(colour)),
            )

    def at(self, index: int, shape: Sequence[int]) -> np.ndarray:
        """Return the depth of a colour frame: bilinear, and 0 outside."""
        nearest = int(np.abs(self.times - self.colour_times[index]).argmin())
        image = self.depth[nearest].reshape(self.depth.shape[-2:])
        return cv2.warpPerspective(image, self.warp, (shape[1], shape[0]))


def _attribute(dataset: h5py.Dataset, name: str) -> np.ndarray:
    """Read numbers stored as an array, or as JSON text, alone or in an array of one."""
    value = np.asarray(dataset.attrs.get(name, ()))
    if value.dtype.kind in "SUO" and value.size == 1:
        return np.asarray(json.loads(value.item()) or (), dtype=float)
    return np.asarray(value, dtype=float)
