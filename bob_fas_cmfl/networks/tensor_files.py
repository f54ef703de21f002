"""Reading other people's weight files. Only tensors and numbers are ever loaded."""

import logging
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.torch_legacy import load_legacy

_log = logging.getLogger(__name__)
State = dict[str, Tensor]

# Hyp-OC's checkpoints keep their error rates as NumPy scalars, of either major version.
_SCALAR: Any = np.float64(0).__reduce__()[0]
_NUMPY_BY_NAME = {
    "numpy.core.multiarray.scalar": _SCALAR,
    "numpy._core.multiarray.scalar": _SCALAR,
    "numpy.dtype": np.dtype,
}
_NUMPY_NUMBERS: list[Any] = [
    *((kind, name) for name, kind in _NUMPY_BY_NAME.items()),
    *(type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8")),
]
# A key that only the trained networks of each method's authors have.
_SIGNATURES = {"cmfl": "linear_rgb.weight", "hyp-oc": "classifier.topoincare.xp"}


@dataclass(frozen=True)
class TensorFile:
    """A file's tensors, by name."""

    path: Path
    state: State

    @classmethod
    def read(cls, path: Path) -> "TensorFile":
        """Read safetensors, a torch state dictionary, or a checkpoint around one."""
        _log.info("Reading the weights %s.", path)
        try:
            if path.suffix == ".safetensors":
                return cls(path, load_file(path))
            if not zipfile.is_zipfile(path):
                return cls(path, _unwrap(load_legacy(path, _NUMPY_BY_NAME)))
            # Leaving the block would also remove those that the host had allowed.
            allowed = torch.serialization.get_safe_globals()
            added = [kind for kind in _NUMPY_NUMBERS if kind not in allowed]
            with torch.serialization.safe_globals(added):
                saved = torch.load(path, map_location="cpu", weights_only=True)
            return cls(path, _unwrap(saved))
        except Exception as error:  # Damaged files raise every kind of exception.
            raise PadError(
                f"{path} is damaged, or holds more than tensors "
                f"({type(error).__name__}). Download it again, or save a plain state "
                "dictionary."
            ) from error

    @property
    def trained_method(self) -> str | None:
        """The method, if this is a whole network that its authors' code trained."""
        return next((m for m, key in _SIGNATURES.items() if key in self.state), None)

    def under(self, prefix: str) -> "TensorFile":
        """Return the tensors whose names start with ``prefix``, without it."""
        state = {
            key.removeprefix(prefix): tensor
            for key, tensor in self.state.items()
            if key.startswith(prefix)
        }
        return TensorFile(self.path, state)

    def fill(self, module: nn.Module, state: State | None = None) -> None:
        """Fill every tensor of ``module``, so that no layer silently stays random."""
        state = self.state if state is None else state
        for key, own in module.state_dict().items():
            if key.endswith("num_batches_tracked"):  # Older files have no counters.
                continue
            if getattr(state.get(key), "shape", None) != own.shape:
                raise PadError(
                    f"{self.path} does not fit this network: it has no {key} of shape "
                    f"{tuple(own.shape)}. Give the weights of this backbone, and keep "
                    "the crop size that they were made for."
                )
            own.copy_(state[key])


class WithoutRandomStart(TorchFunctionMode):
    """Leaves the weights of new layers unset, and torch's random state as it is.

    Drawing them can take seconds. On torch's meta device, a buffer that no file holds
    would be left unset too.
    """

    _FILLS = (
        *(Tensor.normal_, Tensor.uniform_),
        *(nn.init.normal_, nn.init.uniform_, nn.init.kaiming_uniform_),
    )
    _DRAWS = (torch.rand, torch.randn, torch.randint, torch.randperm)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in self._FILLS:
            return args[0] if args else kwargs["tensor"]
        own = {"generator": torch.Generator()} if func in self._DRAWS else {}
        return func(*args, **{**own, **(kwargs or {})})


def _unwrap(saved: dict[str, Any]) -> State:
    if "classifier_state_dict" in saved:
        parts = {f"{p}.": saved[f"{p}_state_dict"] for p in ("encoder", "classifier")}
    else:
        parts = {"": saved.get("state_dict", saved)}
    return {
        prefix + key.removeprefix("module."): tensor  # Left by torch's DataParallel.
        for prefix, state in parts.items()
        for key, tensor in state.items()
    }


def trained_method(path: Path) -> str | None:
    """Return :attr:`TensorFile.trained_method`, reading each file once."""
    return _trained_method(path, path.stat().st_ctime_ns)


@lru_cache
def _trained_method(path: Path, changed: int) -> str | None:
    return TensorFile.read(path).trained_method
