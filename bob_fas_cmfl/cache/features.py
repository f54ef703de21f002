"""A frozen encoder's features, which methods, protocols and seeds share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from bob_fas_cmfl.cache.keys import digest
from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.captures.faces import Face, FaceArray
from bob_fas_cmfl.estimators.inputs import Embed
from bob_fas_cmfl.training.batches import Rows, Selection
from bob_fas_cmfl.util.checksummed import read_checksummed, write_checksummed


@dataclass(frozen=True)
class CachedFeatures:
    """One encoder's entries. Each capture has its own, whichever group it is in."""

    cache: Cache
    encoder_key: str
    channels: Sequence[str]

    def of(self, faces: Sequence[Face], embed: Embed, pixels: Rows) -> np.ndarray:
        """Return the features of ``pixels``, which are those of the usable faces."""
        usable = (face for face in faces if not face.failure(self.channels))
        by_file = groupby(usable, lambda f: isinstance(f.store, Path) and f.store)
        captures = [list(own) for _, own in by_file]
        keys = [digest(FaceArray(own, self.channels).digests()) for own in captures]
        paths = [self.cache.path("features", key, self.encoder_key) for key in keys]
        saved = [read_checksummed(path) for path in paths]
        sizes = np.array([len(own) for own in captures])
        lacking = np.flatnonzero(np.repeat([entry is None for entry in saved], sizes))
        new = embed(Selection(pixels, lacking)) if len(lacking) else np.empty(0)
        parts = []
        for path, entry, size in zip(paths, saved, sizes, strict=True):
            if entry is None:
                entry, new = ({"features": new[:size]}, None), new[size:]
                write_checksummed(path, *entry, is_cheap=True)
            parts.append(entry[0]["features"])
        return np.concatenate(parts)
