"""Idiap's preprocessed releases: face crops in either of Bob's HDF5 containers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Source
from bob_fas_cmfl.captures.hdf5 import member, open_hdf5
from bob_fas_cmfl.captures.stream import check_size
from bob_fas_cmfl.channels import COLOUR, PLANES
from bob_fas_cmfl.errors import CaptureError


class Container:
    """An open file of either kind.

    The old one has a dataset ``Frame_<n>/array`` for each frame, and the current one
    has ``data`` and ``indices``.

    Attributes
    ----------
    positions
        For each frame number, in rising order, its place in the file.
    shape
        A frame's planes, height and width.
    """

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.path = Path(file.filename)
        self.is_current = file.get("data", getlink=True) is not None
        check_size(self.path, 1, 1, len(file))
        if self.is_current:
            self.data, indices = member(file, "data"), member(file, "indices")
            check_size(self.path, 1, 1, indices.size)
            numbers = [int(number) for number in indices[: len(self.data)]]
        else:
            names = (re.fullmatch(r"Frame_(\d+)", name) for name in file)
            numbers = [int(name[1]) for name in names if name]
        check_size(self.path, 1, 1, len(numbers))
        self.positions = dict(sorted((n, i) for i, n in enumerate(numbers)))
        self.shape = self._shape_of(self._dataset(numbers[0]))

    def frame(self, number: int) -> np.ndarray:
        """Return planes x H x W."""
        dataset = self._dataset(number)
        if self._shape_of(dataset) != self.shape:
            raise CaptureError(
                f"{self.path} has frames of several shapes; download it again"
            )
        return dataset[self.positions[number] if self.is_current else ()]

    def _dataset(self, number: int) -> h5py.Dataset:
        if self.is_current:
            return self.data
        return member(self.file, f"Frame_{number}/array")

    def _shape_of(self, dataset: h5py.Dataset) -> tuple[int, ...]:
        shape = dataset.shape[self.is_current :]
        if len(shape) != 3 or dataset.dtype != np.uint8:
            raise CaptureError(
                f"{self.path} holds {dataset.dtype} frames of shape {shape}, not the "
                "release's 8-bit crops; download it again"
            )
        check_size(self.path, shape[0] * shape[1], shape[2])
        return shape


@dataclass(frozen=True)
class CropFile:
    """A container, and the channels that its planes hold. ``None`` skips a plane."""

    path: Path
    layout: tuple[str | None, ...]

    @contextmanager
    def open(self) -> Iterator[Container]:
        """Open it, and check that it has the planes of its release."""
        with open_hdf5(self.path) as file:
            container = Container(file)
            due = sum(PLANES[name] if name else 1 for name in self.layout)
            if container.shape[0] != due:
                raise CaptureError(
                    f"{self.path} has {container.shape[0]} channels, and its release "
                    f"has {due}; keep each release in a folder of its own"
                )
            yield container

    def numbers(self) -> set[int]:
        """Return the frame numbers."""
        with self.open() as container:
            return set(container.positions)

    def read(self, numbers: Sequence[int]) -> Iterator[dict[str, np.ndarray]]:
        """Yield each frame's images by channel."""
        with self.open() as container:
            for number in numbers:
                planes, images = container.frame(number), {}
                for name in self.layout:
                    taken, planes = np.split(planes, [PLANES[name] if name else 1])
                    if name:
                        is_colour = name == COLOUR
                        images[name] = (
                            taken.transpose(1, 2, 0) if is_colour else taken[0]
                        )
                yield images


@dataclass(frozen=True)
class Crops(Source):
    """Crops that are already aligned and scaled, joined by frame number.

    A frame counts only if every readable file has it. An unreadable file costs its
    own channels.
    """

    parts: tuple[CropFile, ...]

    is_cropped = True

    @property
    def files(self) -> Sequence[Path]:
        return [part.path for part in self.parts]

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.layout if name)

    def indices(self) -> Sequence[int]:
        return self._survey()[0]

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        faults = self._survey()[1]
        readers = [p.read(indices) for p in self.parts if not faults.keys() & p.layout]
        for index, *parts in zip(indices, *readers, strict=True):
            images = {name: image for part in parts for name, image in part.items()}
            yield Frame(index, images, faults=faults, cropped=True)

    def _survey(self) -> tuple[list[int], dict[str, str]]:
        """Return the frames that the readable files share, and the others' faults."""
        numbers, faults = [], {}
        for part in self.parts:
            try:
                numbers.append(part.numbers())
            except CaptureError as error:
                faults.update({name: str(error) for name in part.layout if name})
        if not numbers:
            raise CaptureError(next(iter(faults.values()), "no usable channel"))
        if not (shared := set.intersection(*numbers)):
            files = " and ".join(map(str, self.files))
            raise CaptureError(f"{files} have no frame in common; download them again")
        return sorted(shared), faults
