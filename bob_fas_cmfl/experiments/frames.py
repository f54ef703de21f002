"""The ``frames`` step: from lazy captures to one sample for each chosen frame."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bob.pipelines import Sample
from sklearn.base import BaseEstimator, TransformerMixin

from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.captures.memory_budget import room_for
from bob_fas_cmfl.captures.opening import BobSource, open_capture
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError
from bob_fas_cmfl.experiments.attempts import MAX_DEATHS, attempt
from bob_fas_cmfl.experiments.faces import Face, read_faces, write_faces
from bob_fas_cmfl.experiments.fingerprints import crops_key, digest
from bob_fas_cmfl.parameters import enforce, optional, whole


def with_capture(sample: Sample) -> Sample:
    """Return a sample of any database with a lazy capture, which holds its landmarks.

    Bob passes annotations beside the data, and shifts them after a failed sample.
    """
    data = vars(sample).get("data")
    if not isinstance(data, Capture):
        data = Capture(BobSource(str(sample.key), partial(_load, sample)), None)
    delayed = getattr(sample, "_delayed_attributes", None) or {}
    attributes = {
        name: value
        for name, value in vars(sample).items()
        if name not in ("data", "annotations", *delayed)
    }
    return Sample(data, **{"pai": sample.attack_type, **attributes})


def _load(sample: Sample) -> tuple[Any, Any]:
    return sample.data, getattr(sample, "annotations", None)


class Frames(TransformerMixin, BaseEstimator):
    """Reads evenly spread frames through the earlier steps, failed ones included.

    A capture that cannot be opened gives one failed sample.

    Parameters
    ----------
    count
        How many frames to take from a video, at most. By default its database says.
    cache
        The folder that keeps the crops. A run sets it; ``None`` keeps them in memory.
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

    def transform(self, X: Iterable[Sample]) -> list[Sample]:
        """Return samples whose ``data`` are :class:`Face` handles."""
        return [
            Sample(
                face,
                parent=sample,
                key=f"{sample.key}_{face.index}",
                frame_id=face.index,
                video_key=sample.key,
            )
            for sample in X
            for face in self.faces(open_capture(sample.data))
        ]

    def faces(self, capture: Capture) -> list[Face]:
        """Return one capture's faces, from the cache if they are there."""
        capture = replace(capture, frame_count=self.count or capture.frame_count)
        key = crops_key(capture) if self.cache else None
        if key and (faces := read_faces(self._path(key))):
            return faces
        faces, all_read = _crop(capture)
        if not self.cache:
            return faces
        # A failure to read may pass, as on a network disk, so it is never looked up.
        if not (key and all_read):
            key = digest([(face.index, face.digests, face.faults) for face in faces])
        return write_faces(faces, self._path(key))

    def _path(self, key: str) -> Path:
        return Path(self.cache or "", "crops", key[:2], f"{key}.safetensors")

    def _more_tags(self) -> dict[str, Any]:
        return {"requires_fit": False}


def _crop(capture: Capture) -> tuple[list[Face], bool]:
    """Return the faces, and whether every file could be read."""
    faces, all_read = [], True
    source = capture.source
    deadly = CaptureError(
        f"reading it crashed {MAX_DEATHS} workers; export it again, or scale it down"
    )
    try:
        with (
            attempt(
                digest(source.name if isinstance(source, BobSource) else source), deadly
            ),
            room_for(source.frame_pixels()),
        ):
            for frame in source.read(capture.indices):
                all_read = all_read and not frame.faults
                faces.append(Face.of(capture.process(frame), frame.thumbnail()))
    except CaptureError as error:
        return [Face(0, {}, {COLOUR: str(error)}, {})], False
    return faces, all_read
