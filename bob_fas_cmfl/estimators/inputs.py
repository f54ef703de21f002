"""What an estimator takes besides arrays: captures from the steps before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.faces import Face, FaceArray, crop
from bob_fas_cmfl.training.batches import Rows
from bob_fas_cmfl.training.loop import Log
from bob_fas_cmfl.util.threads import one_core_each

#: Computes the features of some faces.
Embed = Callable[[Rows], np.ndarray]
#: Returns the features of all these faces, and embeds only those that it lacks.
Memory = Callable[[Embed, Rows], np.ndarray]


def without_memory(embed: Embed, faces: Rows) -> np.ndarray:
    """Compute the features every time."""
    return embed(faces)


@dataclass(frozen=True)
class TrainingSet:
    """The faces that a method learns from, and where it can keep unfinished work."""

    faces: Rows
    labels: np.ndarray
    subjects: np.ndarray
    checkpoint: Path | None = None
    memory: Memory = without_memory
    log: Log | None = None
    #: Whether the network is a trained one, which is to be trained further.
    continues: bool = False


class CaptureFaces:
    """The faces of several captures, and the capture that each belongs to."""

    def __init__(self, X: Sequence[Capture | Face]) -> None:
        items = list(X)
        if isinstance(items[0], Face):
            by_capture: Any = [[face] for face in items]
        else:
            with one_core_each() as pool:
                by_capture = list(pool.map(crop, items))
        self.count = len(items)
        self.faces: list[Face] = [face for faces in by_capture for face in faces]
        self.owners = np.repeat(np.arange(self.count), list(map(len, by_capture)))

    @staticmethod
    def accepts(X: Any) -> bool:
        """Say whether ``X`` holds captures or their faces, rather than arrays."""
        return len(X) > 0 and isinstance(X[0], Capture | Face)

    def having(self, channels: Sequence[str]) -> np.ndarray:
        """Return which faces have all of these channels."""
        return np.array([not face.failure(channels) for face in self.faces])

    def array(self, chosen: np.ndarray, channels: Sequence[str]) -> FaceArray:
        """Return the faces where ``chosen`` is true."""
        return FaceArray([self.faces[i] for i in np.flatnonzero(chosen)], channels)

    def means(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Average the chosen faces' rows by capture. One without any gets ``nan``."""
        totals = np.zeros((self.count, values.shape[1]), values.dtype)
        np.add.at(totals, self.owners[chosen], values)
        counts = np.bincount(self.owners[chosen], minlength=self.count)
        return totals / np.where(counts, counts, np.nan)[:, None].astype(values.dtype)


def for_caller(X: Any, rows: np.ndarray) -> Any:
    """Return ``rows``, in the form that Bob needs if its sample wrapper gave ``X``.

    Bob skips a sample whose data is ``None``. It writes a float ``nan`` as an empty
    cell that it cannot read back, but an array without dimensions as ``nan``.
    """
    if not hasattr(X, "samples"):
        return rows
    if rows.ndim == 1:
        return [np.asarray(score) for score in rows]
    return [None if np.isnan(row).all() else row for row in rows]
