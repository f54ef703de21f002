"""A grid's table, from the score files of its runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from bob_fas_cmfl.evaluation.intervals import MIN_SUBJECTS, mean
from bob_fas_cmfl.evaluation.tables import Table, best_cells
from bob_fas_cmfl.grids.grid import FIGURES, Grid
from bob_fas_cmfl.grids.plan import Plan
from bob_fas_cmfl.grids.results import Result, mean_figure, read_results

FAILED, UNDEFINED = "failed", "n/a"
_CHOSEN = "Chosen on dev"

#: For each row's label, the results of each column, with one for each seed.
_Results = dict[str, list[list[Result | None]]]


def grid_tables(plan: Plan, grid: Grid) -> dict[str, Table]:
    """Return eval's table and, for tuning, dev's, by the endings of their names."""
    columns, group = plan.columns(grid), "dev" if grid.tune else "eval"
    results = {
        label: [
            read_results(plan, grid, [(method, target) for target in targets], group)
            for targets in columns.values()
        ]
        for label, method in grid.methods.items()
    }
    table = _table(plan, grid, results, group)
    if not grid.tune:
        return {"": table}
    chosen, notes = [], []
    for column, targets in columns.items():
        labels = [plan.winners.get((id(grid), target), "") for target in targets]
        folds = [
            (grid.methods[w], t) for w, t in zip(labels, targets, strict=True) if w
        ]
        failed: list[Result | None] = [None]
        chosen.append(
            read_results(plan, grid, folds, "eval") if all(labels) else failed
        )
        notes.append(
            f"For {column}, dev chose {', '.join(w or 'nothing' for w in labels)}."
        )
    return {"-dev": table, "": _table(plan, grid, {_CHOSEN: chosen}, "eval", notes)}


def _table(
    plan: Plan, grid: Grid, results: _Results, group: str, notes: Sequence[str] = ()
) -> Table:
    """Return a row for each method and figure, with any published one under it."""
    rows: list[list[str]] = []
    values: dict[str, dict[int, list[float | None]]] = {f: {} for f in grid.figures}
    for label, by_target in results.items():
        for figure in grid.figures:
            means = [mean_figure(by_seed, figure) for by_seed in by_target]
            cells = [_cell(grid, by_seed, figure) for by_seed in by_target]
            if grid.summary:
                cells.append(_summary(means, figure, grid.summary))
                means.append(float(np.array(means, float).mean()))
            values[figure][len(rows)] = means
            rows.append([label, FIGURES[figure], *cells])
            if published := grid.published_row(label, figure):
                rows.append([label, f"{FIGURES[figure]}, published", *published])
    bold = {
        (list(by_row)[best], column)
        for figure, by_row in values.items()
        for column, own in enumerate(np.array(list(by_row.values()), float).T, 2)
        for best in best_cells(own, figure == "auc")
    }
    last = [grid.summary.capitalize().replace("-", "±")] if grid.summary else []
    header = ["Method", "Figure", *plan.columns(grid), *last]
    found = [r for row in results.values() for by_seed in row for r in by_seed if r]
    notes = [*_notes(plan, grid, found, group), *notes]
    return Table(grid.title, header, rows, notes, 2, bold, grid.maths)


def _cell(grid: Grid, by_seed: Sequence[Result | None], figure: str) -> str:
    cell = _written(mean_figure(by_seed, figure), figure)
    if grid.deviations and len(by_seed) > 1 and cell not in (FAILED, UNDEFINED):
        deviation = np.std([r.figures[figure] for r in by_seed if r], ddof=1)
        cell += f"±{_written(float(deviation), figure)}"
    return cell + _spread(by_seed, figure) if grid.intervals else cell


def _spread(by_seed: Sequence[Result | None], figure: str) -> str:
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


def _notes(
    plan: Plan, grid: Grid, results: Sequence[Result], group: str
) -> Iterator[str]:
    sources = " or ".join(sorted({s for result in results for s in result.sources}))
    seeds = ", ".join(map(str, grid.seeds))
    over = f"mean over the seeds {seeds}" if len(grid.seeds) > 1 else f"seed {seeds}"
    yield f"{group.capitalize()}, per frame; {over}. Thresholds: {sources or FAILED}."
    if any(len(targets) > 1 for targets in plan.columns(grid).values()):
        yield "Folds are pooled, each at its own threshold."
    if grid.deviations and len(grid.seeds) > 1:
        yield "± in a cell is the standard deviation over the seeds."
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
            f"Frames without a score count in no figure. There are {failed}, at most "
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
