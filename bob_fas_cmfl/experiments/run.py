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
from sklearn.pipeline import Pipeline

from bob_fas_cmfl.databases.base import Samples
from bob_fas_cmfl.databases.leaks import near_equal
from bob_fas_cmfl.databases.manifest import Manifest
from bob_fas_cmfl.errors import PadError, first_few, unknown_name
from bob_fas_cmfl.evaluation.rates import settle_criterion
from bob_fas_cmfl.experiments.crop_index import write_crop_index
from bob_fas_cmfl.experiments.foreign_runner import ForeignRunner
from bob_fas_cmfl.experiments.inspection import (
    describe_classes,
    remark_on_near_equal,
    remark_on_subjects,
)
from bob_fas_cmfl.experiments.outcome import Outcome
from bob_fas_cmfl.experiments.pipeline import PadPipeline
from bob_fas_cmfl.experiments.run_folder import RunFolder
from bob_fas_cmfl.experiments.runner import PadRunner, Runner
from bob_fas_cmfl.experiments.score_tables import (
    failure_table,
    pool_if_needed,
    score_table,
)
from bob_fas_cmfl.experiments.task import Task
from bob_fas_cmfl.experiments.workplace import Workplace
from bob_fas_cmfl.files import write_for_spreadsheets
from bob_fas_cmfl.ownership import is_among
from bob_fas_cmfl.progress import say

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
        seeded = [n for n in self.pipeline.get_params() if n.endswith("__random_state")]
        seeds = {} if self.seed is None else dict.fromkeys(seeded, self.seed)
        set_parameters(self.pipeline, {**seeds, **self.overrides})
        kind = PadRunner if isinstance(self.pipeline, PadPipeline) else ForeignRunner
        self.runner: Runner = kind(self.pipeline, self.method)
        trains = self.runner.needs_training()
        names = dict.fromkeys([*(["train"] if trains else []), *self.groups])
        self.samples = {group: self.task.samples(group) for group in names}
        self.training = self.samples.get("train", Samples([], {}))
        self.scored = {group: self.samples[group] for group in self.groups}
        if shared := self.task.shared_files(self.samples):
            raise PadError(
                f"The databases share captures:\n{first_few(shared)}\n"
                "Train on other captures than those that are scored."
            )
        dev = self.samples.get("dev")
        has_attacks = dev is None or not all(sample.is_bonafide for sample in dev)
        settle_criterion(self.criterion, has_attacks)
        self.runner.prepare(self.task, self.training, self.scored)
        say(describe_classes(self.samples))
        if subjects := self.task.shared_subjects(self.samples):
            say(remark_on_subjects(subjects))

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
        scored, timings = self.runner.fit_and_score(
            self.training, self.scored, workplace
        )
        tables = {g: score_table(scored[g], self.samples[g]) for g in self.groups}
        pooled = pool_if_needed(tables)
        for group, table in tables.items():
            folder.write_scores(group, table.drop(columns="failure"))
        write_crop_index(folder, [s for group in scored.values() for s in group])
        failed = self.runner.failed_in_training()
        in_training = {"train": score_table(failed, [])} if failed else {}
        failures = failure_table({**in_training, **tables})
        write_for_spreadsheets(folder.failures, failures, folder.receipt)

        outcome = Outcome(folder, tables, failures, self.criterion, pooled)
        twins = near_equal(self.runner.thumbnails(self.samples))
        if twins:
            say(remark_on_near_equal(twins))
        frames = self.runner.frame_counts(*self.samples.values())
        if keep_model:
            outcome.no_model_reason = self.runner.save_model(outcome, frames)
        timings["total"] = perf_counter() - start
        folder.write_record(
            {
                **self._record(outcome, timings),
                "frames": frames,
                "near_equal": twins,
                "fingerprint": fingerprint,
            }
        )
        return outcome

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

    def _record(self, outcome: Outcome, timings: dict[str, float]) -> dict[str, Any]:
        parameters = self.pipeline.get_params()
        return {
            "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
            "databases": {
                g: list(map(repr, self.task.databases(g))) for g in self.samples
            },
            "parameters": {name: v for name, v in parameters.items() if "__" in name},
            "seed": self.seed,
            "versions": {
                "python": platform.python_version(),
                **{name: version(name) for name in _PACKAGES},
            },
            **self.runner.record(),
            "timings": {task: round(seconds, 2) for task, seconds in timings.items()},
            "counts": {
                group: {"frames": len(table), "captures": table.video_key.nunique()}
                for group, table in outcome.tables.items()
            },
            "criterion": outcome.criterion,
            "threshold": outcome.threshold,
            "rates": {group: asdict(rates) for group, rates in outcome.rates.items()},
        }


def set_parameters(pipeline: Pipeline, changes: Mapping[str, Any]) -> None:
    """Apply ``--set``. One item serves as a list, as in ``channels=rgb``."""
    known = pipeline.get_params()
    for name, value in changes.items():
        if name not in known:
            nested = [other for other in known if "__" in other]
            step = name.partition("__")[0]
            of_step = [other for other in nested if other.startswith(f"{step}__")]
            raise unknown_name("parameter", name, sorted(of_step or nested))
        is_item = isinstance(known[name], tuple) and isinstance(value, str | int)
        pipeline.set_params(**{name: (value,) if is_item else value})
