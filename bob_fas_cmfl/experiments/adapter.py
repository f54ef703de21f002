"""Between Bob's samples and estimators on arrays: labels, failures and ``nan``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bob.pipelines import Sample
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.mixture import GaussianMixture

from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import can_save
from bob_fas_cmfl.estimators.shallow import ShallowEstimator
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX
from bob_fas_cmfl.experiments.attempts import attempt
from bob_fas_cmfl.experiments.faces import FaceArray
from bob_fas_cmfl.experiments.fingerprints import (
    digest,
    encoder_key,
    is_ours,
    model_key,
    scores_key,
)
from bob_fas_cmfl.experiments.model_cache import (
    CachedModel,
    remembered,
    training_keeps_dying,
)
from bob_fas_cmfl.training.batches import Rows, Selection


def is_one_class(estimator: object) -> bool:
    """Say whether attacks must be kept from it. scikit-learn's own ignore labels."""
    return (
        getattr(estimator, "one_class", False)
        or is_outlier_detector(estimator)
        or isinstance(estimator, GaussianMixture)
    )


class Classifier(BaseEstimator):
    """The steps after ``frames``, trained on and scoring samples of faces.

    Parameters
    ----------
    steps
        Any extractors, then the estimator that scores.
    cache, models
        The folders that keep frozen features, and trained networks with their scores.

    Attributes
    ----------
    model
        The first step's file in the cache, if it has one. Workers get only its path.
    precisions
        For each stage, every neural step's precision, once a cluster has settled them.
    history, training_runtime
        The first network's loss in each epoch, and what it was trained with.
    """

    def __init__(
        self,
        steps: Sequence[Any],
        cache: Path | None = None,
        models: Path | None = None,
    ) -> None:
        self.steps = list(steps)
        self.cache = cache
        self.models = models
        self.model: CachedModel | None = None
        self.features: Path | None = None
        self.precisions: dict[str, list[str]] = {}
        self.history: list[float] | None = None
        self.training_runtime: tuple[str, str] | None = None

    @property
    def channels(self) -> Sequence[str]:
        """The channels that training needs."""
        return getattr(self.steps[0], "channels", (COLOUR,))

    @property
    def scoring_channels(self) -> Sequence[str]:
        """The channels that a score needs: fewer, if the user chose a single head."""
        return self.network.head_channels if self.network else self.channels

    @property
    def network(self) -> NeuralEstimator | None:
        """The estimator, if it is one of ours with nothing before or after it."""
        alone = len(self.steps) == 1 and isinstance(self.steps[0], NeuralEstimator)
        return self.steps[0] if alone else None

    @property
    def one_class(self) -> bool:
        """Whether no step learns from attacks, so that they need not be cropped."""
        return is_one_class(self.steps[-1]) and all(
            is_one_class(step) or not isinstance(step, NeuralEstimator)
            for step in self.steps
        )

    def choose_precisions(self, stage: str) -> list[str]:
        """Return each neural step's precision for a stage, on this machine."""
        return [step.runtime(stage).precision for step in self._neural_steps()]

    def _neural_steps(self) -> list[NeuralEstimator]:
        return [step for step in self.steps if isinstance(step, NeuralEstimator)]

    @contextmanager
    def _settled(self, stage: str) -> Iterator[None]:
        """Use the run's precision, whatever this worker would choose."""
        pairs = list(
            zip(self._neural_steps(), self.precisions.get(stage, ()), strict=False)
        )
        own = [step.precision for step, _ in pairs]
        for step, precision in pairs:
            step.precision = precision
        try:
            yield
        finally:
            for (step, _), precision in zip(pairs, own, strict=True):
                step.precision = precision

    def fit(self, samples: Iterable[Sample]) -> Classifier:
        """Train each step on the samples that did not fail."""
        usable = [s for s in samples if not s.data.failure(self.channels)]
        labels = np.array([sample.is_bonafide for sample in usable], dtype=int)
        X: Rows = FaceArray([sample.data for sample in usable], self.channels)
        with self._settled("training"):
            for position, step in enumerate(self.steps):
                kept = np.flatnonzero(labels >= is_one_class(step))
                if not isinstance(step, NeuralEstimator):
                    step.fit(np.asarray(X)[kept], labels[kept])
                elif position == 0:
                    self._fit_network(step, [usable[i] for i in kept])
                else:
                    step.fit(Selection(X, kept), labels[kept])
                if position < len(self.steps) - 1:
                    X = step.transform(_input_for(step, X))
        return self

    def _fit_network(self, estimator: NeuralEstimator, samples: list[Sample]) -> None:
        X = FaceArray([sample.data for sample in samples], self.channels)
        labels = [int(sample.is_bonafide) for sample in samples]
        subjects = [str(sample.subject) for sample in samples]
        if (
            self.cache
            and isinstance(estimator, ShallowEstimator)
            and is_ours(estimator)
        ):
            self.features = self.cache / "features" / encoder_key(estimator)
        fit = partial(estimator.fit, X, labels, subjects, **self._feature_memory(X))
        # Only the subjects' order counts: across databases, their names get a prefix.
        people = np.unique(subjects, return_inverse=True)[1].tolist()
        lesson = digest(X.digests(), labels, people)
        key = model_key(estimator, lesson)
        if self.models and key and can_save(estimator):
            self.model = CachedModel.obtain(self.models, key, estimator, fit)
        else:
            with attempt(digest(estimator, lesson), training_keeps_dying()):
                fit()
        runtime = estimator.runtime("training")
        self.training_runtime = str(runtime.device), runtime.precision
        self.history = estimator.history_

    def fitted_steps(self) -> list[Any]:
        """Return the steps, loading the network if it was trained elsewhere."""
        if self.model and not hasattr(self.steps[0], "network_"):
            self.steps[0].adopt_from(self.model.load())
        return self.steps

    def _feature_memory(self, X: FaceArray) -> dict[str, Any]:
        """Return the argument by which methods on frozen features share them."""
        if self.features is None:
            return {}
        path = self.features / f"{digest(X.digests())}.safetensors"
        return {"memory": partial(_cached_features, path)}

    def decision_function(self, samples: Sequence[Sample]) -> list[Sample]:
        """Score every sample. A failed one gets ``nan`` and its ``failure``."""
        return self._score(samples, "decision_function")

    def predict_proba(self, samples: Sequence[Sample]) -> list[Sample]:
        """Likewise, with the probability of bona fide."""
        return self._score(samples, "predict_proba")

    def predict(self, samples: Sequence[Sample]) -> list[Sample]:
        """Likewise, with the predicted class."""
        return self._score(samples, "predict")

    def _score(self, samples: Sequence[Sample], method: str) -> list[Sample]:
        faces = [sample.data for sample in samples]
        heads = self.network.heads if self.network else ()
        names = ("score", *(HEAD_PREFIX + head for head in heads))
        columns = {name: np.full(len(faces), np.nan) for name in names}

        pending = list(range(len(faces)))
        for channels in (self.channels, self.scoring_channels):
            ready = [i for i in pending if not faces[i].failure(channels)]
            pending = [i for i in pending if faces[i].failure(channels)]
            if ready:
                X = FaceArray([faces[i] for i in ready], channels)
                with self._settled("scoring"):
                    found = self._remembered_columns(X, method)
                for name, scores in found.items():
                    columns[name][ready] = scores

        scores = columns.pop("score")
        return [
            Sample(
                float(scores[row]),
                parent=sample,
                failure=sample.data.failure(self.scoring_channels),
                crops=sample.data.file,
                **{name: float(column[row]) for name, column in columns.items()},
            )
            for row, sample in enumerate(samples)
        ]

    def _remembered_columns(self, X: FaceArray, method: str) -> dict[str, np.ndarray]:
        if not (self.model and (network := self.network)):
            return self._columns(X, method)
        key = scores_key(network, method, X.digests())
        return self.model.scores(key, partial(self._columns, X, method))

    def _columns(self, X: FaceArray, method: str) -> dict[str, np.ndarray]:
        self.fitted_steps()
        if (network := self.network) is None:
            return {"score": self._predict(X, method)}
        if X.channels == self.channels:
            heads = network.head_scores(X, **self._feature_memory(X))
        else:
            heads = {network.head: network.decision_function(X)}
        plain = method == "decision_function"
        return {
            "score": heads[network.head] if plain else self._predict(X, method),
            **{HEAD_PREFIX + head: scores for head, scores in heads.items()},
        }

    def _predict(self, X: Rows, method: str) -> np.ndarray:
        *extractors, last = self.steps
        for extractor in extractors:
            X = extractor.transform(_input_for(extractor, X))
        scores = np.asarray(getattr(last, method)(_input_for(last, X)), dtype=float)
        return scores[:, -1] if scores.ndim == 2 else scores  # Class 1 is bona fide.

    def __getstate__(self) -> dict[str, Any]:
        """Send workers a cached network's path, in place of its hundreds of MB."""
        first, *others = self.steps
        unfitted = type(first)(**first.get_params()) if self.model else first
        return {**vars(self), "steps": [unfitted, *others]}


def _cached_features(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    return remembered(path, lambda: {"features": compute()})["features"]


def _input_for(step: object, X: Rows) -> Rows:
    return X if isinstance(step, NeuralEstimator) else np.asarray(X)
