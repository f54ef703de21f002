"""The figures of a grid's runs, and choosing among them on dev."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.intervals import DRAWS, Estimate
from bob_fas_cmfl.evaluation.rates import OperatingPoint, threshold_source
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX, ScoredRun, read_record
from bob_fas_cmfl.evaluation.trials import Trials
from bob_fas_cmfl.grids.grid import Grid, Method, Target
from bob_fas_cmfl.grids.plan import Cell, Plan


@dataclass(frozen=True)
class Result:
    """The figures of one run, or of the folds that are pooled."""

    figures: dict[str, float]
    estimates: dict[str, Estimate]
    sources: set[str]
    frames: int
    failed_frames: int


def read_results(
    plan: Plan, grid: Grid, folds: Sequence[tuple[Method, Target]], group: str
) -> list[Result | None]:
    """Return each seed's result, or ``None`` where a run has failed."""
    return [
        _pooled(
            plan,
            [
                (m, plan.cell(grid, m, target, seed, group == "dev"))
                for m, target in folds
            ],
            group,
            DRAWS * grid.intervals,
        )
        for seed in grid.seeds
    ]


def _pooled(
    plan: Plan, folds: Sequence[tuple[Method, Cell]], group: str, draws: int
) -> Result | None:
    """Measure each fold's scores from its own threshold, and take them together."""
    tables, thresholds, sources, scoring = [], [], set(), 0.0
    for method, cell in folds:
        if (run := _read(cell, group)) is None:
            return None
        column = HEAD_PREFIX + method.head if method.head else "score"
        thresholds.append(OperatingPoint(run.tables, run.criterion, column).threshold)
        table = run.tables[group]
        tables.append(table.assign(score=table[column] - (thresholds[-1] or 0)))
        sources.add(threshold_source(run.criterion))
        scoring += run.record["timings"][f"score {group}"]
    scored = pd.concat(tables, ignore_index=True)
    trials = Trials(scored, draws=draws)
    rates = {} if None in thresholds else trials.rates(0)
    others = {
        "acer_pooled": rates.get("hter"),
        "auc": trials.auc(),
        "eer": trials.eer(),
    }
    estimates = {name: rate for name, rate in {**rates, **others}.items() if rate}
    figures = {
        **{name: estimate.value for name, estimate in estimates.items()},
        "training_time": float(np.mean([_training_seconds(plan, c) for _, c in folds])),
        "scoring_time": 1000 * scoring / len(scored),
    }
    return Result(
        figures, estimates, sources, len(scored), int(scored.score.isna().sum())
    )


def _read(cell: Cell, group: str) -> ScoredRun | None:
    if cell.failure:
        return None
    try:
        run = ScoredRun.read(cell.folder.path)
    except PadError as error:
        cell.failure = f"{error} Or delete that folder, and run this again."
        return None
    if group not in run.tables:
        cell.failure = f"It has no {group} group. Add one to its list."
        return None
    return run


def _training_seconds(plan: Plan, cell: Cell) -> float:
    """Of the cells that share a model, only one has trained it."""
    sharing = (other for other in plan.cells.values() if other.model == cell.model)
    records = (read_record(other.folder.path) for other in sharing)
    return max(record.get("timings", {}).get("train", 0) for record in records)


def mean_figure(by_seed: Sequence[Result | None], figure: str) -> float | None:
    """Return ``None`` if any seed failed: the others' mean is another figure."""
    if not all(by_seed):
        return None
    return float(np.mean([r.figures.get(figure, np.nan) for r in by_seed if r]))


def plan_winners(plan: Plan) -> None:
    """Plan eval for each tuning grid's best method on dev, once all have been run.

    Each fold chooses for itself, since its dev subjects are another fold's eval.
    """
    for grid in (grid for grid in plan.grids if grid.tune):
        for column, targets in plan.columns(grid).items():
            for target in targets:
                if winner := _best_on_dev(plan, grid, target):
                    plan.winners[id(grid), target] = winner
                    plan.add(grid, winner, column, target, dev_only=False)


def _best_on_dev(plan: Plan, grid: Grid, target: Target) -> str | None:
    figure = grid.figures[0]
    means = [
        mean_figure(read_results(plan, grid, [(method, target)], "dev"), figure)
        for method in grid.methods.values()
    ]
    values = np.array(means, float) * (-1 if figure == "auc" else 1)
    if np.isnan(values).all():
        return None
    return list(grid.methods)[np.nanargmin(values)]
