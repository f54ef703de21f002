"""A trained model in the cache, with its checkpoint."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from sklearn.base import clone

from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import fitted_state, restore
from bob_fas_cmfl.parameters import copy_fit
from bob_fas_cmfl.util.checksummed import (
    read_checksummed,
    stored_checksum,
    write_checksummed,
)
from bob_fas_cmfl.util.locks import locked
from bob_fas_cmfl.util.ownership import KEYED
from bob_fas_cmfl.util.progress import say

# A worker keeps the model that it last scored with.
_last_loaded: dict[tuple[str, str], NeuralEstimator] = {}


@dataclass
class CachedModel:
    """A model's entry. The checksum makes all workers score with the same one."""

    cache: Cache
    key: str
    checksum: str = ""

    @property
    def path(self) -> Path:
        """The file of the finished model."""
        return self.cache.path("models", self.key)

    @property
    def checkpoint(self) -> Path:
        """The file of an unfinished training."""
        return self.path.with_suffix(".checkpoint")

    def obtain(self, estimator: NeuralEstimator, fit: Callable[..., object]) -> None:
        """Fit ``estimator``: from the cache, from its last checkpoint, or anew."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        path = self.path.with_suffix(".lock")
        with ExitStack() as held:
            try:
                held.enter_context(locked(path))
            except Timeout:
                say("Another run is training the same model, so this one waits for it.")
                held.enter_context(locked(path, waits=True))
            if saved := read_checksummed(self.path):
                say("The cache already holds this model, so no training is needed.")
                restore(estimator, *saved)
            else:
                fit(checkpoint=self.checkpoint)
                write_checksummed(self.path, *fitted_state(estimator))
                KEYED.remove(self.checkpoint)
            self.checksum = stored_checksum(self.path)

    def load_into(self, estimator: NeuralEstimator) -> None:
        """Fit an estimator with the model that was obtained in another process."""
        if (loaded := _last_loaded.get((self.key, self.checksum))) is None:
            saved = read_checksummed(self.path)
            if saved is None or stored_checksum(self.path) != self.checksum:
                raise PadError(
                    f"{self.path} was changed during the run. Run the command again."
                )
            loaded = restore(clone(estimator), *saved)
            _last_loaded.clear()
            _last_loaded[self.key, self.checksum] = loaded
        copy_fit(loaded, estimator)
