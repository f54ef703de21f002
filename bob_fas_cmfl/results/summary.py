"""A finished run's thresholds and rates, and the words that report them."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from bob_fas_cmfl.databases.base import POOLED
from bob_fas_cmfl.evaluation.rates import (
    DEFAULT_FAR,
    RATES,
    UNDECIDED,
    Criterion,
    OperatingPoint,
    decide_captures,
    decision_rates,
    settle_criterion,
    threshold_source,
    video_means,
)
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX, head_columns
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.results.scores import has_unscored_type, scored_types


class Summary:
    """The score tables of a run, judged at thresholds that dev alone sets."""

    def __init__(
        self,
        folder: RunFolder,
        tables: Mapping[str, pd.DataFrame],
        failures: pd.DataFrame,
        criterion: Criterion | None,
        pooled: bool,
    ) -> None:
        self.folder = folder
        self.tables = tables
        self.failures = failures
        self.pooled = pooled
        self.no_model_reason: str | None = None
        self.licence: str | None = None
        has_attacks = "dev" not in tables or bool(scored_types(tables["dev"]))
        # A named criterion stands even if dev's attacks have all failed.
        self.criterion: Any = (
            criterion
            if isinstance(criterion, Mapping)
            else settle_criterion(criterion, has_attacks or bool(criterion))
        )
        point = OperatingPoint(tables, self.criterion)
        self.threshold = point.threshold
        self.rates = {group: point.values(group) for group in tables}
        means = {group: video_means(table) for group, table in tables.items()}
        video = OperatingPoint(means, self.criterion, level="video").threshold
        self.capture_rates = {
            group: {name: rate.value for name, rate in decision_rates(captures).items()}
            for group, table in (tables.items() if video is not None else ())
            for captures in [
                decide_captures(table, {"frame": self.threshold, "video": video})
            ]
        }
        self.heads = {
            head: own
            for head, column in head_columns(next(iter(tables.values()))).items()
            if (own := OperatingPoint(tables, self.criterion, column)).threshold
            is not None
        }

    @property
    def head_thresholds(self) -> dict[str, dict[str, Any]]:
        """Each head's thresholds, for a frame and for the mean of a video's frames."""
        thresholds = {}
        for head, point in self.heads.items():
            videos = {"dev": video_means(self.tables["dev"], HEAD_PREFIX + head)}
            thresholds[head] = {
                "criterion": self.criterion,
                "frame": point.threshold,
                "video": OperatingPoint(
                    videos, self.criterion, HEAD_PREFIX + head
                ).threshold,
            }
        return thresholds

    def record(self) -> dict[str, Any]:
        """Return its part of ``run.json``."""
        return {
            "counts": {
                group: {"frames": len(table), "captures": table.video_key.nunique()}
                for group, table in self.tables.items()
            },
            **(
                {"criterion": self.criterion}
                if isinstance(self.criterion, str)
                else {"criterion": None, "model_thresholds": self.criterion}
            ),
            "threshold": self.threshold,
            "rates": self.rates,
            "capture_rates": self.capture_rates,
        }

    def report(self) -> str:
        """Return the tables, the files and the next command."""
        return "\n\n".join(self._paragraphs())

    def _paragraphs(self) -> Iterator[str]:
        if self.threshold is None:
            yield (
                "There is no threshold: it needs the dev group, with at least two "
                f"scored frames of each class that {self.criterion} uses."
            )
        else:
            yield (
                f"Rates per frame, at the threshold {self.threshold:.6g} "
                f"({threshold_source(self.criterion)}). Failed frames count in no rate."
            )
        yield _layout([self._group_row(group) for group in self.tables])
        if self.capture_rates:
            yield "Rates among the captures that bob pad score would decide on:"
            yield _layout([_capture_row(*own) for own in self.capture_rates.items()])

        group, table = list(self.tables.items())[-1]
        if self.heads and (len(self.heads) > 1 or len(scored_types(table)) > 1):
            yield f"On {group}, each head at its own threshold:"
            yield _layout(
                [_head_row(h, p.values(group)) for h, p in self.heads.items()]
            )
        yield "\n".join(self._notes())
        yield self._next_commands()

    def _group_row(self, group: str) -> dict[str, str]:
        table, rates = self.tables[group], self.rates[group]
        return {
            "": group,
            "bona fide\n(failed)": _count(table[table.is_bonafide]),
            "attack\n(failed)": _count(table[~table.is_bonafide]),
            **{
                label.replace(", ", "\n"): _shown(rates[n])
                for n, label in RATES.items()
            },
            "AUC": _shown(rates["auc"], ".3f"),
        }

    def _notes(self) -> Iterator[str]:
        yield f"The results are in {self.folder.path}."
        if len(self.failures):
            counts = self.failures.group.value_counts(sort=False).items()
            listed = ", ".join(f"{count} in {group}" for group, count in counts)
            yield f"Frames failed ({listed}); {self.folder.failures} says why."
        if self.no_model_reason:
            yield f"There is no model file, because {self.no_model_reason}."
        if self.licence and "non-commercial" in self.licence:
            yield f"The model keeps the terms of its weights ({self.licence})."
        if self.pooled:
            yield (
                f"So that Bob can read the files, attack_type is {POOLED!r} for every "
                "attack. The column pai has the real types."
            )

    def _next_commands(self) -> str:
        # Bob's commands crash on a file that lacks either class.
        readable = [
            group
            for group in ("dev", "eval", "train")
            if group in self.rates and self.rates[group]["auc"] is not None
        ][:2]
        if not readable:
            return (
                "Next, add captures of both classes to dev and eval: APCER, and Bob's "
                "metrics command, need scored attacks and bona fide frames."
            )
        both = readable == ["dev", "eval"]
        files = [self.folder.scores(group) for group in readable[: 1 + both]]
        name, _, far = str(self.criterion).partition("=")
        options = [
            "-c",
            name,
            *(["-f", far or str(DEFAULT_FAR)] if name == "far" else []),
        ]
        is_from_dev = readable[0] == "dev" and isinstance(self.criterion, str)
        if not is_from_dev and self.threshold is not None:
            options = ["-T", repr(self.threshold)]
        paths = list(map(_as_argument, files))
        command = ["bob", "pad", "metrics", *(["-e"] if both else []), *options]
        report = ["bob", "pad", "report", _as_argument(self.folder.path)]
        lines = ["Next:", f"  {shlex.join([*command, *paths])}"]
        if self.pooled and not any(map(has_unscored_type, self.tables.values())):
            worst = ["-rc", "pai", "-m", "apcer_ap,bpcer,acer"]
            lines += [
                "For the worst attack:",
                f"  {shlex.join(command + worst + paths)}",
            ]
        if "dev" in self.tables or "eval" in self.tables:
            lines += ["For intervals and plots:", f"  {shlex.join(report)}"]
        return "\n".join(lines)


def _capture_row(group: str, rates: Mapping[str, float]) -> dict[str, str]:
    labels = {**RATES, **UNDECIDED}.items()
    cells = {label.replace(", ", "\n"): _shown(rates.get(n)) for n, label in labels}
    return {"": group, **cells}


def _head_row(head: str, rates: Mapping[str, Any]) -> dict[str, str]:
    return {
        "head": head,
        **{f"APCER\n{name}": _shown(r) for name, r in rates["apcer_by_type"].items()},
        "BPCER": _shown(rates["bpcer"]),
        "AUC": _shown(rates["auc"], ".3f"),
    }


def _layout(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, headers="keys", disable_numparse=True, stralign="right")


def _count(table: pd.DataFrame) -> str:
    return f"{len(table)} ({table.score.isna().sum()})"


def _shown(share: float | None, form: str = ".1%") -> str:
    return "-" if share is None else format(share, form)


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
