"""The cache's files: arrays and plain values, with a checksum that shows any damage."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from bob_fas_cmfl.files import whole_file
from bob_fas_cmfl.ownership import KEYED

Arrays = Mapping[str, np.ndarray]


def checksum(arrays: Arrays, text: str = "") -> str:
    """Return a CRC of the arrays' names, shapes, types and bytes, and of ``text``."""
    crc = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.shape} {array.dtype}".encode(), crc)
        crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
    return f"{crc:08x}"


def write_sealed(path: Path, arrays: Arrays, values: Any = None) -> None:
    """Write a safetensors file, whole or not at all."""
    text = json.dumps(values)
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with whole_file(path, KEYED, has_faces=True) as draft:
        save_file(ordered, draft, {"values": text, "crc": checksum(ordered, text)})


def read_sealed(path: Path) -> tuple[dict[str, np.ndarray], Any] | None:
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
