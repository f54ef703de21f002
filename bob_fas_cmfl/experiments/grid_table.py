"""A grid's table, from the score files of its runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.rates import choose_threshold
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX, ScoredRun
from bob_fas_cmfl.evaluation.tables import Table
from bob_fas_cmfl.evaluation.trials import Trials
from bob_fas_cmfl.experiments.grid import FIGURES, Grid, Method
from bob_fas_cmfl.experiments.plan import Cell, Plan

FAILED, UNDEFINED = "failed", "n/a"


@dataclass(frozen=True)
class _Result:
    figures: dict[str, float]
    criterion: str
    frames: int
    failed_frames: int


def grid_table(plan: Plan, grid: Grid) -> Table:
    """Return a row for each method and figure, with any published one under it."""
    results = {
        label: [
            [
                _read(plan.cell(grid, method, target, seed), method)
                for seed in grid.seeds
            ]
            for target in grid.targets.values()
        ]
        for label, method in grid.methods.items()
    }
    rows = []
    for label, by_target in results.items():
        for figure in grid.figures:
            means = [_mean(by_seed, figure) for by_seed in by_target]
            cells = [_written(mean, figure) for mean in means]
            if grid.summary:
                cells.append(_summary(means, figure, grid.summary))
            rows.append([label, FIGURES[figure], *cells])
            if published := grid.published_row(label, figure):
                rows.append([label, f"{FIGURES[figure]}, published", *published])
    last = [grid.summary.capitalize().replace("-", "±")] if grid.summary else []
    header = ["Method", "Figure", *grid.targets, *last]
    found = [r for row in results.values() for by_seed in row for r in by_seed if r]
    return Table(grid.title, header, rows, list(_notes(plan, grid, found)), labels=2)


def _read(cell: Cell, method: Method) -> _Result | None:
    if cell.failure:
        return None
    try:
        run = ScoredRun.read(cell.folder.path)
    except PadError as error:
        cell.failure = f"{error} Or delete that folder, and run this again."
        return None
    dev, scored = run.tables["dev"], run.tables["eval"]
    column = HEAD_PREFIX + method.head if method.head else "score"
    trials, criterion = Trials(scored, column), run.record["criterion"]
    threshold = choose_threshold(dev, criterion, column)
    rates = {} if threshold is None else trials.rates(threshold)
    others = {
        "acer_pooled": rates.get("hter"),
        "auc": trials.auc(),
        "eer": trials.eer(),
    }
    figures = {name: rate.value for name, rate in {**rates, **others}.items() if rate}
    return _Result(figures, criterion, len(scored), int(scored[column].isna().sum()))


def _mean(by_seed: Sequence[_Result | None], figure: str) -> float | None:
    """Return ``None`` if any seed failed: the others' mean is another figure."""
    if not all(by_seed):
        return None
    return float(np.mean([r.figures.get(figure, np.nan) for r in by_seed if r]))


def _written(share: float | None, figure: str) -> str:
    if share is None or np.isnan(share):
        return FAILED if share is None else UNDEFINED
    return f"{share:.3f}" if figure == "auc" else f"{100 * share:.1f}"


def _summary(means: Sequence[float | None], figure: str, rule: str) -> str:
    values = np.array(means, dtype=float)
    if np.isnan(values).any():
        return FAILED if None in means else UNDEFINED
    spread = f"±{_written(values.std(), figure)}" if rule == "mean-std" else ""
    return _written(values.mean(), figure) + spread


def _notes(plan: Plan, grid: Grid, results: Sequence[_Result]) -> Iterator[str]:
    criteria = " or ".join(sorted({result.criterion for result in results}))
    seeds = ", ".join(map(str, grid.seeds))
    over = f"mean over the seeds {seeds}" if len(grid.seeds) > 1 else f"seed {seeds}"
    yield f"Eval, per frame; {over}. Dev sets each threshold ({criteria or FAILED})."
    if "eer" in grid.figures:
        yield "EER on eval sets its threshold on the scores that it reports."
    if grid.summary == "mean-std":
        yield "± is the population standard deviation over the columns."
    if failed := sum(result.failed_frames for result in results):
        worst = max(result.failed_frames / result.frames for result in results)
        yield (
            f"{failed} frames have no score and count in no figure, at most "
            f"{worst:.1%} of a run."
        )
    if any(not {"hter", "auc"} <= result.figures.keys() for result in results):
        yield f"{UNDEFINED}: dev or eval has too few scores of a class."
    if plan.overrides:
        changes = ", ".join(f"{k}={value!r}" for k, value in plan.overrides.items())
        yield f"Changed from the methods' settings: {changes}."
    if plan.allow_missing:
        yield "Files of the datasets were allowed to be absent."
    if grid.published:
        yield "Published rows are the paper's, and were not measured here."
    if grid.note:
        yield grid.note
