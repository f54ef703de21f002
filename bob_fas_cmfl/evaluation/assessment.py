"""All that a report says of one run. Dev alone sets its thresholds."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation import policy
from bob_fas_cmfl.evaluation.intervals import DRAWS, MIN_SUBJECTS, Estimate
from bob_fas_cmfl.evaluation.rates import (
    RATES,
    UNDECIDED,
    Criterion,
    OperatingPoint,
    decide_captures,
    decision_rates,
    failures_rejected,
    settle_criterion,
    video_means,
)
from bob_fas_cmfl.evaluation.score_files import ScoredRun, head_columns
from bob_fas_cmfl.evaluation.trials import Trials

BONA_FIDE = "bona fide"
#: The N of each "BPCER at an APCER of 1/N".
FIXED_APCERS = (10, 20, 100)
WORST_ERRORS = 8
MAX_VALUES = 2000
_BY = ("bpcer", "apcer_pooled", "hter")


@dataclass(frozen=True)
class Figure:
    """An estimate, its name for people, and the group that set its threshold."""

    label: str
    estimate: Estimate
    threshold_from: str | None

    def as_json(self) -> dict[str, Any]:
        """Return plain values."""
        return {
            "value": self.estimate.value,
            "interval": self.estimate.interval(),
            "subjects": self.estimate.subjects,
            "threshold_from": self.threshold_from,
        }


Figures = dict[str, Figure]


class Level:
    """A run's figures for each frame."""

    level = "frame"

    def __init__(self, tables: dict[str, pd.DataFrame], criterion: Criterion) -> None:
        self.tables = tables
        self.point = OperatingPoint(tables, criterion, draws=DRAWS, level=self.level)
        self.source = "dev" if isinstance(criterion, str) else "model"
        self.threshold = self.point.threshold
        self.fixed = {n: OperatingPoint(tables, f"bpcer{n}") for n in FIXED_APCERS}

    @cached_property
    def figures(self) -> dict[str, Figures]:
        """Each group's figures by name."""
        return {group: dict(self._figures(group)) for group in self.tables}

    def _figures(self, group: str) -> Iterator[tuple[str, Figure]]:
        trials = self.point.trials(group)
        if self.threshold is not None:
            for name, rate in self._rates(group, self.threshold).items():
                yield name, Figure(_label(name), rate, self.source)
        for n, point in self.fixed.items():
            if point.threshold is not None:
                yield from _at_fixed_apcer(trials.rates(point.threshold), n)
        if (eer := trials.eer()) and (auc := trials.auc()):
            yield "eer", Figure("EER", eer, group)
            yield "auc", Figure("AUC", auc, None)

    def _rates(self, group: str, threshold: float) -> dict[str, Estimate]:
        table, lowest = self.tables[group], max(threshold, -sys.float_info.max)
        rejecting = Trials(table.assign(score=table.score.fillna(-np.inf)), draws=DRAWS)
        return {**self.point.rates(group), **failures_rejected(rejecting.rates(lowest))}


class CaptureLevel(Level):
    """A run's figures for each capture. Its rates count decisions, as ``score``'s."""

    level = "video"

    def __init__(self, frames: Level, criterion: Criterion) -> None:
        super().__init__(
            {g: video_means(t) for g, t in frames.tables.items()}, criterion
        )
        thresholds = {"frame": frames.threshold, "video": self.threshold}
        self.tables = {
            group: decide_captures(table, thresholds)
            for group, table in frames.tables.items()
        }

    def _rates(self, group: str, threshold: float) -> dict[str, Estimate]:
        return decision_rates(self.tables[group], DRAWS)


def _label(name: str) -> str:
    kind, _, detail = name.partition("/")
    if kind == "failures_rejected":
        return f"{RATES[detail]}, failures rejected"
    return {**RATES, **UNDECIDED}.get(name) or f"APCER of {detail}"


def _at_fixed_apcer(rates: dict[str, Estimate], n: int) -> Iterator[tuple[str, Figure]]:
    for name in ("bpcer", "apcer_worst"):
        if name in rates:
            label = f"{RATES[name]}, at dev APCER {1 / n:.0%}"
            yield f"bpcer{n}/{name}", Figure(label, rates[name], "dev")


