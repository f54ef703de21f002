"""The pipeline of every method: Bob's interface, without Bob's stale checkpoints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isnan
from pathlib import Path
from time import perf_counter
from typing import Any

import click
from bob.pipelines import CheckpointWrapper, DaskWrapper, Sample, ToDaskBag, wrap
from distributed import default_client
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from bob_fas_cmfl.errors import PadError, first_few, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX
from bob_fas_cmfl.experiments.adapter import Classifier
from bob_fas_cmfl.experiments.adjustable import AdjustablePipeline
from bob_fas_cmfl.experiments.frames import Frames
from bob_fas_cmfl.experiments.run_folder import RunFolder
from bob_fas_cmfl.experiments.scheduling import Scheduler
from bob_fas_cmfl.experiments.workplace import Workplace
from bob_fas_cmfl.preprocessing.annotator import FaceAnnotator
from bob_fas_cmfl.preprocessing.cropper import FaceCropper
from bob_fas_cmfl.preprocessing.normalizer import MADNormalizer


class PadPipeline(AdjustablePipeline):
    """Transformers of captures, then :class:`Frames`, then estimators on arrays.

    It takes Bob's samples, under ``vanilla-pad``, ``run-pipeline`` or from Python.
    The steps stay plain, so ``pipeline.set_params(classifier__epochs=5)`` works.

    Parameters
    ----------
    steps, memory, verbose
        As in scikit-learn. ``memory`` is not used.
    profiles
        Which of a database's ``settings`` apply, after those under ``"*"``. A setting
        changes only a parameter that is at its default and was not set by hand.
    defaults
        The method's own values for the steps before it, such as its crop size. They
        count as defaults. :meth:`around` sets them.
    """

    @classmethod
    def around(
        cls, classifier: Any, profiles: Sequence[str] = (), **defaults: Any
    ) -> PadPipeline:
        """Return the usual steps, ending in ``classifier``."""
        steps = [
            ("annotator", FaceAnnotator()),
            ("normalizer", MADNormalizer()),
            ("cropper", FaceCropper()),
            ("frames", Frames()),
            ("classifier", classifier),
        ]
        Pipeline(steps).set_params(**defaults)
        return cls(steps, profiles=profiles, defaults=defaults)

    def apply_checkpoint(self) -> None:
        """Take on what goes with the classifier's weights, if they are a checkpoint."""
        self.adjust_to_checkpoint(self._halves()[1][0])

    def needs_training(self) -> bool:
        """Say whether ``fit`` reads any sample."""
        network = self.classifier().network
        return network is None or network.needs_training()

    def check_parameters(self, method: str | None = None) -> None:
        """Refuse bad parameters, and a scoring method that the classifier lacks."""
        preprocessing, estimators = self._halves()
        for step in (*preprocessing, *estimators):
            if hasattr(step, "check"):
                step.check()
        if isinstance(estimators[0], NeuralEstimator):
            for cropper in (s for s in preprocessing if isinstance(s, FaceCropper)):
                estimators[0].check_side(cropper.size)
        methods = ("decision_function", "predict_proba", "predict")
        offered = [name for name in methods if hasattr(estimators[-1], name)]
        if method and method not in offered:
            raise unknown_name("decision function", method, offered)

    def check_training(self, samples: Sequence[Sample]) -> None:
        """Refuse a lacking class, device or weights file before any face is read."""
        for step in self._halves()[1]:
            if isinstance(step, NeuralEstimator):
                if step.needs_training():
                    step.check_classes([sample.is_bonafide for sample in samples])
                step.runtime()
                step.weights_file()

    def classifier(
        self, cache: Path | None = None, models: Path | None = None
    ) -> Classifier:
        """Return the steps after ``frames``, as one estimator on samples."""
        return Classifier(self._halves()[1], cache, models)

    def preprocessing(self) -> dict[str, Any]:
        """Return the steps up to and including ``frames``, by name."""
        return dict(self.steps[: len(self._halves()[0])])

    def fit(
        self, X: Sequence[Sample], y: None = None, workplace: Workplace | None = None
    ) -> PadPipeline:
        """Crop and train. Labels come from the samples."""
        place = workplace or self._take_over_from_bob()
        self.apply_checkpoint()
        self.apply_settings(getattr(X, "settings", {}))
        X = X if self.needs_training() else []
        self.check_parameters()
        self.check_training(X)
        if not workplace and (output := _run_pipeline_output()):
            RunFolder(output).set_aside_results()
        self.train(X, place)
        fitted = self.classifier_.fitted_steps()
        for own, trained in zip(self._halves()[1], fitted, strict=True):
            vars(own).update(vars(trained))  # A cluster's worker trains a copy.
        return self

    def train(self, samples: Sequence[Sample], workplace: Workplace) -> None:
        """Do the work of ``fit`` without its checks, into ``classifier_``."""
        self.workplace_, scheduler = workplace, workplace.scheduler
        self.timings_: dict[str, float] = {}
        self.thumbnails_: dict[str, list[tuple[str, bytes]]] = {}
        classifier = self.classifier(workplace.cache, workplace.models)
        self.training_frames_ = self.crop(self.lesson(samples), "train")
        _check_survivors(self.training_frames_, classifier)
        with self._timing("train"):
            # A cluster's machines can differ, and "auto" must mean the same on all.
            for stage, kind in (("scoring", "worker"), ("training", "trainer")):
                if scheduler.is_cluster:
                    choice = scheduler.call(kind, classifier.choose_precisions, stage)
                    classifier.precisions[stage] = choice
            self.classifier_ = scheduler.call(
                "trainer", classifier.fit, self.training_frames_
            )

    def lesson(self, samples: Sequence[Sample]) -> list[Sample]:
        """Return the training samples that are read: no attack, if it is one-class."""
        one_class = self.classifier().one_class
        return [sample for sample in samples if sample.is_bonafide or not one_class]

    def crop(self, samples: Sequence[Sample], group: str) -> list[Sample]:
        """Return one sample for each chosen frame of each capture."""
        cropping = self.cropping(self.workplace_.cache)
        with self._timing(f"crop {group}"):
            frames = self.workplace_.crop(cropping, samples, f"Crop {group}")
        self.thumbnails_[group] = [(f.video_key, f.data.thumbnail) for f in frames]
        return frames

    def cropping(self, cache: Path | None) -> Pipeline:
        """Return the steps up to and including ``frames``, as one step on samples."""
        *steps, frames = self._halves()[0]
        return make_pipeline(
            *(wrap(["sample"], step, delayed_output=False) for step in steps),
            clone(frames).set_params(cache=cache),
        )

    def score_group(
        self, samples: Sequence[Sample], group: str, method: str
    ) -> list[Sample]:
        """Return one scored sample for each chosen frame; failed ones score ``nan``."""
        if not samples:
            raise PadError("A group to score is empty. Leave it out with -g.")
        frames = self.crop(samples, group)
        with self._timing(f"score {group}"):
            function = getattr(self.classifier_, method)
            return self.workplace_.score(function, frames, f"Score {group}")

    def decision_function(self, X: Sequence[Sample]) -> list[Sample]:
        """Return scored frames, ready for Bob's own score writer."""
        return _for_bob(self.score_group(X, "samples", "decision_function"))

    def predict_proba(self, X: Sequence[Sample]) -> list[Sample]:
        """Likewise, with the probability of bona fide."""
        return _for_bob(self.score_group(X, "samples", "predict_proba"))

    def predict(self, X: Sequence[Sample]) -> list[Sample]:
        """Likewise, with the predicted class."""
        return _for_bob(self.score_group(X, "samples", "predict"))

    @contextmanager
    def _timing(self, task: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.timings_[task] = perf_counter() - start

    def _halves(self) -> tuple[list[Any], list[Any]]:
        steps = list(_flattened(self))
        ends = [i + 1 for i, step in enumerate(steps) if isinstance(step, Frames)]
        if len(ends) != 1 or ends[0] == len(steps):
            raise PadError("A PadPipeline needs one Frames step before its classifier.")
        return steps[: ends[0]], steps[ends[0] :]

    def _take_over_from_bob(self) -> Workplace:
        """Take off the wrappers that ``run-pipeline`` put on, and do their jobs.

        Its checkpoints ignore parameters and protocol, so they give old scores.
        """
        scheduler, cache, steps = Scheduler(), None, []
        for name, step in self.steps:
            if isinstance(step, ToDaskBag):
                scheduler = Scheduler(_current_client(), step.partition_size)
                continue
            while isinstance(step, DaskWrapper | CheckpointWrapper):
                if isinstance(step, CheckpointWrapper) and step.model_path:
                    cache = RunFolder(Path(step.model_path).parent).choose_cache()
                step = step.estimator
            steps.append((name, step))
        self.steps = steps
        return Workplace(scheduler, cache)


def _flattened(pipeline: Pipeline) -> Iterator[Any]:
    for _, step in pipeline.steps:
        if isinstance(step, Pipeline):
            yield from _flattened(step)
        elif step is not None and step != "passthrough":
            yield step


def _current_client() -> Any:
    try:
        return default_client()
    except ValueError:
        return "single-threaded"


def _run_pipeline_output() -> str | None:
    context = click.get_current_context(silent=True)
    inside = context is not None and context.command.name == "run-pipeline"
    return context.params["output"] if context and inside else None


def _check_survivors(frames: Sequence[Sample], classifier: Classifier) -> None:
    """Explain a class whose training frames all failed."""
    for is_bonafide, name in ((True, "bona fide"), (False, "attack")):
        failures = {
            frame.key: frame.data.failure(classifier.channels)
            for frame in frames
            if frame.is_bonafide == is_bonafide
        }
        if failures and all(failures.values()):
            reasons = [f"{key}: {reason}" for key, reason in failures.items()]
            raise PadError(
                f"Every {name} frame of the training group failed:\n"
                f"{first_few(reasons)}\nMend these causes, or add other captures."
            )


def _for_bob(scored: list[Sample]) -> list[Sample]:
    """Write ``nan`` as text: Bob saves a float NaN as a cell that it cannot read."""
    for sample in scored:
        del sample.crops  # Bob would make it a column.
        for name, value in vars(sample).items():
            if (name == "data" or name.startswith(HEAD_PREFIX)) and isnan(value):
                setattr(sample, name, "nan")
    return scored
