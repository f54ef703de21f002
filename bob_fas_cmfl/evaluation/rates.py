"""The one way from dev's threshold to error rates, for runs, grids and reports."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from bob.measure import eer_threshold
from bob.pad.base.error_utils import calc_threshold

from bob_fas_cmfl.captures.quality import FLAWS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.intervals import Estimate
from bob_fas_cmfl.evaluation.policy import ATTACK, BONA_FIDE, ERROR, decide
from bob_fas_cmfl.evaluation.trials import Trials

_CRITERION = re.compile(r"eer|min-hter|[ab]pcer[1-9]\d*|far(=0?\.\d+)?")
DEFAULT_FAR = 0.001
#: The name of a rule for dev, or else thresholds by score column and level.
Criterion = str | Mapping[str, Mapping[str, Any]]
#: The rates at a threshold, with their names for people.
RATES = {
    "apcer_worst": "APCER, worst",
    "apcer_pooled": "APCER, pooled",
    "bpcer": "BPCER",
    "acer_worst": "ACER, worst",
    "hter": "HTER, pooled",
}
UNDECIDED = {
    "undecided/bonafide": "Undecided, bona fide",
    "undecided/attack": "Undecided, attacks",
}


def threshold_source(criterion: Criterion) -> str:
    """Say where the thresholds come from."""
    return f"{criterion} on dev" if isinstance(criterion, str) else "the model's own"


def settle_criterion(criterion: str | None, dev_has_attacks: bool) -> str:
    """Return the criterion to use, or refuse one that dev cannot serve."""
    if criterion is None:
        return "eer" if dev_has_attacks else "apcer100"
    criterion = criterion.lower()
    if not _CRITERION.fullmatch(criterion):
        raise PadError(
            f"Unknown criterion {criterion!r}. Choose from: eer, min-hter, far=0.01, "
            "apcerN (BPCER is 1/N on dev) and bpcerN (APCER is 1/N on dev)."
        )
    if not dev_has_attacks and not criterion.startswith("apcer"):
        raise PadError(
            f"The criterion {criterion} needs attacks in the dev group, which has "
            "none. Use apcer100, which rejects 1% of dev's bona fide frames."
        )
    return criterion


def criterion_from_simulation(bona_fide: np.ndarray, attacks: np.ndarray) -> str:
    """Return the BPCER at which as many simulated attacks pass, by Bob's name for it.

    It stays from 1% to 10%: simulations can be too easy, or too hard, to go by.
    """
    threshold = eer_threshold(attacks, bona_fide)
    rate = (np.mean(bona_fide < threshold) + np.mean(attacks >= threshold)) / 2
    return f"apcer{round(1 / np.clip(rate, 0.01, 0.1))}"


def choose_threshold(
    dev: pd.DataFrame, criterion: str, column: str = "score"
) -> float | None:
    """Return Bob's threshold, or ``None`` if too few frames have a score."""
    trials = Trials(dev, column)
    bona_fide, attacks = trials.scores[trials.bona_fide], trials.scores[trials.attacks]
    by_type = [trials.scores[rows] for rows in trials.by_type.values()]
    name, _, far = criterion.partition("=")
    # Bob's functions need two scores in each list that they search.
    searched = {"apcer": [bona_fide], "bpcer": by_type or [attacks]}
    lists = searched.get(name[:5], [bona_fide, attacks])
    if not len(bona_fide) or min(map(len, lists)) < 2:
        return None
    far_value = float(far or DEFAULT_FAR)
    return float(calc_threshold(name, bona_fide, by_type, attacks, far_value))


def video_means(table: pd.DataFrame, column: str = "score") -> pd.DataFrame:
    """Return one row for each capture, with the mean of its scored frames."""
    return _by_capture(table)[[column]].mean()


def _by_capture(table: pd.DataFrame) -> Any:
    keys = ["video_key", "claimed_id", "is_bonafide", "pai"]
    return table.groupby(keys, as_index=False, observed=True, sort=False)


def decide_captures(
    table: pd.DataFrame, thresholds: Mapping[str, float | None]
) -> pd.DataFrame:
    """Return each capture's mean, with the ``decision`` that ``score`` would make.

    ``thresholds`` has the one for a ``frame``, and the one for a ``video``.
    """
    frame, video = (thresholds[level] for level in ("frame", "video"))
    flaws = table.flaw if "flaw" in table else pd.Series("", table.index)
    numbers = _by_capture(table).ngroup()
    captures: dict[int, tuple[list[float], list[str]]] = defaultdict(lambda: ([], []))
    for number, score, flaw in zip(numbers, table.score, flaws, strict=True):
        captures[number][0].append(score)
        captures[number][1].append(flaw if flaw in FLAWS else "")

    def decision(scores: list[float], flaws: list[str]) -> str:
        own = video if len(scores) > 1 else frame
        if own is None or frame is None:
            return ERROR
        return decide(scores, flaws, own, frame).decision

    decisions = [decision(*frames) for frames in captures.values()]
    return video_means(table).assign(decision=decisions)


def decision_rates(captures: pd.DataFrame, draws: int = 0) -> dict[str, Estimate]:
    """Return the rates among the decided captures, and the shares of the others."""

    def rates(values: Mapping[str, float], otherwise: float) -> dict[str, Estimate]:
        scores = captures.decision.map(values).fillna(otherwise)
        return Trials(captures.assign(score=scores), draws=draws).rates(0)

    found = rates({BONA_FIDE: 1, ATTACK: -1}, np.nan)
    found |= failures_rejected(rates({BONA_FIDE: 1}, -1))
    for name, own, decided in (
        ("bonafide", "bpcer", 1),
        ("attack", "apcer_pooled", -1),
    ):
        # With these scores, a class's errors are its undecided captures.
        errors = rates(dict.fromkeys((BONA_FIDE, ATTACK), decided), -decided)
        found |= {f"undecided/{name}": errors[own]} if own in errors else {}
    return found


def failures_rejected(rates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """Name the main rates as those in which whatever is undecided is rejected."""
    return {f"failures_rejected/{n}": rate for n, rate in rates.items() if n in RATES}


class OperatingPoint:
    """The threshold that dev sets for a column of scores, and every group's rates.

    A trained model's own thresholds can stand in for the ``criterion``, and are then
    taken for this ``level``. ``draws`` is how often the subjects are resampled, for
    intervals.
    """

    def __init__(
        self,
        tables: Mapping[str, pd.DataFrame],
        criterion: Criterion,
        column: str = "score",
        draws: int = 0,
        level: str = "frame",
    ) -> None:
        self.threshold: float | None = None
        if not isinstance(criterion, str):
            self.threshold = criterion.get(column, {}).get(level)
        elif column in tables.get("dev", ()):
            self.threshold = choose_threshold(tables["dev"], criterion, column)
        self.trials = cache(lambda group: Trials(tables[group], column, draws))

    def rates(self, group: str) -> dict[str, Estimate]:
        """Return the rates at the threshold, or none if there is no threshold."""
        return (
            {} if self.threshold is None else self.trials(group).rates(self.threshold)
        )

    def values(self, group: str) -> dict[str, Any]:
        """Return the rates and the AUC as shares, with ``None`` for any that lack."""
        found = {**self.rates(group), "auc": self.trials(group).auc()}
        values = {name: rate.value for name, rate in found.items() if rate}
        by_type = {
            name.removeprefix("apcer/"): value
            for name, value in values.items()
            if name.startswith("apcer/")
        }
        return {"apcer_by_type": by_type, **{n: values.get(n) for n in (*RATES, "auc")}}
