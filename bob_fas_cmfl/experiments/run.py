"""One experiment, from a database and a pipeline to a run folder."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd
from bob.pipelines import Sample
from sklearn.pipeline import Pipeline

from bob_fas_cmfl.captures.capture import DEFAULT_FRAMES
from bob_fas_cmfl.databases.base import Samples
from bob_fas_cmfl.databases.manifest import Manifest
from bob_fas_cmfl.errors import PadError, first_few, unknown_name
from bob_fas_cmfl.estimators.model_file import can_save, save_model
from bob_fas_cmfl.evaluation.rates import settle_criterion
from bob_fas_cmfl.experiments import foreign
from bob_fas_cmfl.experiments.adapter import Classifier
from bob_fas_cmfl.experiments.crop_index import write_crop_index
from bob_fas_cmfl.experiments.outcome import Outcome
from bob_fas_cmfl.experiments.pipeline import PadPipeline
from bob_fas_cmfl.experiments.run_folder import RunFolder
from bob_fas_cmfl.experiments.score_tables import (
    failure_table,
    pool_if_needed,
    score_table,
)
from bob_fas_cmfl.experiments.task import Task
from bob_fas_cmfl.experiments.workplace import Workplace
from bob_fas_cmfl.files import write_for_spreadsheets
from bob_fas_cmfl.progress import say
from bob_fas_cmfl.registry import describe

_PACKAGES = ("bob_fas_cmfl", "bob.pad.base", "torch", "numpy", "scikit-learn", "dask")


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
    """

    task: Task
    pipeline: Pipeline
    groups: Sequence[str] = ("dev", "eval")
    overrides: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    criterion: str | None = None
    method: str = "decision_function"

    def __post_init__(self) -> None:
        if not isinstance(self.pipeline, Pipeline):
            raise PadError(
                f"The pipeline is a {type(self.pipeline).__name__}. Give "
                "PadPipeline.around(estimator), or a pipeline of Bob's kind."
            )
        self._set_parameters()
        trains = True
        if isinstance(self.pipeline, PadPipeline):
            self.pipeline.apply_checkpoint()
            trains = self.pipeline.needs_training()
        names = dict.fromkeys([*(["train"] if trains else []), *self.groups])
        self.samples = {group: self.task.samples(group) for group in names}
        self.training = self.samples.get("train", Samples([], {}))
        if shared := self.task.shared_files(self.samples):
            raise PadError(
                f"The databases share captures:\n{first_few(shared)}\n"
                "Train on other captures than those that are scored."
            )
        dev = self.samples.get("dev")
        has_attacks = dev is None or not all(sample.is_bonafide for sample in dev)
        settle_criterion(self.criterion, has_attacks)
        if isinstance(self.pipeline, PadPipeline):
            self._check_our_pipeline(self.pipeline)

    def _set_parameters(self) -> None:
        known = self.pipeline.get_params()
        for name in self.overrides.keys() - known.keys():
            step = name.partition("__")[0]
            nested = [other for other in known if "__" in other]
            of_step = [other for other in nested if other.startswith(f"{step}__")]
            raise unknown_name("parameter", name, sorted(of_step or nested))
        seeded = [name for name in known if name.endswith("__random_state")]
        seeds = {} if self.seed is None else dict.fromkeys(seeded, self.seed)
        self.pipeline.set_params(**{**seeds, **self.overrides})

    def _check_our_pipeline(self, pipeline: PadPipeline) -> None:
        pipeline.apply_settings(self.training.settings)
        pipeline.check_parameters(self.method)
        if set(counts := self._frame_counts()) - {DEFAULT_FRAMES}:
            listed = " or ".join(map(str, counts))
            say(f"Frames from each video: {listed}")
        classifier = pipeline.classifier()
        if self.training:
            self.task.check_channels("train", classifier.channels)
        for group in self.groups:
            self.task.check_channels(group, classifier.scoring_channels)
        pipeline.check_training(self.training)

    def _frame_counts(self) -> list[int]:
        """Return how many frames are taken from a video. Databases can differ."""
        if isinstance(self.pipeline, PadPipeline):
            *_, frames = self.pipeline.preprocessing().values()
            if frames.count:
                return [frames.count]
        data = (vars(s).get("data") for group in self.samples.values() for s in group)
        return sorted(
            {getattr(capture, "frame_count", 0) or 0 for capture in data} - {0}
        )

    def run(
        self,
        folder: RunFolder,
        workplace: Workplace,
        keep_model: bool = True,
        fingerprint: str | None = None,
    ) -> Outcome:
        """Train, score, and fill the run folder. ``run.json`` keeps the fingerprint."""
        start = perf_counter()
        self._start_folder(folder)
        scored, timings = self._fit_and_score(workplace)
        tables = {g: score_table(scored[g], self.samples[g]) for g in self.groups}
        pooled = pool_if_needed(tables)
        for group, table in tables.items():
            folder.write_scores(group, table.drop(columns="failure"))
        write_crop_index(folder, [s for group in scored.values() for s in group])
        failures = failure_table({**self._training_table(), **tables})
        write_for_spreadsheets(folder.failures, failures)

        outcome = Outcome(folder, tables, failures, self.criterion, pooled)
        if keep_model:
            outcome.no_model_reason = self._save_model(folder, outcome)
        timings["total"] = perf_counter() - start
        folder.write_record(
            {**self._record(outcome, timings), "fingerprint": fingerprint}
        )
        return outcome

    def _start_folder(self, folder: RunFolder) -> None:
        databases = (self.task.target, *self.task.sources)
        manifests = [db for db in databases if isinstance(db, Manifest)]
        for manifest in manifests:
            if (
                manifest.chooses_groups
                and manifest.path.resolve() == folder.split.resolve()
            ):
                raise PadError(
                    f"The run would save its split over the manifest {manifest.path}. "
                    "Rename that file, or choose another folder with -o."
                )
        folder.set_aside_results(keep=[manifest.path for manifest in manifests])
        split = [m.as_table() for m in manifests if m.chooses_groups]
        if split:
            write_for_spreadsheets(folder.split, pd.concat(split))
            say(f"Subjects were split by seed; see {folder.split}.")

    def _fit_and_score(
        self, workplace: Workplace
    ) -> tuple[dict[str, list[Sample]], dict[str, float]]:
        training, pipeline = self.training, self.pipeline
        groups: dict[str, Sequence[Sample]] = {g: self.samples[g] for g in self.groups}
        if not isinstance(pipeline, PadPipeline):
            return foreign.fit_and_score(
                pipeline, training, groups, self.method, workplace
            )
        pipeline.train(training, workplace)
        if (model := pipeline.classifier_.model) and model.reused:
            say("The cache holds this very model: no training needed.")
        scored = {g: pipeline.score_group(s, g, self.method) for g, s in groups.items()}
        return scored, pipeline.timings_

    def _training_table(self) -> dict[str, pd.DataFrame]:
        """Return the training frames that failed, if our pipeline has any."""
        if not isinstance(self.pipeline, PadPipeline):
            return {}
        channels = self.pipeline.classifier_.channels
        failed = [
            Sample(None, parent=frame, failure=failure)
            for frame in self.pipeline.training_frames_
            if (failure := frame.data.failure(channels))
        ]
        return {"train": score_table(failed, [])} if failed else {}

    def _save_model(self, folder: RunFolder, outcome: Outcome) -> str | None:
        """Write the model file, or say why there can be none."""
        if not isinstance(self.pipeline, PadPipeline):
            return "the pipeline is not a PadPipeline"
        network = self.pipeline.classifier_.network
        if network is None or not can_save(network):
            return "its classifier is not one registered neural estimator"
        *steps, _ = self.pipeline.preprocessing().items()
        described = {name: describe(step) for name, step in steps}
        if unknown := [name for name, step in described.items() if step is None]:
            return f"its step {unknown[0]!r} is not a registered transformer"
        self.pipeline.classifier_.fitted_steps()
        network.thresholds_ = outcome.head_thresholds
        outcome.licence = network.licence_
        frames = max(self._frame_counts(), default=DEFAULT_FRAMES)
        save_model(network, folder.model, {"steps": described, "frames": frames})
        return None

    def _record(self, outcome: Outcome, timings: dict[str, float]) -> dict[str, Any]:
        ours = isinstance(self.pipeline, PadPipeline)
        classifier = self.pipeline.classifier_ if ours else Classifier([None])
        network = classifier.network
        device, training_precision = classifier.training_runtime or (None, None)
        scoring = classifier.precisions.get("scoring") or classifier.choose_precisions(
            "scoring"
        )
        parameters = self.pipeline.get_params()
        return {
            "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
            "databases": {
                g: list(map(repr, self.task.databases(g))) for g in self.samples
            },
            "parameters": {name: v for name, v in parameters.items() if "__" in name},
            "frames": self._frame_counts(),
            "seed": network.random_state if network else self.seed,
            "versions": {
                "python": platform.python_version(),
                **{name: version(name) for name in _PACKAGES},
            },
            "device": device,
            "precision": next(iter(scoring), None),
            "training_precision": training_precision,
            "timings": {task: round(seconds, 2) for task, seconds in timings.items()},
            "training_loss": classifier.history,
            "counts": {
                group: {"frames": len(table), "captures": table.video_key.nunique()}
                for group, table in outcome.tables.items()
            },
            "criterion": outcome.criterion,
            "threshold": outcome.threshold,
            "rates": {group: asdict(rates) for group, rates in outcome.rates.items()},
        }
