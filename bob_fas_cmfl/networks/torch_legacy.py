"""Reading the files that ``torch.save`` wrote before torch 1.6.

The weights of MTCNN, DenseNet-161 and VGGFace have this format, which recent releases
of torch open only by running whatever code the file holds. The file is five pickles:
three of headers, the saved object, and the names of its storages. Each storage follows,
as its length and its values.
"""

import pickle
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

_HEADERS = 3
_DTYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}


def _tensor(storage: np.ndarray, offset: int, shape: Any, strides: Any, *_: Any) -> Any:
    """Return a view of a storage. NumPy refuses one that reaches outside it."""
    size = storage.itemsize
    steps = [stride * size for stride in strides]
    return torch.from_numpy(
        np.ndarray(shape, storage.dtype, storage, offset * size, steps)
    )


_BUILDERS = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "_codecs.encode": str.encode,  # Old pickles hold bytes as text.
    **{f"torch.{name}": np.dtype(code) for name, code in _DTYPES.items()},
}


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], allowed: Mapping[str, Any]) -> None:
        super().__init__(file, encoding="latin1")
        self.allowed = {**_BUILDERS, **allowed}
        self.storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        return self.allowed[f"{module.replace('torch.cuda', 'torch')}.{name}"]

    def persistent_load(self, saved: Any) -> np.ndarray:
        _, dtype, key, _, length, view = saved
        if view is not None or dtype not in _DTYPES.values():
            raise pickle.UnpicklingError("Only whole storages of numbers are read.")
        return self.storages.setdefault(key, np.zeros(length, dtype))


def load_legacy(path: Path, allowed: Mapping[str, Any]) -> Any:
    """Return the saved object. It may hold tensors, plain values and ``allowed``."""
    with path.open("rb") as file:
        for _ in range(_HEADERS):
            _TensorUnpickler(file, {}).load()
        unpickler = _TensorUnpickler(file, allowed)
        saved = unpickler.load()
        for key in _TensorUnpickler(file, {}).load():
            storage = unpickler.storages.pop(key)
            length = int.from_bytes(file.read(8), "little")
            if length != len(storage) or file.readinto(storage.data) != storage.nbytes:
                raise EOFError(f"The storage {key} is incomplete.")
    if unpickler.storages:
        raise EOFError("Some storages are missing.")
    return saved
