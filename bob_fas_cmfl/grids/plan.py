"""From grids to the runs that they need, checked before any face is read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from bob_fas_cmfl.cache.keys import code_key, crops_key, digest, encoder_key, steps_key
from bob_fas_cmfl.databases.base import own_capture
from bob_fas_cmfl.databases.manifest import Manifest
from bob_fas_cmfl.databases.own_protocols import is_fold
from bob_fas_cmfl.databases.task import Task
from bob_fas_cmfl.errors import ClusterError, PadError, unknown_name
from bob_fas_cmfl.evaluation.score_files import read_record
from bob_fas_cmfl.grids.grid import Grid, Method, Target
from bob_fas_cmfl.pipeline.pad_pipeline import PadPipeline
from bob_fas_cmfl.pipeline.settings import is_fixed, set_parameters
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.runs import resources
from bob_fas_cmfl.runs.run import Experiment
from bob_fas_cmfl.util.wording import counted

_MAX_NAME = 80


@dataclass(eq=False)
class Cell:
    """One run: a method on a target, with a seed.

    Attributes
    ----------
    experiment
        What remains to be run, if anything.
    fingerprint
        The key of all that decides its scores, where one can be complete.
    model
        Equal for cells that train the same model.
    failure
        Why it has no scores.
    groups, label
        The groups that it scores, and its name in a report.
    """

    name: str
    folder: RunFolder
    experiment: Experiment | None = None
    fingerprint: str | None = None
    model: str = ""
    failure: str | None = None
    groups: tuple[str, ...] = ("dev", "eval")
    label: str = ""

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """Note whatever goes wrong, so that the other cells go on."""
        try:
            yield
        except ClusterError:
            raise
        except Exception as error:
            kind = "" if isinstance(error, PadError) else f"{type(error).__name__}: "
            self.failure, self.experiment = f"{kind}{error}", None


@dataclass
class Plan:
    """The cells of some grids. Grids that need the same run share it.

    Attributes
    ----------
    overrides
        Parameters for every method that has them. A row's own parameters win over
        these, so that its label stays true. Only ``weights=None`` wins over a row's.
    directories
        By database; the one under ``""`` serves all others.
    keep_weights
        Whether each run folder gets its model file.
    """

    grids: Sequence[Grid]
    output: Path
    overrides: Mapping[str, Any] = field(default_factory=dict)
    directories: Mapping[str, str] = field(default_factory=dict)
    allow_missing: bool = False
    keep_weights: bool = False

    def __post_init__(self) -> None:
        self.cells: dict[Path, Cell] = {}
        self._task = cache(self._open_task)
        self._pipeline = cache(resources.open_pipeline)
        self._keys = cache(lambda t, group: _group_keys(self._task(t).samples(group)))
        self._check_names()
        #: For a tuning grid's target, the label of the method that was best on dev.
        self.winners: dict[tuple[int, Target], str] = {}
        #: The models of tuning runs, which stay cached until the winner is scored.
        self.kept: list[Any] = []
        for grid in self.grids:
            for row, (column, targets) in product(
                grid.methods, self.columns(grid).items()
            ):
                for target in targets:
                    self.add(grid, row, column, target, grid.tune)

    def add(
        self, grid: Grid, row: str, column: str, target: Target, dev_only: bool
    ) -> None:
        """Plan a method on a target, with each seed."""
        for seed in grid.seeds:
            cell = self.cell(grid, grid.methods[row], target, seed, dev_only)
            cell.label = cell.label or f"{row}, {column}"

    def columns(self, grid: Grid) -> dict[str, list[Target]]:
        """Return the targets of each column, with every ``*`` filled in."""
        columns = {}
        for label, target in grid.targets.items():
            name, _, pattern = target.database.partition(":")
            if "*" not in pattern:
                columns[label] = [target]
                continue
            database = resources.open_source(name, self.directories, True)
            if not isinstance(database, Manifest) or grid.published:
                raise PadError(
                    f"{target.database}: a * needs a manifest or a folder of classes, "
                    "and a grid without published rows."
                )
            own = {
                p: replace(target, database=f"{name}:{p}")
                for p in database.expand(pattern)
            }
            if is_fold(pattern):
                columns[label] = list(own.values())
            else:
                start = "" if label == target.database else f"{label} "
                columns |= {start + p[len(pattern) - 1 :]: [t] for p, t in own.items()}
        return columns

    def _check_names(self) -> None:
        """Refuse a mistyped name at once: it would fail whole rows or columns."""
        methods = [method for grid in self.grids for method in grid.methods.values()]
        pipelines = [self._pipeline(method.pipeline) for method in methods]
        known = {name for p in pipelines for name in p.get_params() if "__" in name}
        for name in self.overrides.keys() - known:
            raise unknown_name("parameter", name, sorted(known))
        for method, pipeline in zip(methods, pipelines, strict=True):
            if method.head:
                _check_head(method, deepcopy(pipeline), self._changes(method))
        columns = (own for grid in self.grids for own in self.columns(grid).values())
        tasks = [self._task(target) for own in columns for target in own]
        databases = [db for task in tasks for db in (task.target, *task.sources)]
        resources.refuse_unused(self.directories, databases)

    def _changes(self, method: Method) -> dict[str, Any]:
        pipeline = self._pipeline(method.pipeline)
        known = [name for name in pipeline.get_params() if not is_fixed(pipeline, name)]
        shared = {k: value for k, value in self.overrides.items() if k in known}
        random_start = {
            k: None for k, v in shared.items() if k.endswith("__weights") and v is None
        }
        return {**shared, **method.parameters, **random_start}

    def _open_task(self, target: Target) -> Task:
        first, *sources = (
            resources.open_source(
                name, self.directories, True, allow_missing=self.allow_missing or None
            )
            for name in (target.database, *target.train_on)
        )
        return Task(first, sources, target.dev_from == "target")

    def cell(
        self, grid: Grid, method: Method, target: Target, seed: int, dev_only: bool
    ) -> Cell:
        """Return a cell, planning it if it is new."""
        changes = [f"{k.rpartition('__')[2]}={v}" for k, v in method.parameters.items()]
        sources = [f"from-{source}" for source in target.train_on]
        rules = ["own-dev"] * (target.dev_from == "target") + [grid.criterion or ""]
        rules += ["dev-only"] * dev_only
        names = (
            _folder_name([method.pipeline, *changes], method.parameters),
            _folder_name([target.database, *sources, *filter(None, rules)]),
            f"seed-{seed}",
        )
        path = self.output.joinpath("runs", *names)
        if path not in self.cells:
            cell = self.cells[path] = Cell("/".join(names), RunFolder(path))
            cell.groups = cell.groups[: 2 - dev_only]
            with cell.failing_alone():
                self._prepare(cell, method, target, seed, grid.criterion)
        return self.cells[path]

    def _prepare(
        self,
        cell: Cell,
        method: Method,
        target: Target,
        seed: int,
        criterion: str | None,
    ) -> None:
        pipeline = deepcopy(self._pipeline(method.pipeline))
        experiment = Experiment(
            self._task(target),
            pipeline,
            groups=cell.groups,
            overrides=self._changes(method),
            seed=seed,
            criterion=criterion,
        )
        steps, cell.groups = _pipeline_key(experiment.ours), tuple(experiment.groups)
        # A trained model can have regrouped a list, so its keys are not shared.
        groups = {
            group: _group_keys(samples)
            if experiment.thresholds
            else self._keys(target, group)
            for group, samples in experiment.samples.items()
        }
        training, _ = groups.get("train", ("untrained", None))
        cell.model = digest(steps, training) if steps and training else cell.name
        if steps and all(content for content, _ in groups.values()):
            cell.fingerprint = digest(steps, groups, criterion)
        if not self._is_done(cell):
            cell.experiment = experiment

    def _is_done(self, cell: Cell) -> bool:
        files = [cell.folder.scores(group) for group in cell.groups]
        record = read_record(cell.folder.path)
        files += [cell.folder.model] * (
            self.keep_weights and "model_thresholds" not in record
        )
        stored = record.get("fingerprint")
        return (
            bool(stored) and stored == cell.fingerprint and all(map(Path.exists, files))
        )

    def jobs(self) -> list[list[Cell]]:
        """Return the cells that remain, in a list for each model to train."""
        by_model: dict[str, list[Cell]] = {}
        for cell in self.cells.values():
            if cell.experiment:
                by_model.setdefault(cell.model, []).append(cell)
        return list(by_model.values())

    def failures(self) -> str:
        """Return each reason for a failure once, after the runs that it concerns."""
        by_reason: dict[str, list[str]] = {}
        for cell in self.cells.values():
            if cell.failure:
                by_reason.setdefault(cell.failure, []).append(cell.name)
        return "\n".join(
            f"{first}{f' and {len(others)} more' if others else ''} failed: {reason}"
            for reason, (first, *others) in by_reason.items()
        )

    def describe(self) -> str:
        """Say what will be done."""
        lines = [
            f"{grid.title}: {counted(len(grid.methods), 'method')} x "
            f"{counted(len(self.columns(grid)), 'target')} x "
            f"{counted(len(grid.seeds), 'seed')}"
            for grid in self.grids
        ]
        jobs, failed = self.jobs(), sum(bool(c.failure) for c in self.cells.values())
        remaining = sum(map(len, jobs))
        lines.append(
            f"Runs: {len(self.cells) - remaining - failed} done, {failed} unable to "
            f"start, {remaining} to do. Models to train: at most {len(jobs)}."
        )
        return "\n".join([*lines, *filter(None, [self.failures()])])


def _group_keys(samples: Sequence[Any]) -> tuple[str | None, str]:
    """Return the keys of a group's content, and of all else that score files show."""
    keys = [c is not None and crops_key(c) for c in map(own_capture, samples)]
    labels = [sample.is_bonafide for sample in samples]
    names = [[v for v in vars(s).values() if isinstance(v, str)] for s in samples]
    return digest(keys, labels) if all(keys) else None, digest(names)


