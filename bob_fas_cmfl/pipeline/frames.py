"""The ``frames`` step: from lazy captures to one sample for each chosen frame."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bob.pipelines import Sample
from distributed import Client
from sklearn.base import BaseEstimator, TransformerMixin

from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.faces import Face, crop
from bob_fas_cmfl.captures.opening import capture_of, open_capture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.parameters import TracksGivenParameters, enforce, optional, whole
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.executor import MAX_DEATHS, Task, Work
from bob_fas_cmfl.util.progress import progress_bar

_MAX_CAPTURES_IN_TASK = 16


class Frames(TracksGivenParameters, TransformerMixin, BaseEstimator):
    """Reads evenly spread frames through the earlier steps, failed ones included.

    It takes Bob's samples as they are, so it needs no sample wrapper. A capture that
    cannot be opened gives one failed sample. In a plain scikit-learn pipeline, which
    has one row for each capture, it only sets how many frames are read.

    Parameters
    ----------
    count
        How many frames to take from a video, at most. By default its database says.
    cache
        The folder that keeps the crops. A run uses its own; ``None`` keeps them in
        memory.
    """

    def __init__(self, count: int | None = None, cache: Path | None = None) -> None:
        self.count = count
        self.cache = cache

    def check(self) -> None:
        """Refuse bad parameters."""
        enforce({"count": optional(whole(1))}, self)

    def fit(self, X: Any, y: Any = None) -> Frames:
        """Learn nothing."""
        return self

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Return a sample for each frame of each sample, or else the captures."""
        self.check()
        items = list(X)
        if not (items and isinstance(items[0], Sample)):
            return [self._chosen(open_capture(item)) for item in items]
        cache = Cache(Path(self.cache)) if self.cache else None
        return [f for s in items for f in _frames([self], cache, _with_data(s))]

    def _chosen(self, capture: Capture) -> Capture:
        return replace(capture, frame_count=self.count or capture.frame_count)

    def _more_tags(self) -> dict[str, Any]:
        # Bob's checkpoints need one output for each input.
        return {"requires_fit": False, "bob_checkpoint_features": False}


def crop_samples(
    steps: Sequence[Any], samples: Sequence[Sample], context: Context, title: str
) -> list[Sample]:
    """Apply steps that end in :class:`Frames`, on the context's executor and cache."""
    executor, lazy = context.executor, list(map(_with_capture, samples))
    # Small tasks keep all workers busy.
    size = executor.partition_size or min(1 + len(lazy) // 16, _MAX_CAPTURES_IN_TASK)
    parts = [lazy[start : start + size] for start in range(0, len(lazy), size)]
    is_remote = isinstance(executor.client, Client)
    tasks = [Task(part, _probe_files(part) if is_remote else ()) for part in parts]
    work = Work(partial(_frames, steps, context.cache), if_deadly=_crashed)
    with progress_bar(title, len(lazy), "capture", bool(lazy)) as bar:
        found = executor.map(work, tasks, lambda done: bar.update(len(done)), True)
    return [frame for frames in found for frame in frames]


def _with_capture(sample: Sample) -> Sample:
    """Return a sample of any database as one with a lazy capture, which loads nothing.

    Bob passes annotations beside the data, and shifts them after a failed sample. So
    they move into the capture.
    """
    attributes = {
        k: v for k, v in vars(sample).items() if k not in ("data", "annotations")
    }
    return Sample(capture_of(sample), **{"pai": sample.attack_type, **attributes})


def _with_data(sample: Sample) -> Sample:
    """Do as :func:`_with_capture`, after Bob's wrappers, whose output is delayed."""
    data = sample.data
    lazy = _with_capture(sample)
    return Sample(data, parent=lazy) if isinstance(data, Capture) else lazy


def _frames(steps: Sequence[Any], cache: Cache | None, sample: Sample) -> list[Sample]:
    capture = sample.data
    for step in steps:
        (capture,) = step.transform([capture])
    return _as_samples(sample, cache.faces(capture) if cache else crop(capture))


def _crashed(sample: Sample) -> list[Sample]:
    reason = (
        f"reading it crashed {MAX_DEATHS} workers; export it again, or scale it down"
    )
    return _as_samples(sample, [Face.unread(reason)])


def _as_samples(sample: Sample, faces: Sequence[Face]) -> list[Sample]:
    return [
        Sample(
            face,
            parent=sample,
            key=f"{sample.key}_{face.index}",
            frame_id=face.index,
            video_key=sample.key,
            failure=face.failure([COLOUR]) or "",
        )
        for face in faces
    ]


def _probe_files(samples: Sequence[Sample]) -> list[Path]:
    """Return a file that exists here from each folder that these captures use."""
    by_folder: dict[Path, Path] = {}
    for file in (file for sample in samples for file in sample.data.source.files):
        if file.parent not in by_folder and file.exists():
            by_folder[file.parent] = file
    return list(by_folder.values())
