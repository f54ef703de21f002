"""Feeding faces to a network a batch at a time, so that they can stay on disk."""

import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Network
from bob_fas_cmfl.networks.folded import in_chunks
from bob_fas_cmfl.training.inference import inference_copy
from bob_fas_cmfl.training.runtime import USE_THE_CPU, Runtime
from bob_fas_cmfl.util.checksummed import read_checksummed, write_checksummed
from bob_fas_cmfl.util.progress import progress_bar, say
from bob_fas_cmfl.util.threads import one_core_each

#: An array, or any object whose ``len`` and ``[position]`` give equal-sized arrays.
Rows = Any

_INFERENCE_BATCH = {"cpu": 64, "cuda": 128}
_READ_AHEAD = 3
_SAVE_SECONDS = 20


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


def load_batches(
    rows: Rows, batches: Iterable[Sequence[int]], device: torch.device
) -> Iterator[Tensor]:
    """Yield each batch's rows, stacked on ``device``. For a GPU, threads read ahead."""

    def load(positions: Sequence[int]) -> Tensor:
        arrays = [np.asarray(rows[position]) for position in positions]
        dtype = torch.from_numpy(np.empty(0, arrays[0].dtype)).dtype
        # From pinned memory, the copy to a GPU holds up neither side.
        shape, pinned = (len(arrays), *arrays[0].shape), device.type == "cuda"
        batch = torch.empty(shape, dtype=dtype, pin_memory=pinned)
        np.stack(arrays, out=batch.numpy())
        return batch

    if device.type == "cpu":  # Its cores are busy with the network.
        yield from map(load, batches)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        coming = (pool.submit(load, positions) for positions in batches)
        ahead = deque(islice(coming, _READ_AHEAD))
        while ahead:
            ahead.extend(islice(coming, 1))
            yield ahead.popleft().result().to(device, non_blocking=True)


def map_batches(
    function: Callable[[Tensor], Tensor], rows: Rows, runtime: Runtime
) -> Iterator[np.ndarray]:
    """Yield the function's output for one batch after another, without gradients."""
    size, everything = _INFERENCE_BATCH[runtime.device.type], range(len(rows))
    batches = (everything[start : start + size] for start in everything[::size])
    loaded = load_batches(rows, batches, runtime.device)
    for _ in everything[::size]:
        with torch.no_grad(), runtime.working(USE_THE_CPU), runtime.autocast():
            output = function(next(loaded)).float()
        yield output.cpu().numpy()


class _RowsOnDisk:
    """Equal-sized rows in a nameless file. Mapping it would count as used memory."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.count, self.reading = 0, Lock()

    def extend(self, rows: np.ndarray) -> None:
        """Add rows of the same shape and type as the earlier ones."""
        try:
            np.ascontiguousarray(rows).tofile(self.file)
        except OSError as error:
            raise PadError(
                f"Cannot keep training's temporary data in {tempfile.gettempdir()}: "
                f"{error}. Set TMPDIR to a folder with more space."
            ) from error
        self.count += len(rows)
        self.shape, self.size, self.dtype = rows.shape[1:], rows[0].nbytes, rows.dtype

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, position: int) -> np.ndarray:
        with self.reading:
            self.file.seek(position * self.size)
            content = self.file.read(self.size)
        return np.frombuffer(content, self.dtype).reshape(self.shape)


def keep_on_disk(rows: Rows, verbose: bool) -> Rows:
    """Read rows that are slow to make once, on every core."""
    kept, size = _RowsOnDisk(), _INFERENCE_BATCH["cpu"]
    with (
        progress_bar("Views", len(rows), "view", verbose) as bar,
        one_core_each() as pool,
    ):
        for start in range(0, len(rows), size):
            positions = range(len(rows))[start : start + size]
            kept.extend(np.stack(list(pool.map(rows.__getitem__, positions))))
            bar.update(len(positions))
    return kept


def _with_progress(
    function: Callable[[Tensor], Tensor], rows: Rows, runtime: Runtime, verbose: bool
) -> Iterator[np.ndarray]:
    with progress_bar("Features", len(rows), "face", verbose) as bar:
        for output in map_batches(function, rows, runtime):
            yield output
            bar.update(len(output))


def precompute(
    function: Callable[[Tensor], Tensor], rows: Rows, runtime: Runtime, verbose: bool
) -> Rows:
    """Apply ``function`` once to every row, and keep the results out of memory."""
    results = _RowsOnDisk()
    for output in _with_progress(partial(in_chunks, function), rows, runtime, verbose):
        results.extend(output)
    return results


def embed_all(
    network: Network,
    rows: Rows,
    runtime: Runtime,
    verbose: bool,
    checkpoint: Path | None = None,
) -> np.ndarray:
    """Return the embeddings of all faces, N x D, going on from any ``checkpoint``."""
    embed = inference_copy(network, runtime).embed
    saved = read_checksummed(checkpoint) if checkpoint else None
    parts = [saved[0]["features"]] if saved else []
    if done := sum(map(len, parts)):
        say(f"The features of {done} faces are in the checkpoint.")
    remaining = Selection(rows, range(done, len(rows)))
    next_save = monotonic() + _SAVE_SECONDS
    for part in _with_progress(embed, remaining, runtime, verbose):
        parts.append(part)
        if checkpoint and (start := monotonic()) > next_save:
            write_checksummed(checkpoint, {"features": np.concatenate(parts)})
            # Saving takes at most a tenth of the time, however large the file grows.
            next_save = start + max(_SAVE_SECONDS, 10 * (monotonic() - start))
    return np.concatenate(parts)
