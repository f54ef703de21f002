"""The report on some runs: one page that needs no network, and its figures as JSON."""

import json
import math
import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bob_fas_cmfl import __version__
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation import plots
from bob_fas_cmfl.evaluation.assessment import Assessment, Figure, Figures, as_json
from bob_fas_cmfl.evaluation.intervals import CONFIDENCE
from bob_fas_cmfl.evaluation.rates import UNDECIDED
from bob_fas_cmfl.evaluation.score_files import ScoredRun
from bob_fas_cmfl.evaluation.tables import Table
from bob_fas_cmfl.util.files import write_text
from bob_fas_cmfl.util.ownership import FIGURES, PAGE

#: Given a run's folder and names of captures, returns a JPEG for those that it can.
FaceFinder = Callable[[Path, Sequence[str]], Mapping[str, bytes]]

MAX_RUNS = 21
_UNITS = {"frame": "frame", "video": "capture"}
_HEADLINE = ("apcer_worst", "apcer_pooled", "bpcer", "acer_worst", "hter", "eer", "auc")


class Report:
    """Runs side by side. Each is compared with the first that scored its captures."""

    def __init__(self, folders: Sequence[Path], criterion: str | None = None) -> None:
        folders = list({os.path.abspath(folder): folder for folder in folders}.values())
        if len(folders) > MAX_RUNS:
            raise PadError(
                f"A report can show {MAX_RUNS} runs, not {len(folders)}. Make several."
            )
        self.runs = [
            Assessment(name, ScoredRun.read(folder), criterion)
            for name, folder in zip(_names(folders), folders, strict=True)
        ]

    @cached_property
    def pairs(self) -> list[tuple[Assessment, Assessment]]:
        """Each run that can be compared, with the one that it is compared with."""
        pairs = []
        for position, run in enumerate(self.runs):
            if first := next(filter(run.same_captures, self.runs[:position]), None):
                pairs.append((run, first))
        return pairs

    @property
    def levels(self) -> list[str]:
        """The units that differ. A flawless photo's one frame is its whole capture."""
        return ["frame", "video"][: 1 + any(run.has_two_levels for run in self.runs)]

    def notes(self) -> list[str]:
        """Return what the files cannot show."""
        return [note for run in self.runs for note in run.notes()]

    def groups(self) -> list[str]:
        """Return the groups that any run has, eval first."""
        return [g for g in ("eval", "dev") if any(g in r.run.tables for r in self.runs)]

    def rates(self, level: str, group: str, headline: bool = False) -> Table:
        """Return a column for each run."""
        runs = [run for run in self.runs if group in run.run.tables]
        columns = {run.name: run.levels[level].figures[group] for run in runs}
        failed = any(run.run.tables[group].score.isna().any() for run in runs) or any(
            name in UNDECIDED and figure.estimate.value
            for figures in columns.values()
            for name, figure in figures.items()
        )

        def is_shown(name: str) -> bool:
            if name.startswith("failures_rejected/"):
                return failed and (not headline or name.endswith("/bpcer"))
            return not headline or name in (*_HEADLINE, *UNDECIDED)

        title = f"{group.capitalize()}, per {_UNITS[level]}"
        return _figure_table(title, columns, is_shown)

    def differences(self, level: str) -> Table:
        """Return a column for each pair."""
        columns = {f"{a.name} minus {b.name}": a.minus(b, level) for a, b in self.pairs}
        return _figure_table(f"Per {_UNITS[level]}", columns, _HEADLINE.__contains__)

    def failures(self) -> Table:
        """Return a row for each class of each group."""
        classes = dict.fromkeys(
            (group, name)
            for group in self.groups()
            for run in self.runs
            for name in run.failures.get(group, ())
        )
        rows = [
            [
                name,
                group,
                *(_failed(r.failures.get(group, {}).get(name)) for r in self.runs),
            ]
            for group, name in classes
        ]
        header = ["Class", "Group", *(run.name for run in self.runs)]
        return Table("Captures without any score", header, rows, labels=2)

    def text(self) -> str:
        """Return the main figures, for the terminal."""
        tables = [self.rates(level, self.groups()[0], True) for level in self.levels]
        return "\n\n".join(table.text() for table in tables)

    def as_json(self) -> dict[str, Any]:
        """Return all figures as plain values. Rates are shares from 0 to 1."""
        differences = [
            {
                "run": run.name,
                "minus": first.name,
                "group": run.group,
                **{level: as_json(run.minus(first, level)) for level in run.levels},
            }
            for run, first in self.pairs
        ]
        runs = [run.as_json() for run in self.runs]
        return {"confidence": CONFIDENCE, "runs": runs, "differences": differences}

    def html(self, find_faces: FaceFinder | None = None) -> str:
        """Return the page."""
        environment = Environment(
            loader=PackageLoader("bob_fas_cmfl.evaluation", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["base64"] = _base64
        faces = {
            run.name: find_faces(
                run.run.folder, [e["capture"] for e in run.worst_errors]
            )
            for run in self.runs
            if find_faces
        }
        return environment.get_template("report.html").render(
            report=self,
            plots=plots,
            curves=dict(self._curves()),
            faces=faces,
            version=__version__,
        )

    def _curves(self) -> Iterator[tuple[str, Any]]:
        for run in self.runs:
            frames = run.levels["frame"]
            if "auc" in frames.figures[run.group]:
                name = run.name + ("" if run.group == "eval" else " (dev)")
                yield name, (frames.tables[run.group], frames.threshold)

    def save(self, page: Path, find_faces: FaceFinder | None = None) -> None:
        """Write the page, and the JSON beside it."""
        write_text(page, self.html(find_faces), PAGE, has_faces=bool(find_faces))
        text = json.dumps(_finite(self.as_json()), indent=2, allow_nan=False)
        write_text(page.with_suffix(".json"), f"{text}\n", FIGURES)


def _names(folders: Sequence[Path]) -> list[str]:
    """Return the parts of the paths that tell them apart."""
    paths = [Path(os.path.abspath(folder)).parts for folder in folders]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, paths)) > 1 and len({path[end] for path in paths}) == 1:
            paths = [path[rest] for path in paths]
    return ["/".join(path) for path in paths]


def _figure_table(
    title: str, columns: Mapping[str, Figures], is_shown: Callable[[str], bool]
) -> Table:
    rows = {
        name: [
            figure.label,
            *(_cell(name, column.get(name)) for column in columns.values()),
            figure.threshold_from or "none",
        ]
        for figures in columns.values()
        for name, figure in figures.items()
        if is_shown(name)
    }
    order = sorted(rows, key=lambda name: not name.startswith("apcer/"))
    return Table(title, ["", *columns, "Threshold from"], [rows[n] for n in order])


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


def _base64(content: str | bytes) -> str:
    return b64encode(content.encode() if isinstance(content, str) else content).decode()


def _finite(value: Any) -> Any:
    """Spell out infinite scores and thresholds, for which JSON has no number."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return (
        str(value) if isinstance(value, float) and not math.isfinite(value) else value
    )
