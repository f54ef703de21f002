"""The steps after ``frames``: trained on one worker, and scoring on many."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np
from bob.pipelines import Sample
from sklearn.base import clone, is_outlier_detector
from sklearn.mixture import GaussianMixture

from bob_fas_cmfl.cache.features import CachedFeatures
from bob_fas_cmfl.cache.keys import code_key, digest, encoder_key, file_state, model_key
from bob_fas_cmfl.cache.models import CachedModel
from bob_fas_cmfl.cache.store import Columns
from bob_fas_cmfl.captures.faces import Face, FaceArray
from bob_fas_cmfl.captures.quality import first_flaw
from bob_fas_cmfl.captures.shape import MIN_SHAPE, NO_SHAPE
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.inputs import Memory, without_memory
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX
from bob_fas_cmfl.parameters import copy_fit
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.executor import MAX_DEATHS, Work
from bob_fas_cmfl.training.batches import Rows, Selection
from bob_fas_cmfl.training.loop import Log, Losses
from bob_fas_cmfl.training.runtime import Runtime
from bob_fas_cmfl.util.progress import say

_FLAT_PENALTY = 100


def is_one_class(estimator: object) -> bool:
    """Say whether attacks must be kept from it. scikit-learn's own ignore labels."""
    return (
        getattr(estimator, "one_class", False)
        or is_outlier_detector(estimator)
        or isinstance(estimator, GaussianMixture)
    )


