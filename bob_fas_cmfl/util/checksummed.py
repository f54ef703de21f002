"""The cache's files: arrays and plain values, with a checksum that shows any damage."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import KEYED, Mark

Arrays = Mapping[str, np.ndarray]

# The two entries of the metadata come in either order.
CHECKSUMMED = Mark(
    "a cache entry",
    rb'\A.{8}\{"__metadata__":\{"(crc":"[0-9a-f]{8}","values|values)":"',
)


def checksum(arrays: Arrays, text: str = "") -> str:
    """Return a CRC of the arrays' names, shapes, types and bytes, and of ``text``."""
    crc = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.shape} {array.dtype}".encode(), crc)
        crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
    return f"{crc:08x}"


def write_checksummed(
    path: Path, arrays: Arrays, values: Any = None, is_cheap: bool = False
) -> None:
    """Write a safetensors file, replacing only a cache entry.

    One that ``is_cheap`` to make again need not outlast a power cut.
    """
    text = json.dumps(values)
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    proof = KEYED if KEYED.covers(path) else CHECKSUMMED
    with whole_file(path, proof, has_faces=True, syncs=not is_cheap) as draft:
        save_file(ordered, draft, {"values": text, "crc": checksum(ordered, text)})


def read_checksummed(path: Path) -> tuple[dict[str, np.ndarray], Any] | None:
    """Return the arrays and values, or ``None`` if the file is absent or damaged."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if checksum(arrays, metadata["values"]) == metadata["crc"]:
            return arrays, json.loads(metadata["values"])
    except (OSError, SafetensorError, KeyError, TypeError):
        pass
    return None


def stored_checksum(path: Path) -> str:
    """Return the checksum in a file's header."""
    with safe_open(path, "numpy") as file:
        return file.metadata()["crc"]
