"""A report's tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from bob_fas_cmfl.evaluation.assessment import Assessment, Figure, Figures
from bob_fas_cmfl.evaluation.rates import UNDECIDED
from bob_fas_cmfl.evaluation.tables import Table, best_cells

_UNITS = {"frame": "frame", "video": "capture"}
_HEADLINE = ("apcer_worst", "apcer_pooled", "bpcer", "acer_worst", "hter", "eer", "auc")
# A row is left out if it only repeats the one that it is paired with here.
_TWINS = {"apcer_worst": "apcer_pooled", "acer_worst": "hter"}


def rates(runs: Sequence[Assessment], level: str, group: str, headline: bool) -> Table:
    """Return a column for each run that has the group."""
    columns = {
        run.name: run.levels[level].figures[group]
        for run in runs
        if group in run.run.tables
    }
    shown = (*_HEADLINE, *UNDECIDED, "failures_rejected/bpcer")
    title = f"{group.capitalize()}, per {_UNITS[level]}"
    return _figure_table(title, columns, lambda name: not headline or name in shown)


def differences(pairs: Sequence[tuple[Assessment, Assessment]], level: str) -> Table:
    """Return a column for each pair."""
    columns = {f"{a.name} minus {b.name}": a.minus(b, level) for a, b in pairs}
    return _figure_table(f"Per {_UNITS[level]}", columns, _HEADLINE.__contains__)


def comparison(by_label: Mapping[str, Sequence[Assessment]]) -> Table:
    """Return a row for each label, with the mean and deviation over its runs."""
    figures = {
        label: [run.levels["frame"].figures[run.group] for run in runs]
        for label, runs in by_label.items()
    }
    everything = [own for runs in figures.values() for own in runs]
    labels = {
        name: own[name].label for name in _HEADLINE for own in everything if name in own
    }
    values = {
        name: [
            [own[name].estimate.value if name in own else np.nan for own in runs]
            for runs in figures.values()
        ]
        for name in labels
    }
    names = [
        name for name in labels if values[name] != values.get(_TWINS.get(name, ""))
    ]
    rows = [
        [label, *(mean_and_deviation(values[name][row], name) for name in names)]
        for row, label in enumerate(figures)
    ]
    bold = {
        (row, column)
        for column, name in enumerate(names, 1)
        for row in best_cells(list(map(np.mean, values[name])), name == "auc")
    }
    notes = ["Rates are in percent of the frames, and the best is in bold."]
    if len(everything) > len(rows):
        notes.append("± is the standard deviation over the runs with one label.")
    header = ["", *(labels[name] for name in names)]
    return Table("Comparison", header, rows, notes, bold=bold)


def mean_and_deviation(values: Sequence[float], name: str) -> str:
    """Write an AUC as it is, and a rate in percent."""
    scale, digits = (1, 3) if name == "auc" else (100, 1)
    numbers = [np.mean(values), *([np.std(values, ddof=1)] if len(values) > 1 else [])]
    if np.isnan(numbers[0]):
        return "n/a"
    return "±".join(f"{scale * number:.{digits}f}" for number in numbers)


def by_column(run: Assessment, column: str) -> Table:
    """Return a row for each value of the column."""
    names = {"bpcer": "BPCER", "apcer_pooled": "APCER, pooled", "hter": "HTER"}
    rows = [
        [value or "(empty)", str(count), *(_cell(n, figures.get(n)) for n in names)]
        for value, (count, figures) in run.by_value.items()
    ]
    title = (
        f"{run.name}: {run.group} by {column}, per frame, at the run's one threshold"
    )
    return Table(title, [column, "Frames", *names.values()], rows)


def failures(runs: Sequence[Assessment], groups: Sequence[str]) -> Table:
    """Return a row for each class of each group."""
    classes = dict.fromkeys(
        (group, name)
        for group in groups
        for run in runs
        for name in run.failures.get(group, ())
    )
    rows = [
        [name, group, *(_failed(r.failures.get(group, {}).get(name)) for r in runs)]
        for group, name in classes
    ]
    header = ["Class", "Group", *(run.name for run in runs)]
    return Table("Captures without any score", header, rows, labels=2)


def _figure_table(
    title: str, columns: Mapping[str, Figures], is_shown: Callable[[str], bool]
) -> Table:
    found = {name: f for figures in columns.values() for name, f in figures.items()}
    cells = {n: [_cell(n, column.get(n)) for column in columns.values()] for n in found}
    values = {n: [cell.partition(" (")[0] for cell in own] for n, own in cells.items()}
    kept = [
        name
        for name in sorted(found, key=lambda name: not name.startswith("apcer/"))
        if is_shown(name)
        and not any(values[name] == values.get(t) for t in _twins(name) if is_shown(t))
        and not (name in UNDECIDED and set(values[name]) == {"0.0%"})
    ]
    rows = [
        [found[n].label, *cells[n], found[n].threshold_from or "none"] for n in kept
    ]
    return Table(title, ["", *columns, "Threshold from"], rows)


def _twins(name: str) -> Iterator[str]:
    kind, _, rate = name.rpartition("/")
    if kind == "failures_rejected":
        yield rate
    if rate in _TWINS and kind in ("", "failures_rejected"):
        yield name.replace(rate, _TWINS[rate])
    if kind == "apcer":
        yield "apcer_pooled"
    if (earlier := {"bpcer20": "bpcer10", "bpcer100": "bpcer20"}.get(kind)) is not None:
        yield f"{earlier}/{rate}"


def _cell(name: str, figure: Figure | None) -> str:
    if figure is None:
        return "n/a"
    sign = "+" if figure.estimate.floor else ""
    scale, digits, unit = (1, 3, "") if name == "auc" else (100, 1, "" if sign else "%")
    value, *bounds = (
        f"{scale * share:{sign}.{digits}f}"
        for share in (figure.estimate.value, *(figure.estimate.interval() or ()))
    )
    return value + unit + (f" ({' to '.join(bounds)})" if bounds else "")


def _failed(counts: Mapping[str, int] | None) -> str:
    if counts is None:
        return "n/a"
    captures = "{failed_captures} of {captures}".format(**counts)
    frames = " ({failed_frames} of {frames} frames)".format(**counts)
    return captures + (frames if counts["frames"] > counts["captures"] else "")
