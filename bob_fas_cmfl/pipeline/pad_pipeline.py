"""The pipeline of every method: Bob's interface, on our own executor and cache."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from bob.pipelines import Sample
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bob_fas_cmfl.captures.capture import spread
from bob_fas_cmfl.channels import SCENE
from bob_fas_cmfl.errors import PadError, first_few, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.model_file import frozen
from bob_fas_cmfl.parameters import copy_fit, set_defaults
from bob_fas_cmfl.pipeline import bob_bridge
from bob_fas_cmfl.pipeline.classifier import Classifier
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.executor import Task, Work
from bob_fas_cmfl.pipeline.frames import Frames, crop_samples
from bob_fas_cmfl.pipeline.settings import resolve
from bob_fas_cmfl.preprocessing.cropper import FaceCropper
from bob_fas_cmfl.preprocessing.steps import steps_of, usual_steps
from bob_fas_cmfl.util.progress import progress_bar, say

# Scoring always takes this many frames, so that any client finds another's scores.
_FRAMES_IN_TASK = 64
_MAX_SIMULATED_FRAMES = 250


class PadPipeline(Pipeline):
    """Transformers of captures, then :class:`Frames`, then estimators on arrays.

    It takes Bob's samples, under ``vanilla-pad``, ``run-pipeline`` or from Python.
    The steps stay plain, so ``pipeline.set_params(classifier__epochs=5)`` works.

    Parameters
    ----------
    steps, memory, verbose
        As in scikit-learn. ``memory`` is not used.
    profiles
        Which of a database's ``settings`` apply, after those under ``"*"``. A setting
        never replaces a value that you gave, even one that equals the default.
    defaults
        The method's own values for the steps before it, such as its crop size. They
        count as defaults. :meth:`around` sets them.

    Attributes
    ----------
    resolved_
        The clone that was trained, with the database's settings. This pipeline's own
        parameters never change.

    Examples
    --------
    >>> from bob_fas_cmfl import CMFL, PadPipeline
    >>> list(PadPipeline.around(CMFL()).named_steps)
    ['annotator', 'normalizer', 'cropper', 'frames', 'classifier']
    """

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        profiles: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.profiles = profiles
        self.defaults = defaults

    @classmethod
    def around(
        cls, classifier: Any, profiles: Sequence[str] = (), **defaults: Any
    ) -> PadPipeline:
        """Return the usual steps, ending in ``classifier``.

        One of our estimators that is already fitted gets the steps that it was trained
        with, and is measured as it is.
        """
        preprocessing, frames = usual_steps(), Frames()
        if isinstance(classifier, NeuralEstimator) and hasattr(classifier, "network_"):
            classifier = frozen(classifier)
            preprocessing, count = steps_of(classifier, "The model")
            frames = Frames(count)
        steps = {**preprocessing, "frames": frames, "classifier": classifier}
        pipeline = cls(list(steps.items()), profiles=profiles, defaults=defaults)
        for name, value in defaults.items():
            step, _, parameter = name.rpartition("__")
            set_defaults(pipeline.get_params()[step], **{parameter: value})
        return pipeline

    def preprocessing(self) -> dict[str, Any]:
        """Return the steps up to and including ``frames``, by name."""
        steps = list(_flattened(self))
        ends = [i + 1 for i, (_, step) in enumerate(steps) if isinstance(step, Frames)]
        if len(ends) != 1 or ends[0] == len(steps):
            raise PadError("A PadPipeline needs one Frames step before its classifier.")
        return dict(steps[: ends[0]])

    def classifier(self) -> Classifier:
        """Return the steps after ``frames``, as one estimator on samples."""
        steps = [step for _, step in _flattened(self)]
        return Classifier(steps[len(self.preprocessing()) :])

    @property
    def stored_model(self) -> NeuralEstimator | None:
        """The classifier, if it is a trained model that is only measured."""
        network = self.classifier().network
        return network if network and network.frozen_ else None

    def needs_training(self) -> bool:
        """Say whether ``fit`` reads any sample."""
        network = self.classifier().network
        return network is None or network.needs_training()

    def resolved_for(self, samples: Sequence[Sample]) -> PadPipeline:
        """Return a clone with these training samples' settings, and print them."""
        plain = copy(self)
        plain.steps = bob_bridge.without_wrappers(self.steps)
        resolved, changes = resolve(plain, samples)
        for origin, values in changes.items():
            listed = " ".join(f"{name}={value!r}" for name, value in values.items())
            say(f"Settings from {origin}: {listed}")
        asked, used = (own.classifier().channels for own in (plain, resolved))
        if SCENE in asked and SCENE not in used:
            say("These faces come already cropped, so the method sees no scene.")
        return resolved

    def check(self, samples: Sequence[Sample], method: str | None = None) -> None:
        """Refuse whatever would stop training or scoring, before any face is read."""
        preprocessing, classifier = self.preprocessing().values(), self.classifier()
        for step in (*preprocessing, *classifier.steps):
            if hasattr(step, "check"):
                step.check()
        if method and method not in classifier.methods:
            raise unknown_name("decision function", method, classifier.methods)
        for step in preprocessing:
            if isinstance(step, FaceCropper) and 0 in classifier.neural_steps:
                classifier.steps[0].check_side(step.size)
        for step in classifier.neural_steps.values():
            if step.needs_training():
                step.check_classes([sample.is_bonafide for sample in samples])
            step.weights_file()

    def fit(
        self, X: Sequence[Sample], y: None = None, context: Context | None = None
    ) -> PadPipeline:
        """Crop and train. Labels and settings come from the samples."""
        self.resolved_ = resolved = self.resolved_for(X)
        samples = X if resolved.needs_training() else []
        resolved.check(samples)
        self._context = own = context or bob_bridge.context_of_wrappers(self.steps)
        classifier = resolved.classifier()
        if not own.executor.is_cluster:  # A login node needs no GPU.
            for step in classifier.neural_steps.values():
                step.runtime()
        frames = self.crop(classifier.learns_from(samples), "train")
        usable = _usable(frames, classifier.channels, own.failed_in_training)
        with own.timing("train"):
            self.classifier_ = classifier.fit(usable, own)
        if context is None:  # A run loads a network only if it writes the model file.
            self.classifier_.load()
            for pipeline in (self, resolved):
                steps = zip(
                    self.classifier_.steps, pipeline.classifier().steps, strict=True
                )
                for trained, step in steps:
                    copy_fit(trained, step)
        return self

    def crop(self, samples: Sequence[Sample], group: str) -> list[Sample]:
        """Return one sample for each chosen frame of each capture."""
        context, steps = self._context, list(self.resolved_.preprocessing().values())
        with context.timing(f"crop {group}"):
            frames = crop_samples(steps, samples, context, f"Crop {group}")
        context.thumbnails[group] = [(f.video_key, f.data.thumbnail) for f in frames]
        return frames

    def score_group(
        self, samples: Sequence[Sample], group: str, method: str
    ) -> list[Sample]:
        """Return one scored sample for each chosen frame; failed ones score ``nan``."""
        check_is_fitted(self)
        if not samples:
            raise PadError(
                "There are no samples to score. Choose a group that has captures."
            )
        frames, executor = self.crop(samples, group), self._context.executor
        runtimes = self.classifier_.runtimes["scoring"].values()
        if not executor.is_cluster and any(r.device.type == "cuda" for r in runtimes):
            executor = replace(executor, client=None)  # One process uses the GPU.
        size = executor.partition_size or _FRAMES_IN_TASK
        tasks = [Task([frames[i : i + size]]) for i in range(0, len(frames), size)]
        work = Work(partial(self.classifier_.score, method=method))
        with (
            self._context.timing(f"score {group}"),
            progress_bar(f"Score {group}", len(frames), "frame") as bar,
        ):
            parts = executor.map(work, tasks, lambda done: bar.update(len(done[0])))
        return [frame for part in parts for frame in part]

    def simulated_scores(self, samples: Sequence[Sample]) -> np.ndarray:
        """Return the scores of attacks simulated from these samples, if it can."""
        network, context = self.classifier_.network, self._context
        if network is None or SCENE not in network.channels:
            return np.empty(0)
        steps = list(self.resolved_.preprocessing().values())
        chosen = [samples[i] for i in spread(len(samples), _MAX_SIMULATED_FRAMES)]
        frames = crop_samples(steps, chosen, context, "Crop for simulation")
        faces = [f.data for f in frames if not f.data.failure(network.channels)]
        faces = [faces[i] for i in spread(len(faces), _MAX_SIMULATED_FRAMES)]
        work = Work(self.classifier_.simulated_scores)
        return context.executor.call("worker", work, faces)

    def decision_function(self, X: Sequence[Sample]) -> list[Sample]:
        """Return a sample with its score for each frame, ready for Bob's writer."""
        return self._for_bob(X, "decision_function")

    def predict_proba(self, X: Sequence[Sample]) -> list[Sample]:
        """Return a sample with its probability of bona fide for each frame."""
        return self._for_bob(X, "predict_proba")

    def predict(self, X: Sequence[Sample]) -> list[Sample]:
        """Return a sample with its predicted class for each frame."""
        return self._for_bob(X, "predict")

    def _for_bob(self, X: Sequence[Sample], method: str) -> list[Sample]:
        return bob_bridge.for_bobs_writer(self.score_group(X, "samples", method))

    def __getitem__(self, item: Any) -> Any:
        """Return a step. A slice is a plain pipeline, which can transform captures."""
        is_slice = isinstance(item, slice)
        return Pipeline(self.steps[item]) if is_slice else super().__getitem__(item)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the workers, the cache and the notes on the training faces."""
        state = dict(super().__getstate__())
        if state.pop("_context", None) and "classifier_" in state:
            state.update(_context=Context(), classifier_=self.classifier_.detached())
        return state


def _flattened(pipeline: Pipeline, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, step in bob_bridge.without_wrappers(pipeline.steps):
        if isinstance(step, Pipeline):
            yield from _flattened(step, f"{prefix}{name}__")
        elif step is not None and step != "passthrough":
            yield prefix + name, step


def _usable(
    frames: Sequence[Sample], channels: Sequence[str], failed: list[Sample]
) -> list[Sample]:
    """Return the frames that have these channels, and add the others to ``failed``."""
    usable = []
    for frame in frames:
        if failure := frame.data.failure(channels):
            failed.append(Sample(None, parent=frame, failure=failure))
        else:
            usable.append(frame)
    for is_bonafide, name in ((True, "bona fide"), (False, "attack")):
        reasons = [
            f"{f.key}: {f.failure}" for f in failed if f.is_bonafide == is_bonafide
        ]
        if reasons and not any(frame.is_bonafide == is_bonafide for frame in usable):
            raise PadError(
                f"Every {name} frame of the training group "
                f"failed:\n{first_few(reasons)}\nFix these causes, or add other "
                "captures."
            )
    return usable