class Assessment:
    """A run, judged under a criterion: by default its own, or else Bob's."""

    def __init__(self, name: str, run: ScoredRun, criterion: str | None = None) -> None:
        self.name = name
        self.run = run
        #: The group that a report leads with.
        self.group = list(run.tables)[-1]
        self.criterion = self._settled(criterion or run.criterion)
        frames = Level(run.tables, self.criterion)
        captures = CaptureLevel(frames, self.criterion)
        self.levels = {"frame": frames, "video": captures}
        #: Whether the figures for captures say anything that those for frames do not.
        self.has_two_levels = any(
            len(own) < len(run.tables[group]) or (own.decision == policy.RETAKE).any()
            for group, own in captures.tables.items()
        )

    def _settled(self, criterion: Criterion | None) -> Criterion:
        if isinstance(criterion, Mapping):
            return criterion
        dev = self.run.tables.get("dev")
        has_attacks = dev is None or not dev.is_bonafide.all()
        try:
            return settle_criterion(criterion, has_attacks)
        except PadError as error:
            raise PadError(f"{self.run.folder}: {error.message}") from error

    def notes(self) -> Iterator[str]:
        """Say what the files cannot show, and why."""
        for group, table in self.run.tables.items():
            file, scored = self.run.files[group], table[table.score.notna()]
            for is_bonafide, kind in ((True, "bona fide"), (False, "attack")):
                if not (scored.is_bonafide == is_bonafide).any():
                    yield (
                        f"{file} has no scored {kind} row, so the figures that need "
                        f"both classes are left out. Add {kind} captures to {group}."
                    )
        if self.levels["frame"].threshold is None:
            yield (
                f"{self.run.folder / 'scores-dev.csv'} is absent, or lacks two scores "
                f"of each class that {self.criterion} uses, so no threshold can be "
                "set."
            )
        if len(self.run.tables) == 2:
            dev, evaluation = (set(t.claimed_id) for t in self.run.tables.values())
            if shared := dev & evaluation:
                yield (
                    f"In {self.run.folder}, {len(shared)} subjects are in both dev and "
                    "eval, which can make the rates look better than they are."
                )
        figures = self.levels["frame"].figures[self.group].values()
        if any(figure.estimate.subjects < MIN_SUBJECTS for figure in figures):
            yield (
                f"In {self.run.files[self.group]}, a class has fewer than "
                f"{MIN_SUBJECTS} subjects, so its figures have no interval."
            )

    @cached_property
    def failures(self) -> dict[str, dict[str, dict[str, int]]]:
        """For each group and class: the frames and captures, and how many failed."""
        counts: dict[str, dict[str, dict[str, int]]] = {}
        for level, unit in (("frame", "frames"), ("video", "captures")):
            for group, table in self.levels[level].tables.items():
                failed = table.score.isna().groupby(table.pai, observed=True)
                for pai, rows in sorted(failed, key=lambda item: item[0]):
                    own = counts.setdefault(group, {}).setdefault(pai or BONA_FIDE, {})
                    own.update({unit: len(rows), f"failed_{unit}": int(rows.sum())})
        return counts

    @cached_property
    def heads(self) -> dict[str, tuple[str, float | None]]:
        """The column and threshold of each head, or of the score if there is one."""
        frames = self.levels["frame"]
        columns = head_columns(self.run.tables[self.group])
        if len(columns) < 2:
            return {"score": ("score", frames.threshold)}
        return {
            head: (
                column,
                OperatingPoint(frames.tables, self.criterion, column).threshold,
            )
            for head, column in columns.items()
        }

    @cached_property
    def worst_errors(self) -> list[dict[str, Any]]:
        """The accepted attacks and the rejected bona fide captures, the worst first."""
        videos = self.levels["video"]
        if videos.threshold is None:
            return []
        table = videos.tables[self.group]
        accepted = table[~table.is_bonafide & (table.decision == policy.BONA_FIDE)]
        rejected = table[table.is_bonafide & (table.decision == policy.ATTACK)]
        return [
            {
                "capture": row.video_key,
                "subject": row.claimed_id,
                "attack_type": row.pai or None,
                "score": row.score,
            }
            for errors in (
                accepted.nlargest(WORST_ERRORS, "score"),
                rejected.nsmallest(WORST_ERRORS, "score"),
            )
            for row in errors.itertuples()
        ]

    @cached_property
    def by_value(self) -> dict[str, tuple[int, Figures]]:
        """For each value of the column ``by``, its number of frames and their rates."""
        frames, table = self.levels["frame"], self.run.tables[self.group]
        if "by" not in table or frames.threshold is None:
            return {}
        if table.by.nunique() > MAX_VALUES:
            raise PadError(
                f"That column has over {MAX_VALUES:,} values in "
                f"{self.run.files[self.group]}. Choose a coarser one."
            )
        found = {}
        for value, own in table.groupby("by", observed=True):
            rates = Trials(own, draws=DRAWS).rates(frames.threshold)
            figures = {
                n: Figure(RATES[n], rates[n], frames.source) for n in _BY if n in rates
            }
            found[str(value)] = len(own), figures
        return dict(sorted(found.items()))

    def same_captures(self, other: "Assessment") -> bool:
        """Say whether both scored the same captures of the same people."""
        own, others = (
            set(zip(table.video_key, table.claimed_id, strict=True))
            for table in (a.levels["video"].tables[a.group] for a in (self, other))
        )
        return self.group == other.group and own == others

    def minus(self, other: "Assessment", level: str) -> Figures:
        """Return the paired differences of the figures that both have."""
        own, others = (a.levels[level].figures[self.group] for a in (self, other))
        return {
            name: Figure(
                f.label, f.estimate.minus(others[name].estimate), f.threshold_from
            )
            for name, f in own.items()
            if name in others
        }

    def as_json(self) -> dict[str, Any]:
        """Return plain values."""
        return {
            "name": self.name,
            "criterion": self.criterion if isinstance(self.criterion, str) else None,
            "notes": list(self.notes()),
            **{
                unit: {
                    "threshold": level.threshold,
                    **{group: as_json(found) for group, found in level.figures.items()},
                }
                for unit, level in self.levels.items()
            },
            "by": {value: as_json(own) for value, (_, own) in self.by_value.items()},
            "failures": self.failures,
            "worst_errors": self.worst_errors,
            "training_loss": self.run.record.get("training_loss"),
        }


def as_json(figures: Figures) -> dict[str, Any]:
    """Return plain values."""
    return {name: figure.as_json() for name, figure in figures.items()}