class Classifier:
    """Any extractors and the estimator that scores, on samples of faces.

    Attributes
    ----------
    runtimes
        For ``"training"`` and ``"scoring"``, each neural step's device and precision.
        They are chosen once, since "auto" must mean the same on all of a run's workers.
    model
        The first step's entry in the cache, if it has one.
    losses
        The first step's losses in each epoch by name, if it is a network.
    """

    def __init__(self, steps: Sequence[Any]) -> None:
        self.steps = list(steps)
        self.runtimes: dict[str, dict[int, Runtime]] = {}
        self.model: CachedModel | None = None
        self.losses: Losses = {}
        self._features: CachedFeatures | None = None
        self._log: Log | None = None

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
    def neural_steps(self) -> dict[int, NeuralEstimator]:
        """Our own estimators among the steps, by position."""
        return {
            i: s for i, s in enumerate(self.steps) if isinstance(s, NeuralEstimator)
        }

    @property
    def methods(self) -> dict[str, str]:
        """The last step's method for each way of scoring that it offers."""
        if isinstance(self.steps[-1], GaussianMixture):  # Its classes are components.
            return {"decision_function": "score_samples"}
        names = ("decision_function", "predict_proba", "predict")
        return {name: name for name in names if hasattr(self.steps[-1], name)}

    def learns_from(self, samples: Sequence[Sample]) -> list[Sample]:
        """Return the samples that training reads: no attack, if no step needs one."""
        learners = [*self.neural_steps.values(), self.steps[-1]]
        one_class = all(map(is_one_class, learners))
        return [sample for sample in samples if sample.is_bonafide or not one_class]

    def fit(self, frames: Sequence[Sample], context: Context) -> Classifier:
        """Return it trained on these frames. A cluster's worker trains a copy."""
        is_frozen = self.network and self.network.frozen_
        kind = "worker" if is_frozen else "trainer"
        wants_gpu = not is_frozen and any(
            step.device != "cpu" for step in self.neural_steps.values()
        )
        on_trainer = partial(context.executor.call, kind, wants_gpu=wants_gpu)
        choose = Work(self._choose_runtimes)
        self.runtimes["scoring"] = context.executor.call("worker", choose, "scoring")
        self.runtimes["training"] = on_trainer(choose, "training")
        self._log = context.training_log
        is_trained = 0 in self.neural_steps and not self.steps[0].frozen_
        if context.cache and context.model_cache and is_trained:
            first, runtime = self.steps[0], self.runtimes["training"][0]
            own = [f for f in frames if f.is_bonafide or not first.one_class]
            faces, labels, subjects = self._arrays(own)
            # Only the subjects' order counts: across databases, names get a prefix.
            people = np.unique(subjects, return_inverse=True)[1].tolist()
            if key := model_key(
                first, runtime, [faces.digests(), labels.tolist(), people]
            ):
                self.model = CachedModel(context.model_cache, key)
                encoder = encoder_key(first, runtime)
                self._features = CachedFeatures(context.cache, encoder, self.channels)
        work = Work(self._train, _refuse_deadly_training, self._saved_progress)
        return on_trainer(work, frames)

    def _choose_runtimes(self, stage: str) -> dict[int, Runtime]:
        return {i: step.runtime(stage) for i, step in self.neural_steps.items()}

    def _saved_progress(self) -> str:
        return digest(self.model and file_state(self.model.checkpoint))

    def _arrays(self, frames: Sequence[Sample]) -> tuple[Any, np.ndarray, np.ndarray]:
        return (
            FaceArray([frame.data for frame in frames], self.channels),
            np.array([frame.is_bonafide for frame in frames], dtype=int),
            np.array([str(frame.subject) for frame in frames]),
        )

    def _for_stage(self, stage: str) -> list[Any]:
        """Return the steps, with a copy of each neural one in the run's precision."""
        steps = list(self.steps)
        for position, runtime in self.runtimes[stage].items():
            if steps[position].runtime(stage).precision != runtime.precision:
                _say_mixed_hardware(runtime.precision)
            steps[position] = copy(steps[position]).set_params(
                precision=runtime.precision
            )
        return steps

    def _train(self, frames: Sequence[Sample]) -> Classifier:
        X, labels, subjects = self._arrays(frames)
        for position, step in enumerate(self._for_stage("training")):
            kept = np.flatnonzero(labels >= is_one_class(step))
            if not isinstance(step, NeuralEstimator):
                step.fit(np.asarray(X)[kept], labels[kept])
            else:
                fit = partial(
                    step.fit,
                    Selection(X, kept),
                    labels[kept],
                    subjects[kept],
                    log=self._log,
                )
                if self.model and position == 0:
                    memory = self._memory([X.faces[i] for i in kept])
                    self.model.obtain(step, partial(fit, memory=memory))
                else:
                    fit()
                copy_fit(step, self.steps[position])
            if position < len(self.steps) - 1:
                X = step.transform(_input_for(step, X))
        self.losses = getattr(self.steps[0], "losses_", {})
        return self

    def load(self) -> None:
        """Load the network from the cache, if it was trained in another process."""
        if self.model and not hasattr(self.steps[0], "network_"):
            self.model.load_into(self.steps[0])

    def detached(self) -> Classifier:
        """Return a copy that holds its own network, and needs no cache."""
        self.load()
        own = Classifier(self.steps)
        own.runtimes, own.losses = self.runtimes, self.losses
        return own

    def _memory(self, faces: Sequence[Face]) -> Memory:
        """Return the means by which methods share these faces' frozen features."""
        return partial(self._features.of, faces) if self._features else without_memory

    def score(self, frames: Sequence[Sample], method: str) -> list[Sample]:
        """Score every frame. A failed one gets ``nan`` and its ``failure``."""
        faces = [frame.data for frame in frames]
        columns = self._remembered(partial(self._columns, faces, method), faces, method)
        heads = [HEAD_PREFIX + head for head in getattr(self.network, "heads", ())]
        channels = [self._channels_of(face) for face in faces]
        if self.network and self.network.checks_shape:
            columns = {**columns, "score": self._with_shape(columns["score"], faces)}
        return [
            Sample(
                float(columns["score"][row]),
                parent=frame,
                failure=frame.data.failure(channels[row]) or "",
                crops=frame.data.store,
                **{name: float(columns[name][row]) for name in heads},
                flaw=first_flaw(frame.data.quality.flaws, channels[row]),
            )
            for row, frame in enumerate(frames)
        ]

    def _channels_of(self, face: Face) -> Sequence[str]:
        is_checked = (
            self.network and self.network.checks_shape and face.has_sensor(DEPTH)
        )
        return (*self.scoring_channels, DEPTH) if is_checked else self.scoring_channels

    def _with_shape(self, scores: np.ndarray, faces: Sequence[Face]) -> np.ndarray:
        """Put a frame whose depth has no face's shape below every threshold."""
        failed = [bool(face.failure(self._channels_of(face))) for face in faces]
        is_flat = [
            face.has_sensor(DEPTH) and (face.quality.shape or NO_SHAPE) < MIN_SHAPE
            for face in faces
        ]
        return np.select([failed, is_flat], [np.nan, scores - _FLAT_PENALTY], scores)

    def simulated_scores(self, faces: Sequence[Face]) -> np.ndarray:
        """Return the network's scores of attacks that it simulates from these faces."""

        def compute() -> Columns:
            self.load()
            (network,) = self._for_stage("scoring")
            attacks = faces and network.simulated_attacks(
                FaceArray(faces, self.scoring_channels)
            )
            return {
                "score": network.decision_function(attacks) if attacks else np.empty(0)
            }

        return self._remembered(compute, faces, "simulated")["score"]

    def _remembered(
        self, compute: Callable[[], Columns], faces: Sequence[Face], method: str
    ) -> Columns:
        if not (self.model and self.network):
            return compute()
        how = (code_key(Classifier), self.runtimes["scoring"], self.network.head)
        pixels = FaceArray(faces, self.channels).digests()
        key = digest(self.model.checksum, how, method, pixels)
        return self.model.cache.scores(self.model.key, key, compute)

    def _columns(self, faces: Sequence[Face], method: str) -> Columns:
        self.load()
        *extractors, last = self._for_stage("scoring")
        columns = {"score": np.full(len(faces), np.nan)}
        if self.network:
            heads = last.head_scores(faces, self._memory(faces))
            columns |= {HEAD_PREFIX + head: scores for head, scores in heads.items()}
            if method == "decision_function":
                return {**columns, "score": heads[last.deciding_head]}
        channels = self.scoring_channels
        if usable := [i for i, face in enumerate(faces) if not face.failure(channels)]:
            X: Rows = FaceArray([faces[i] for i in usable], channels)
            for extractor in extractors:
                X = extractor.transform(_input_for(extractor, X))
            scores = np.asarray(
                getattr(last, self.methods[method])(_input_for(last, X))
            )
            # Of two probabilities, the second is that of bona fide.
            columns["score"][usable] = scores[:, -1] if scores.ndim == 2 else scores
        return columns

    def __getstate__(self) -> dict[str, Any]:
        """Send workers a cached network's key, in place of its hundreds of MB."""
        first, *others = self.steps
        return {**vars(self), "steps": [clone(first) if self.model else first, *others]}


@cache
def _say_mixed_hardware(precision: str) -> None:
    if precision == "bfloat16":
        say(
            f"{platform.node()} has no bfloat16 units, so it is slow in this run's "
            "precision. On mixed hardware, set classifier__precision=float32."
        )


def _refuse_deadly_training(_: object) -> None:
    raise PadError(
        f"Training lost its worker {MAX_DEATHS} times without saving an epoch. Give "
        "its job more memory or time, with the cluster settings training_memory and "
        "training_walltime."
    )


def _input_for(step: object, X: Rows) -> Rows:
    return X if isinstance(step, NeuralEstimator) else np.asarray(X)
