"""Trained models in the cache, with their checkpoints and their finished scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import load_model, model_checksum, write_model
from bob_fas_cmfl.experiments.attempts import MAX_DEATHS, attempt
from bob_fas_cmfl.experiments.fingerprints import digest, file_state
from bob_fas_cmfl.ownership import KEYED
from bob_fas_cmfl.progress import say
from bob_fas_cmfl.sealed import read_sealed, write_sealed
from bob_fas_cmfl.training.checkpoints import resumable

Columns = dict[str, np.ndarray]


def training_keeps_dying() -> PadError:
    """Return the error for training that makes no headway."""
    return PadError(
        f"Training lost its worker {MAX_DEATHS} times without saving an epoch. Give "
        "its job more memory or a longer wall time."
    )


@dataclass(frozen=True)
class CachedModel:
    """A model's file. The checksum ensures that all workers score with the same one."""

    path: Path
    checksum: str
    reused: bool

    @classmethod
    def obtain(
        cls,
        cache: Path,
        key: str,
        estimator: NeuralEstimator,
        fit: Callable[[], object],
    ) -> "CachedModel":
        """Fit ``estimator``: from the cache, from its last checkpoint, or anew."""
        path = cache / "models" / f"{key}.safetensors"
        checkpoint = path.with_suffix(".checkpoint")
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))
        try:
            held = lock.acquire(timeout=1)
        except Timeout:
            say("Another run is training this very model. Waiting for it.")
            held = lock.acquire()
        with held:
            try:
                estimator.adopt_from(load_model(path))
                return cls(path, model_checksum(path), reused=True)
            except PadError:  # Absent or damaged.
                pass
            start = digest(key, file_state(checkpoint))
            with attempt(start, training_keeps_dying()), resumable(checkpoint):
                fit()
            write_model(estimator, path, KEYED)
            checkpoint.unlink(missing_ok=True)
            return cls(path, model_checksum(path), reused=False)

    def load(self) -> NeuralEstimator:
        """Return the fitted estimator. A process keeps the last one."""
        return _load(self.path, self.checksum)

    def scores(self, key: str, compute: Callable[[], Columns]) -> Columns:
        """Return the scores that ``key`` stands for, computing them only once."""
        path = self._scores / f"{digest(self.checksum, key)}.safetensors"
        return remembered(path, compute)

    def delete(self) -> None:
        """Remove the model and its scores."""
        lock = self.path.with_suffix(".lock")
        for file in (self.path, lock, *self._scores.glob("*")):
            KEYED.remove(file)

    @property
    def _scores(self) -> Path:
        return self.path.parents[1] / "scores" / self.path.stem


@lru_cache(maxsize=1)
def _load(path: Path, checksum: str) -> NeuralEstimator:
    model = load_model(path)
    if model_checksum(path) != checksum:
        raise PadError(f"{path} was replaced during the run. Run the command again.")
    return model


def remembered(path: Path, compute: Callable[[], Columns]) -> Columns:
    """Return the arrays in a file, computing them if it is absent or damaged."""
    if saved := read_sealed(path):
        return saved[0]
    arrays = compute()
    write_sealed(path, arrays)
    return arrays
