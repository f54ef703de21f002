"""The base of the preprocessing transformers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, TransformerMixin

from bob_fas_cmfl.captures.capture import Frame
from bob_fas_cmfl.captures.opening import annotated, open_capture
from bob_fas_cmfl.parameters import Rule, TracksGivenParameters, enforce


class FrameTransformer(TracksGivenParameters, TransformerMixin, BaseEstimator, ABC):
    """A stateless step from captures to captures, applied when frames are read.

    Being lazy lets one frame pass through every step before the next is decoded,
    and lets a cached capture skip them all.
    """

    rules: ClassVar[Mapping[str, Rule]] = {}

    @abstractmethod
    def transform_frame(self, frame: Frame) -> Frame:
        """Return the processed frame, or ``frame.failed(reason)``."""

    def check(self) -> None:
        """Refuse bad parameters."""
        enforce(self.rules, self)

    def fit(self, X: Any, y: Any = None) -> FrameTransformer:
        """Learn nothing."""
        self.check()
        return self

    def transform(
        self, X: Iterable[Any], annotations: Iterable[Any] | None = None
    ) -> list[Any]:
        """Add this step to each item of ``X``: whatever :func:`open_capture` takes.

        ``annotations`` has each item's landmarks, or ``None``. Under Bob's sample
        wrapper, they are the samples' own.
        """
        self.check()
        captures = [open_capture(item) for item in X]
        if annotations is None and hasattr(X, "samples"):
            # Bob's tag for extra inputs would shift them after a failed sample.
            annotations = (
                None if capture.steps else getattr(sample, "annotations", None)
                for capture, sample in zip(captures, X.samples, strict=True)
            )
        if annotations is not None:
            captures = [
                annotated(capture, partial(dict, own)) if own else capture
                for capture, own in zip(captures, annotations, strict=True)
            ]
        step = copy(self)  # A later `set_params` must not reach these captures.
        return [capture.then(step) for capture in captures]

    def _more_tags(self) -> dict[str, Any]:
        return {
            "requires_fit": False,
            "stateless": True,
            "X_types": ["captures"],
            # Bob would save the colour frames alone, without depth and landmarks.
            "bob_checkpoint_features": False,
        }
