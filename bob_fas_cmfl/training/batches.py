"""Feeding faces to a network a batch at a time, so that they can stay on disk."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Network
from bob_fas_cmfl.progress import progress_bar
from bob_fas_cmfl.training.runtime import Runtime

#: An array, or any object whose ``len`` and ``[position]`` give equal-sized arrays.
Rows = Any

_INFERENCE_BATCH = {"cpu": 16, "cuda": 128}


@dataclass(frozen=True)
class Selection:
    """Some of the rows, and their first ``planes`` planes, without a copy."""

    rows: Rows
    positions: Sequence[int] | np.ndarray
    planes: int | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, position: int) -> np.ndarray:
        return np.asarray(self.rows[int(self.positions[position])])[: self.planes]


def load_batch(rows: Rows, positions: Iterable[int], device: torch.device) -> Tensor:
    """Stack the rows at ``positions`` on ``device``."""
    return torch.from_numpy(np.stack([rows[i] for i in positions])).to(device)


def map_batches(
    function: Callable[[Tensor], Tensor], rows: Rows, runtime: Runtime
) -> Iterator[np.ndarray]:
    """Yield the function's output for one batch after another, without gradients."""
    size = _INFERENCE_BATCH[runtime.device.type]
    for start in range(0, len(rows), size):
        positions = range(start, min(start + size, len(rows)))
        with torch.no_grad(), runtime.repeatable(), runtime.autocast():
            output = function(load_batch(rows, positions, runtime.device))
        yield output.float().cpu().numpy()


def precompute(
    function: Callable[[Tensor], Tensor], rows: Rows, runtime: Runtime, verbose: bool
) -> np.ndarray:
    """Apply ``function`` once to every row, into a nameless temporary file."""
    with (
        tempfile.TemporaryFile() as file,
        progress_bar("Frozen layers", len(rows), "face", verbose) as bar,
    ):
        for output in map_batches(function, rows, runtime):
            try:
                file.write(output.tobytes())
                file.flush()
            except OSError as error:
                raise PadError(
                    f"Cannot keep the frozen layers' output in {tempfile.gettempdir()}"
                    f": {error.strerror}. Set TMPDIR to a folder with more space."
                ) from error
            bar.update(len(output))
        return np.memmap(file, np.float32, "r", shape=(len(rows), *output.shape[1:]))


def embed_all(
    network: Network, rows: Rows, runtime: Runtime, verbose: bool
) -> np.ndarray:
    """Return the embeddings of all faces, N x D."""
    network.to(runtime.device).eval()
    return np.array(precompute(network.embed, rows, runtime, verbose))
