"""What all trained methods share: validation, fitting and scoring."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from bob_fas_cmfl.channels import COLOUR, count_planes
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Network, Objective
from bob_fas_cmfl.networks.weights import Weights, locate
from bob_fas_cmfl.parameters import (
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    enforce,
    one_of,
    whole,
)
from bob_fas_cmfl.training.batches import Rows, Selection, map_batches
from bob_fas_cmfl.training.loop import Schedule, train
from bob_fas_cmfl.training.runtime import PRECISIONS, Runtime

MIN_SIZE = 32


class NeuralEstimator(ClassifierMixin, TransformerMixin, BaseEstimator, ABC):
    """A network and its objective, as a classifier and a feature extractor.

    ``X`` is ``uint8``, N x C x H x W, or a sequence that loads one such face at a
    time. ``y`` is 1 for bona fide and 0 for attacks. Scores are higher for bona fide.

    Attributes
    ----------
    network_
        The trained torch module.
    history_
        The mean loss of each epoch.
    size_
        The height and width of the faces that it was trained on.
    licence_
        The terms of the starting weights, or ``None`` after a random start.
    thresholds_
        For each head, the ``criterion`` and the thresholds for a ``frame`` and for
        a ``video``'s mean. A run sets them from its dev group.
    """

    rules: ClassVar[Mapping[str, Rule]] = {
        "epochs": whole(0),
        "batch_size": whole(1),
        "learning_rate": POSITIVE,
        "weight_decay": NOT_NEGATIVE,
        "random_state": whole(0),
        "precision": one_of(*PRECISIONS),
        "device": Rule(
            lambda name: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name))),
            "'auto', 'cpu', 'cuda' or 'cuda:N'",
        ),
        "weights": Rule(
            lambda weights: weights is None or isinstance(weights, str | os.PathLike),
            "a name, a file or None",
        ),
    }
    #: Whether it learns from bona fide faces alone.
    one_class: ClassVar[bool] = False
    #: Parameters that have no effect on what is learned.
    scoring_parameters: ClassVar[tuple[str, ...]] = ("head", "verbose")

    channels: Sequence[str] = (COLOUR,)
    head: str = COLOUR

    backbone: str
    weights: Weights
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    random_state: int
    precision: str
    device: str
    verbose: bool

    @abstractmethod
    def build_network(self, size: tuple[int, int]) -> Network:
        """Return the untrained network for faces of this height and width."""

    @abstractmethod
    def build_objective(self, network: Any) -> Objective:
        """Return what trains ``network``."""

    @property
    def heads(self) -> tuple[str, ...]:
        """The names of the network's scores, in its order."""
        return (self.head,)

    @property
    def head_channels(self) -> Sequence[str]:
        """The channels that the chosen head needs."""
        return self.channels

    def check(self) -> None:
        """Refuse bad parameters."""
        enforce(self.rules, self)

    def runtime(self) -> Runtime:
        """Return the device and precision that it would use on this machine."""
        return Runtime.choose(self.device, self.precision)

    def weights_file(self) -> Path | None:
        """Return the starting weights' file, downloading a named set if needed."""
        return None if self.weights is None else locate(self.backbone, self.weights)

    def fit(self, X: Rows, y: Any = None) -> NeuralEstimator:
        """Train from the starting weights. One-class methods skip every attack."""
        self.check()
        faces = self._faces(X, self.channels)
        labels = self._labels(y, len(faces))
        if self.one_class:
            faces, labels = Selection(faces, np.flatnonzero(labels)), labels[labels > 0]
        size = faces[0].shape[1:]
        runtime, start = self.runtime(), self.weights_file()
        schedule = Schedule(
            self.epochs, self.batch_size, self.learning_rate, self.weight_decay
        )
        with runtime.seeded(self.random_state):
            network = self.build_network(size)
            licence = network.load_pretrained(start) if start else None
            objective = self.build_objective(network)
            history = train(objective, faces, labels, schedule, runtime, self.verbose)
        return self.adopt(network, size, history, licence)

    def adopt(
        self,
        network: Network,
        size: Sequence[int],
        history: list[float],
        licence: str | None,
    ) -> NeuralEstimator:
        """Become fitted, with a network that is already trained."""
        self.network_ = network.cpu().eval()
        self.size_ = tuple(size)
        self.history_ = history
        self.licence_ = licence
        self.thresholds_: dict[str, dict[str, Any]] = {}
        self.classes_ = np.array([0, 1])
        return self

    def adopt_from(self, other: NeuralEstimator) -> NeuralEstimator:
        """Become fitted, sharing the network of an estimator that was trained alike."""
        return self.adopt(other.network_, other.size_, other.history_, other.licence_)

    def head_scores(self, X: Rows) -> dict[str, np.ndarray]:
        """Return every head's scores from one pass."""
        scores = self._apply(lambda faces: self.network_(faces), X, self.channels)
        return dict(zip(self.heads, scores.T.astype(np.float64), strict=True))

    def decision_function(self, X: Rows) -> np.ndarray:
        """Return the chosen head's log-odds of bona fide, one for each face."""
        return self.head_scores(X)[self.head]

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Return N x 2 probabilities, of attack and of bona fide."""
        scores = self.decision_function(X)
        return expit(np.column_stack([-scores, scores]))

    def predict(self, X: Rows) -> np.ndarray:
        """Return 1 where a score reaches the head's threshold (0 if it has none)."""
        scores = self.decision_function(X)
        threshold = self.thresholds_.get(self.head, {}).get("frame", 0.0)
        return (scores >= threshold).astype(int)

    def transform(self, X: Rows) -> np.ndarray:
        """Return the embeddings, N x D."""
        return self._apply(lambda faces: self.network_.embed(faces), X, self.channels)

    def _apply(
        self, function: Callable[[Tensor], Tensor], X: Rows, channels: Sequence[str]
    ) -> np.ndarray:
        check_is_fitted(self)
        self.check()
        faces = self._faces(X, channels)
        if (size := faces[0].shape[1:]) != self.size_:
            raise PadError(
                f"The model was trained on faces of {self.size_} pixels, not {size}. "
                f"Crop them with FaceCropper(size={self.size_[0]})."
            )
        runtime = self.runtime()
        self.network_.to(runtime.device)
        return np.concatenate(list(map_batches(function, faces, runtime)))

    def _faces(self, X: Rows, channels: Sequence[str]) -> Selection:
        if not len(X):
            raise PadError("X holds no faces.")
        first, planes = np.asarray(X[0]), count_planes(channels)
        # A colour method takes the usual R, G, B, depth arrays too.
        accepted = (3, 4) if tuple(channels) == (COLOUR,) else (planes,)
        if (
            first.dtype != np.uint8
            or first.ndim != 3
            or len(first) not in accepted
            or min(first.shape[1:]) < MIN_SIZE
        ):
            raise PadError(
                f"{type(self).__name__} needs uint8 faces, N x {planes} x H x W "
                f"({', '.join(channels)}; at least {MIN_SIZE} pixels a side), but got "
                f"{first.dtype} of shape {(len(X), *first.shape)}."
            )
        return Selection(X, range(len(X)), planes)

    def _labels(self, y: Any, count: int) -> np.ndarray:
        labels = np.ones(count) if y is None and self.one_class else np.asarray(y)
        if labels.shape != (count,) or not np.isin(labels, (0, 1)).all():
            raise PadError(
                f"y must hold one label for each of the {count} faces: 1 for bona "
                "fide, 0 for an attack."
            )
        self.check_classes(labels)
        return labels.astype(int)

    def check_classes(self, labels: Sequence[Any] | np.ndarray) -> None:
        """Refuse training labels that lack a class that the method needs."""
        name = type(self).__name__
        if not any(labels):
            raise PadError(f"{name} has no bona fide face to train on. Add some.")
        if all(labels) and not self.one_class:
            raise PadError(
                f"{name} learns from two classes, but has no attack to train on. Add "
                "attacks, or use a one-class method such as hyp-oc."
            )

    def __getstate__(self) -> dict[str, Any]:
        if hasattr(self, "network_"):
            self.network_.to(torch.device("cpu"))  # The receiver may have no GPU.
        return super().__getstate__()

    def _more_tags(self) -> dict[str, Any]:
        return {
            "X_types": ["4darray"],
            "binary_only": True,
            "requires_y": not self.one_class,
        }
