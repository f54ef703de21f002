"""A grid's table, from the score files of its runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.intervals import DRAWS, MIN_SUBJECTS, Estimate, mean
from bob_fas_cmfl.evaluation.rates import OperatingPoint
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX, ScoredRun, read_record
from bob_fas_cmfl.evaluation.tables import Table
from bob_fas_cmfl.grids.grid import FIGURES, Grid, Method
from bob_fas_cmfl.grids.plan import Cell, Plan

FAILED, UNDEFINED = "failed", "n/a"


@dataclass(frozen=True)
class _Result:
    figures: dict[str, float]
    estimates: dict[str, Estimate]
    criterion: str
    frames: int
    failed_frames: int


def grid_table(plan: Plan, grid: Grid) -> Table:
    """Return a row for each method and figure, with any published one under it."""
    results = {
        label: [
            [
                _read(
                    plan, plan.cell(grid, method, target, seed), method, grid.intervals
                )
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
            cells = [_written(value, figure) for value in means]
            if grid.intervals:
                pairs = zip(cells, by_target, strict=True)
                cells = [cell + _spread(by_seed, figure) for cell, by_seed in pairs]
            if grid.summary:
                cells.append(_summary(means, figure, grid.summary))
            rows.append([label, FIGURES[figure], *cells])
            if published := grid.published_row(label, figure):
                rows.append([label, f"{FIGURES[figure]}, published", *published])
    last = [grid.summary.capitalize().replace("-", "±")] if grid.summary else []
    header = ["Method", "Figure", *grid.targets, *last]
    found = [r for row in results.values() for by_seed in row for r in by_seed if r]
    return Table(grid.title, header, rows, list(_notes(plan, grid, found)), labels=2)


def _read(plan: Plan, cell: Cell, method: Method, intervals: bool) -> _Result | None:
    if cell.failure:
        return None
    try:
        run = ScoredRun.read(cell.folder.path)
    except PadError as error:
        cell.failure = f"{error} Or delete that folder, and run this again."
        return None
    column = HEAD_PREFIX + method.head if method.head else "score"
    scored, criterion = run.tables["eval"], run.record["criterion"]
    point = OperatingPoint(run.tables, criterion, column, DRAWS * intervals)
    rates, trials = point.rates("eval"), point.trials("eval")
    others = {
        "acer_pooled": rates.get("hter"),
        "auc": trials.auc(),
        "eer": trials.eer(),
    }
    estimates = {name: rate for name, rate in {**rates, **others}.items() if rate}
    figures = {
        **{name: estimate.value for name, estimate in estimates.items()},
        "training_time": _training_seconds(plan, cell),
        "scoring_time": 1000 * run.record["timings"]["score eval"] / len(scored),
    }
    failed = int(scored[column].isna().sum())
    return _Result(figures, estimates, criterion, len(scored), failed)


def _training_seconds(plan: Plan, cell: Cell) -> float:
    """Of the cells that share a model, only one has trained it."""
    sharing = (other for other in plan.cells.values() if other.model == cell.model)
    records = (read_record(other.folder.path) for other in sharing)
    return max(record.get("timings", {}).get("train", 0) for record in records)


def _spread(by_seed: Sequence[_Result | None], figure: str) -> str:
    rates = [r.estimates[figure] for r in by_seed if r and figure in r.estimates]
    if len(rates) < len(by_seed):
        return ""
    values = [rate.value for rate in rates]
    ranges = {
        " ({} to {})": mean(*rates).interval(),
        " [{} to {}]": (min(values), max(values)) if len(rates) > 1 else None,
    }
    return "".join(
        form.format(*(_written(end, figure) for end in ends))
        for form, ends in ranges.items()
        if ends
    )


def _mean(by_seed: Sequence[_Result | None], figure: str) -> float | None:
    """Return ``None`` if any seed failed: the others' mean is another figure."""
    if not all(by_seed):
        return None
    return float(np.mean([r.figures.get(figure, np.nan) for r in by_seed if r]))


def _written(share: float | None, figure: str) -> str:
    if share is None or np.isnan(share):
        return FAILED if share is None else UNDEFINED
    if figure.endswith("_time"):
        return f"{share:.0f}"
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
    if grid.intervals:
        seeded = ", and [ ] is the range over seeds" * (len(grid.seeds) > 1)
        yield f"( ) is a 95% interval, given {MIN_SUBJECTS} subjects or more{seeded}."
    if any(figure.endswith("_time") for figure in grid.figures):
        yield "Times leave out cropping, and whatever the cache already held."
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
