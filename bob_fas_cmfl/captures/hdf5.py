"""Opening HDF5 files so that they cannot make us read any other file."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

from bob_fas_cmfl.captures.stream import MAX_PIXELS, reading
from bob_fas_cmfl.errors import CaptureError

SUFFIXES = (".h5", ".hdf5")
# HDF5 decompresses a whole chunk to give any part of it.
_MAX_CHUNK_BYTES = 12 * MAX_PIXELS


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open for reading, without the lock that read-only network folders refuse."""
    import h5py  # Late, so that the first decision on a photo need not wait for it.

    with reading(path), h5py.File(path, "r", locking=False) as file:
        yield file


def member(file: Any, name: str) -> Any:
    """Return ``file[name]``, provided that it is stored in this very file."""
    import h5py

    node = file
    for part in name.split("/"):
        link = node.get(part, getlink=True)
        if link is None:
            raise CaptureError(
                f"{file.filename} has no {name!r}; check that it is the right file"
            )
        # A soft link is refused too, because its target can be an external link.
        if not isinstance(link, h5py.HardLink):
            raise _stored_elsewhere(file, name)
        node = node[part]
    if isinstance(node, h5py.Dataset):
        if node.external or node.is_virtual:
            raise _stored_elsewhere(file, name)
        if prod(node.chunks or ()) * node.dtype.itemsize > _MAX_CHUNK_BYTES:
            raise CaptureError(
                f"{file.filename} stores {name!r} in chunks too large to decode; "
                "save it with one frame to a chunk"
            )
    return node


def _stored_elsewhere(file: Any, name: str) -> CaptureError:
    return CaptureError(
        f"in {file.filename}, {name!r} points to data stored elsewhere, which is "
        "never followed; save the data in the file itself"
    )
