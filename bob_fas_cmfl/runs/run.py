"""One experiment, from a database and a pipeline to a run folder."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from bob.pipelines import Sample
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES
from bob_fas_cmfl.checks import inspection
from bob_fas_cmfl.databases.base import own_capture
from bob_fas_cmfl.databases.leaks import near_equal
from bob_fas_cmfl.databases.manifest import Manifest
from bob_fas_cmfl.databases.task import Task
from bob_fas_cmfl.errors import PadError, first_few
from bob_fas_cmfl.estimators.model_file import can_save, write_model
from bob_fas_cmfl.estimators.torch_module import TorchEstimator
from bob_fas_cmfl.evaluation.rates import criterion_from_simulation, settle_criterion
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX
from bob_fas_cmfl.pipeline.bob_bridge import run_bob_pipeline
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.pad_pipeline import PadPipeline
from bob_fas_cmfl.pipeline.settings import is_fixed, set_parameters
from bob_fas_cmfl.registry import describe
from bob_fas_cmfl.results.crop_index import write_crop_index
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.results.scores import failure_table, pool_if_needed, score_table
from bob_fas_cmfl.results.summary import Summary
from bob_fas_cmfl.results.training_log import TrainingLog
from bob_fas_cmfl.util.files import write_for_spreadsheets
from bob_fas_cmfl.util.ownership import is_among
from bob_fas_cmfl.util.progress import say

_PACKAGES = ("bob_fas_cmfl", "bob.pad.base", "torch", "numpy", "scikit-learn", "dask")
_TRAINING_RECORD = ("device", "precision", "training_precision", "training_loss")


@dataclass
class Experiment:
    """A run of ``vanilla-pad``. Making one checks all that can be checked early.

    Attributes
    ----------
    task, pipeline
        The samples, and what learns from and scores them.
    groups
        The groups to score.
    overrides
        Pipeline parameters, which win over the database's settings.
    seed
        Every ``random_state`` in the pipeline, unless ``None``.
    criterion
        How dev sets the threshold.
    method
        The pipeline's scoring method.
    tensorboard
        Whether training's losses are logged for TensorBoard too.
    ours
        The pipeline with all its settings, if it is a :class:`PadPipeline`.
    """

    task: Task
    pipeline: Any
    groups: Sequence[str] = ("dev", "eval")
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    criterion: str | None = None
    method: str = "decision_function"
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.pipeline, Pipeline):
            raise PadError(
                f"The pipeline is a {type(self.pipeline).__name__}. Give "
                "PadPipeline.around(estimator), or a pipeline of Bob's kind."
            )
        is_ours = isinstance(self.pipeline, PadPipeline)
        pipeline = clone(self.pipeline) if is_ours else self.pipeline
        seeded = [n for n in pipeline.get_params() if n.endswith("__random_state")]
        seeded = [name for name in seeded if not is_fixed(pipeline, name)]
        seeds = {} if self.seed is None else dict.fromkeys(seeded, self.seed)
        set_parameters(pipeline, {**seeds, **self.overrides})
        self.ours: PadPipeline | None = pipeline.resolved_for([]) if is_ours else None
        self.thresholds = self._keep_stored_model()
        trains = self.ours is None or self.ours.needs_training()
        names = dict.fromkeys([*(["train"] if trains else []), *self.groups])
        self.samples = {group: self.task.samples(group) for group in names}
        self.training = self.samples.get("train", [])
        self.scored = {group: self.samples[group] for group in self.groups}
        self._check_samples()
        if self.ours:
            self.pipeline = self.ours = self.ours.resolved_for(self.training)
            self._check_pipeline(self.ours)
        say(inspection.describe_classes(self.samples))

    def _keep_stored_model(self) -> dict[str, Any]:
        """Return a trained model's thresholds by column, unless dev's are wanted."""
        if (model := self.ours and self.ours.stored_model) is None:
            return {}
        say("The model is already trained, and is measured as it is.")
        if self.criterion or model.deciding_head not in model.thresholds_:
            return {}
        if self.method != "decision_function":
            raise PadError(f"To score with {self.method}, give --criterion too.")
        target = self.task.target
        self.task = Task(
            target.for_measuring() if isinstance(target, Manifest) else target
        )
        filled = [group for group in self.groups if self.task.unchecked_samples(group)]
        self.groups = filled or self.groups
        heads = {HEAD_PREFIX + head: own for head, own in model.thresholds_.items()}
        return {"score": model.thresholds_[model.deciding_head], **heads}

    def _check_samples(self) -> None:
        if shared := self.task.shared_files(self.samples):
            raise PadError(
                f"The databases share captures:\n{first_few(shared)}\nRemove them "
                "from one of the databases, since a model must not be scored on what "
                "it was trained on."
            )
        if subjects := self.task.shared_subjects(self.samples):
            say(inspection.remark_on_subjects(subjects))
        dev = self.samples.get("dev")
        has_attacks = dev is None or not all(sample.is_bonafide for sample in dev)
        settle_criterion(self.criterion, has_attacks)

    def _check_pipeline(self, pipeline: PadPipeline) -> None:
        pipeline.check(self.training, self.method)
        classifier = pipeline.classifier()
        if self.training:
            self.task.check_channels("train", classifier.channels)
        for group in self.groups:
            self.task.check_channels(group, classifier.scoring_channels)
        if set(counts := self._frame_counts()) - {DEFAULT_FRAMES}:
            say(f"Frames from each video: {' or '.join(map(str, counts))}")

    def _frame_counts(self) -> list[int]:
        """Return how many frames are taken from a video. Databases can differ."""
        if self.ours and (count := [*self.ours.preprocessing().values()][-1].count):
            return [count]
        captures = (own_capture(s) for group in self.samples.values() for s in group)
        return sorted({getattr(c, "frame_count", 0) or 0 for c in captures} - {0})

    def run(
        self,
        folder: RunFolder,
        context: Context,
        keep_model: bool = True,
        **notes: Any,
    ) -> Summary:
        """Train, score, and fill the run folder. ``run.json`` keeps the ``notes``."""
        log = TrainingLog(folder, self.tensorboard)
        context = replace(context, training_log=log)
        with context.timing("total"):
            self._start_folder(folder)
            summary = self._write_scores(folder, self._fit_and_score(context), context)
            if self.ours and self.training and self.ours.classifier_.losses:
                log(self.ours.classifier_.losses)  # A cached model has logged nothing.
            if twins := near_equal(context.thumbnails):
                say(inspection.remark_on_near_equal(twins))
            if keep_model:
                summary.no_model_reason = self._write_model(summary)
        record = self._record(summary, context.timings)
        folder.write_record({**record, "near_equal": twins, **notes})
        return summary

    def _start_folder(self, folder: RunFolder) -> None:
        databases = (self.task.target, *self.task.sources)
        manifests = [db for db in databases if isinstance(db, Manifest)]
        inputs = [manifest.path for manifest in manifests]
        split = [m.as_table() for m in manifests if m.chooses_groups]
        if split and is_among(folder.split, inputs):
            folder.receipt.check(folder.split, inputs)
        folder.start(inputs)
        if split:
            write_for_spreadsheets(folder.split, pd.concat(split), folder.receipt)
            say(f"Subjects were split by seed; see {folder.split}.")

    def _fit_and_score(self, context: Context) -> dict[str, list[Sample]]:
        if self.ours is None:
            context.thumbnails, _ = inspection.first_frames(self.samples)
            return run_bob_pipeline(
                self.pipeline, self.training, self.scored, self.method, context
            )
        self.ours.fit(self.training, context=context)
        score = self.ours.score_group
        return {g: score(samples, g, self.method) for g, samples in self.scored.items()}

    def _write_scores(
        self, folder: RunFolder, scored: Mapping[str, list[Sample]], context: Context
    ) -> Summary:
        tables = {g: score_table(scored[g], self.samples[g]) for g in self.groups}
        pooled = pool_if_needed(tables)
        for group, table in tables.items():
            folder.write_scores(group, table.drop(columns="failure"))
        write_crop_index(folder, [s for group in scored.values() for s in group])
        failed = context.failed_in_training
        in_training = {"train": score_table(failed, [])} if failed else {}
        failures = failure_table({**in_training, **tables})
        write_for_spreadsheets(folder.failures, failures, folder.receipt)
        criterion = (
            self.thresholds
            or self.criterion
            or self._simulated_criterion(tables.get("dev"))
        )
        return Summary(folder, tables, failures, criterion, pooled)

    def _simulated_criterion(self, dev: pd.DataFrame | None) -> str | None:
        """Return a criterion from simulated attacks, if dev has no real ones."""
        is_plain = self.method == "decision_function"
        if not (self.ours and is_plain) or dev is None or not dev.is_bonafide.all():
            return None
        if len(attacks := self.ours.simulated_scores(self.scored["dev"])) < 2:
            return None
        criterion = criterion_from_simulation(dev.score.dropna().to_numpy(), attacks)
        say(f"Dev has no attacks, so simulated ones chose the criterion {criterion}.")
        return criterion

    def _write_model(self, summary: Summary) -> str | None:
        """Write the model file, or say why there can be none."""
        if self.ours is None:
            return "the pipeline is not a PadPipeline"
        if self.thresholds:
            return "the one that you gave is unchanged"
        network, folder = self.ours.classifier_.network, summary.folder
        if isinstance(network, TorchEstimator) and not can_save(network):
            self.ours.classifier_.load()
            network.save_weights(folder.weights, folder.receipt)
            return f"its class is not registered. Its weights are in {folder.weights}"
        if network is None or not can_save(network):
            return "its classifier is not one registered neural estimator"
        *steps, _ = self.ours.preprocessing().items()
        described = {name: describe(step) for name, step in steps}
        if unknown := [name for name, step in described.items() if step is None]:
            return f"its step {unknown[0]!r} is not a registered transformer"
        self.ours.classifier_.load()
        network.thresholds_, summary.licence = summary.head_thresholds, network.licence_
        frames = max(self._frame_counts(), default=DEFAULT_FRAMES)
        preprocessing = {
            **(network.preprocessing_ or {}),
            "steps": described,
            "frames": frames,
        }
        write_model(network, folder.model, folder.receipt, preprocessing)
        return None

    def _record(self, summary: Summary, timings: dict[str, float]) -> dict[str, Any]:
        parameters = self.pipeline.get_params()
        return {
            "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
            "databases": {
                g: list(map(repr, self.task.databases(g))) for g in self.samples
            },
            "method": self._method_name(),
            "parameters": {name: v for name, v in parameters.items() if "__" in name},
            "seed": self.seed,
            "versions": {
                "python": platform.python_version(),
                **{name: version(name) for name in _PACKAGES},
            },
            **dict.fromkeys(_TRAINING_RECORD),
            **self._training_record(),
            "timings": {stage: round(seconds, 2) for stage, seconds in timings.items()},
            **summary.record(),
            "frames": self._frame_counts(),
        }

    def _method_name(self) -> str:
        last = self.pipeline.steps[-1][1]
        name = type(getattr(last, "estimator", last)).__name__
        return f"the trained {name} model" if getattr(last, "frozen_", "") else name

    def _training_record(self) -> dict[str, Any]:
        if self.ours is None or 0 not in self.ours.classifier_.neural_steps:
            return {}
        classifier = self.ours.classifier_
        training, scoring = (classifier.runtimes[s][0] for s in ("training", "scoring"))
        values = (
            training.device,
            scoring.precision,
            training.precision,
            classifier.losses.get("loss", []),
        )
        record = dict(zip(_TRAINING_RECORD, values, strict=True))
        record["held_out_loss"] = classifier.losses.get("held_out_loss")
        return {**record, "seed": classifier.steps[0].random_state}
