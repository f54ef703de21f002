"""Gathering captures that may show one person, where no list names the subjects."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from dask.system import CPU_COUNT
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances_argmin

from bob_fas_cmfl.captures.capture import Source, spread
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases.leaks import earlier_twins
from bob_fas_cmfl.errors import CaptureError
from bob_fas_cmfl.util.progress import progress_bar

# Fewer, larger sets cut through fewer people. This many still fill three groups.
_SETS = 10
# Clustering takes quadratic memory, so any further captures join their nearest.
_MAX_CLUSTERED = 4000
_SIDE, _BINS = 32, 6
_WIDTH = 2 * _BINS**3 + 2


def likely_subjects(sources: Sequence[Source], hints: Sequence[str]) -> list[int]:
    """Return the number of each capture's set of look-alikes, from 1.

    Captures with near-equal first frames, or with the same hint, are always in one set.
    """
    with (
        ThreadPoolExecutor(CPU_COUNT) as pool,
        progress_bar("Compare captures", len(sources), "capture") as bar,
    ):
        described = []
        for own in pool.map(_describe, sources):
            described.append(own)
            bar.update()
    looks, thumbnails = map(np.array, zip(*described, strict=True))
    rows = np.arange(len(sources))
    twins = earlier_twins(thumbnails, rows)
    first: dict[str, int] = {}
    hinted = [
        first.setdefault(hint, row) if hint else row for row, hint in enumerate(hints)
    ]
    ends = np.concatenate([np.where(twins < 0, rows, twins), hinted])
    links = coo_array((np.ones(len(ends)), (np.tile(rows, 2), ends)), (len(rows),) * 2)
    count, bound = connected_components(links, directed=False)
    means = np.zeros((count, _WIDTH))
    np.add.at(means, bound, looks)
    means /= np.bincount(bound)[:, None]
    if count <= _SETS:
        return (bound + 1).tolist()
    sample = means[spread(count, _MAX_CLUSTERED)]
    sets = fcluster(linkage(sample, "ward"), _SETS, "maxclust")
    return sets[pairwise_distances_argmin(means, sample)][bound].tolist()


def _describe(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Return the first frame's colours and size, and its thumbnail."""
    try:
        with room_for(source.frame_pixels()):
            frame = source.probe()
        colour = frame.images[COLOUR]
    except (CaptureError, KeyError):  # The run reports it.
        return np.zeros(_WIDTH, np.float32), np.zeros(256, np.uint8)
    step = max(1, min(colour.shape[:2]) // (4 * _SIDE))
    sparse = np.ascontiguousarray(colour[::step, ::step])
    small = cv2.resize(sparse, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    # The middle usually has the person, and the rim the room.
    middle = np.pad(np.ones((_SIDE // 2,) * 2, np.uint8), _SIDE // 4)
    counts = [
        cv2.calcHist([small], [0, 1, 2], mask, [_BINS] * 3, [0, 256] * 3).ravel()
        for mask in (middle, 1 - middle)
    ]
    size = np.log(colour.shape[:2])  # Another size is most likely another camera.
    looks = np.concatenate([*(np.sqrt(own / own.sum()) for own in counts), size])
    thumbnail = np.frombuffer(frame.thumbnail(), np.uint8)
    return looks.astype(np.float32), thumbnail
