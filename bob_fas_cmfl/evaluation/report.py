"""The report on some runs: a page that needs no network, and its parts as files."""

import json
import math
import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from bob_fas_cmfl import __version__
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation import plots, report_tables
from bob_fas_cmfl.evaluation.assessment import Assessment, as_json
from bob_fas_cmfl.evaluation.intervals import CONFIDENCE
from bob_fas_cmfl.evaluation.rates import threshold_source
from bob_fas_cmfl.evaluation.score_files import ScoredRun
from bob_fas_cmfl.evaluation.tables import Table, paragraph, tables_receipt
from bob_fas_cmfl.evaluation.wording import describe
from bob_fas_cmfl.util.files import whole_file, write_text
from bob_fas_cmfl.util.ownership import FIGURES, PAGE

#: Given a run's folder and names of captures, returns a JPEG for those that it can.
FaceFinder = Callable[[Path, Sequence[str]], Mapping[str, bytes]]
#: Likewise, but returns embeddings.
Embedder = Callable[[Path, Sequence[str]], Mapping[str, np.ndarray]]
#: By the stem of its file's name, a plot's caption and the function that draws it.
Plots = dict[str, tuple[str, Callable[[plots.Form], bytes]]]

MAX_RUNS = 21
_MAX_EMBEDDED = 1000


class Report:
    """Runs side by side. Each is compared with the first that scored its captures.

    Parameters
    ----------
    folders
        Each run's folder, with its label or ``None``. Runs may share a label.
    criterion, by
        How dev sets the thresholds, and a column for whose values rates are given.
    maths
        Whether ``$...$`` in a label is maths, in plots and in LaTeX.
    embed
        Gives the embeddings, if they are to be plotted.
    """

    def __init__(
        self,
        folders: Sequence[tuple[Path, str | None]],
        criterion: str | None = None,
        by: str | None = None,
        maths: bool = False,
        embed: Embedder | None = None,
    ) -> None:
        given = {os.path.abspath(path): (path, label) for path, label in folders}
        if len(given) > MAX_RUNS:
            raise PadError(
                f"A report can show at most {MAX_RUNS} runs, but {len(given)} were "
                "given. Divide them among several reports."
            )
        self.by, self.maths, self.embed = by, maths, embed
        read = [ScoredRun.read(path, by) for path, _ in given.values()]
        labels = [
            label or run.record.get("label") or name
            for (_, label), run, name in zip(
                given.values(), read, _names(list(given)), strict=True
            )
        ]
        self.by_label: dict[str, list[Assessment]] = {}
        for label, run in zip(labels, read, strict=True):
            same = self.by_label.setdefault(label, [])
            number = f" #{len(same) + 1}" * (labels.count(label) > 1)
            same.append(Assessment(label + number, run, criterion))
        self.runs = [run for same in self.by_label.values() for run in same]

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
        return report_tables.rates(self.runs, level, group, headline)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables that a paper would print, by the stems of their files' names."""
        found = {"comparison": report_tables.comparison(self.by_label)}
        found |= {f"rates-{n}": self.rates(n, self.groups()[0]) for n in self.levels}
        for number, run in enumerate(self.runs if self.by else (), 1):
            found[f"run-{number}-by"] = report_tables.by_column(run, str(self.by))
        return found

    @cached_property
    def plots(self) -> list[Plots]:
        """The plots of all runs together, and then those of each."""
        curves = {
            run.name + ("" if run.group == "eval" else " (dev)"): (
                frames.tables[run.group],
                frames.threshold,
            )
            for run in self.runs
            if "auc" in (frames := run.levels["frame"]).figures[run.group]
        }
        together: Plots = {
            name.lower(): (name, partial(plots.trade_off, curves, name == "DET"))
            for name in (("DET", "ROC") if curves else ())
        }
        numbered = enumerate(self.runs, 1)
        return [
            together,
            *(dict(self._plots_of(run, f"run-{n}")) for n, run in numbered),
        ]

    def _plots_of(self, run: Assessment, stem: str) -> Iterator[tuple[str, Any]]:
        tables, record = run.run.tables, run.run.record
        dev = tables.get("dev") if run.group == "eval" else None
        for number, (head, (column, threshold)) in enumerate(run.heads.items(), 1):
            caption = f"Scores on {run.group}" + f", {head} head" * (len(run.heads) > 1)
            draw = partial(
                plots.distributions, tables[run.group], dev, column, threshold
            )
            yield f"{stem}-scores-{number}", (caption, draw)
        if losses := record.get("training_loss"):
            draw = partial(plots.training_curve, losses, record.get("held_out_loss"))
            yield f"{stem}-training", ("Training", draw)
        if self.embed:
            captures = (
                run.levels["video"].tables[run.group].drop_duplicates("video_key")
            )
            chosen = captures.sample(min(len(captures), _MAX_EMBEDDED), random_state=0)
            found = self.embed(run.run.folder, list(chosen.video_key))
            if len(found) > 2:
                kinds = list(chosen.set_index("video_key").pai[list(found)])
                draw = partial(
                    plots.embeddings, plots.project(list(found.values())), kinds
                )
                yield f"{stem}-embeddings", (f"Embeddings on {run.group} (t-SNE)", draw)

    def text(self) -> str:
        """Return the sentences and the main figures, for the terminal."""
        shown = [self.rates(level, self.groups()[0], True) for level in self.levels]
        shown += [table for name, table in self.tables.items() if name.endswith("-by")]
        sentences = [f"{run.name}: {' '.join(describe(run))}" for run in self.runs]
        return "\n\n".join([*map(paragraph, sentences), *(t.text() for t in shown)])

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
        environment.filters["base64"] = lambda content: b64encode(content).decode()
        faces = {
            run.name: find_faces(
                run.run.folder, [e["capture"] for e in run.worst_errors]
            )
            for run in self.runs
            if find_faces
        }
        return environment.get_template("report.html").render(
            report=self,
            tables=report_tables,
            describe=describe,
            threshold_source=threshold_source,
            svg=plots.Form("svg", self.maths),
            faces=faces,
            version=__version__,
        )

    def save(self, page: Path, find_faces: FaceFinder | None = None) -> None:
        """Write the page, and the JSON beside it."""
        write_text(page, self.html(find_faces), PAGE, has_faces=bool(find_faces))
        text = json.dumps(_finite(self.as_json()), indent=2, allow_nan=False)
        write_text(page.with_suffix(".json"), f"{text}\n", FIGURES)

    def save_parts(self, folder: Path) -> None:
        """Write each plot as PDF, and each table as LaTeX, CSV and text."""
        for name, table in self.tables.items():
            replace(table, maths=self.maths).save(folder, name)
        for name, (_, draw) in (item for own in self.plots for item in own.items()):
            with whole_file(folder / f"{name}.pdf", tables_receipt(folder)) as draft:
                draft.write_bytes(draw(plots.Form("pdf", self.maths)))


def _names(folders: Sequence[str]) -> list[str]:
    """Return the parts of the paths that tell them apart."""
    paths = [Path(folder).parts for folder in folders]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while min(map(len, paths)) > 1 and len({path[end] for path in paths}) == 1:
            paths = [path[rest] for path in paths]
    return ["/".join(path) for path in paths]


def _finite(value: Any) -> Any:
    """Spell out infinite scores and thresholds, for which JSON has no number."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return (
        str(value) if isinstance(value, float) and not math.isfinite(value) else value
    )
