"""The base of the preprocessing transformers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, TransformerMixin

from bob_fas_cmfl.captures.capture import Capture, Frame
from bob_fas_cmfl.captures.opening import open_capture
from bob_fas_cmfl.parameters import Rule, enforce


class FrameTransformer(TransformerMixin, BaseEstimator, ABC):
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

    def transform(self, X: Iterable[Any]) -> list[Capture]:
        """Add this step to each capture, path, array or Bob video in ``X``."""
        self.check()
        step = copy(self)  # A later `set_params` must not reach these captures.
        return [open_capture(item).then(step) for item in X]

    def _more_tags(self) -> dict[str, Any]:
        return {"requires_fit": False, "stateless": True, "X_types": ["captures"]}
