"""A finished run's thresholds and rates, and the words that report them."""

import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bob_fas_cmfl.databases.base import POOLED
from bob_fas_cmfl.evaluation.rates import (
    DEFAULT_FAR,
    choose_threshold,
    error_rates,
    settle_criterion,
    video_means,
)
from bob_fas_cmfl.evaluation.score_files import HEAD_PREFIX, head_columns
from bob_fas_cmfl.evaluation.summary import group_table, head_table
from bob_fas_cmfl.experiments.run_folder import RunFolder
from bob_fas_cmfl.experiments.score_tables import has_unscored_type, scored_types


class Outcome:
    """The score tables of a run, judged at thresholds that dev alone sets."""

    def __init__(
        self,
        folder: RunFolder,
        tables: Mapping[str, pd.DataFrame],
        failures: pd.DataFrame,
        criterion: str | None,
        pooled: bool,
    ) -> None:
        self.folder = folder
        self.tables = tables
        self.failures = failures
        self.pooled = pooled
        self.no_model_reason: str | None = None
        self.licence: str | None = None
        self.dev = tables.get("dev")
        has_attacks = self.dev is None or bool(scored_types(self.dev))
        # A named criterion stands even if dev's attacks have all failed.
        self.criterion = settle_criterion(criterion, has_attacks or bool(criterion))
        self.threshold = self._threshold(self.dev, "score")
        self.rates = {g: error_rates(t, self.threshold) for g, t in tables.items()}

    def _threshold(self, dev: pd.DataFrame | None, column: str) -> float | None:
        return None if dev is None else choose_threshold(dev, self.criterion, column)

    @cached_property
    def head_thresholds(self) -> dict[str, dict[str, Any]]:
        """Each head's thresholds, for a frame and for the mean of a video's frames."""
        if self.dev is None:
            return {}
        return {
            head: {
                "criterion": self.criterion,
                "frame": frame,
                "video": self._threshold(video_means(self.dev, column), column),
            }
            for head, column in head_columns(self.dev).items()
            if (frame := self._threshold(self.dev, column)) is not None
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
                f"({self.criterion} on dev). Failed frames count in no rate."
            )
        yield group_table(self.tables, self.rates)

        group, table = list(self.tables.items())[-1]
        if len(self.head_thresholds) > 1 or len(scored_types(table)) > 1:
            by_head = {
                head: error_rates(table, thresholds["frame"], HEAD_PREFIX + head)
                for head, thresholds in self.head_thresholds.items()
            }
            if by_head:
                yield f"On {group}, each head at its own threshold:"
                yield head_table(by_head)
        yield "\n".join(self._notes())
        yield self._next_commands()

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
            if group in self.rates and self.rates[group].auc is not None
        ][:2]
        if not readable:
            return (
                "Next, add captures of both classes to dev and eval: APCER, and Bob's "
                "metrics command, need scored attacks and bona fide frames."
            )
        both = readable == ["dev", "eval"]
        files = [self.folder.scores(group) for group in readable[: 1 + both]]
        name, _, far = self.criterion.partition("=")
        options = [
            "-c",
            name,
            *(["-f", far or str(DEFAULT_FAR)] if name == "far" else []),
        ]
        if readable[0] != "dev" and self.threshold is not None:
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


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