def _pipeline_key(pipeline: PadPipeline | None) -> str | None:
    """Return the key of all that a pipeline does, if its steps can be cached."""
    network = pipeline.classifier().network if pipeline else None
    if not (
        pipeline and network and (steps := steps_key(pipeline.named_steps.values()))
    ):
        return None
    network = copy(network).set_params(device="auto")  # A login node has no GPU.
    encoder = encoder_key(network, network.runtime("training"))
    return digest(code_key(PadPipeline), encoder, network.runtime(), steps)


def _check_head(method: Method, pipeline: Any, changes: Mapping[str, Any]) -> None:
    set_parameters(pipeline, changes)
    network = (
        pipeline.classifier().network if isinstance(pipeline, PadPipeline) else None
    )
    if method.head not in (heads := network.heads if network else ()):
        raise unknown_name(f"head of {method.pipeline}", method.head, heads)


def _folder_name(parts: Sequence[str], exactly: object = None) -> str:
    """Join the parts, with a digest wherever a readable name could be another's."""
    joined = ",".join(parts).replace(":", ",")
    plain = re.sub(r"[^\w.,=+-]+", "_", joined, flags=re.ASCII).lstrip(".")[-_MAX_NAME:]
    return (
        plain
        if plain == joined and not exactly
        else f"{plain}-{digest(parts, exactly)[:6]}"
    )
