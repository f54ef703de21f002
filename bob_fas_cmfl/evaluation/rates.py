"""Thresholds by Bob's criteria, and a score table's rates as plain numbers."""

import re
from dataclasses import dataclass

import pandas as pd
from bob.pad.base.error_utils import calc_threshold

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.trials import Trials

_CRITERION = re.compile(r"eer|min-hter|[ab]pcer[1-9]\d*|far(=0?\.\d+)?")
DEFAULT_FAR = 0.001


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
    keys = ["video_key", "claimed_id", "is_bonafide", "pai"]
    captures = table.groupby(keys, as_index=False, observed=True, sort=False)
    return captures[[column]].mean()


@dataclass(frozen=True)
class Rates:
    """Shares from 0 to 1, each ``None`` where its class or the threshold is lacking."""

    apcer_by_type: dict[str, float]
    apcer_worst: float | None
    apcer_pooled: float | None
    bpcer: float | None
    acer_worst: float | None
    hter: float | None
    auc: float | None


def error_rates(
    table: pd.DataFrame, threshold: float | None, column: str = "score"
) -> Rates:
    """Return the rates when scores from ``threshold`` up are accepted."""
    trials = Trials(table, column)
    estimates = {} if threshold is None else trials.rates(threshold)
    rates = {name: estimate.value for name, estimate in estimates.items()}
    auc = trials.auc()
    return Rates(
        {name: rates[f"apcer/{name}"] for name in trials.by_type if rates},
        apcer_worst=rates.get("apcer_worst"),
        apcer_pooled=rates.get("apcer_pooled"),
        bpcer=rates.get("bpcer"),
        acer_worst=rates.get("acer_worst"),
        hter=rates.get("hter"),
        auc=auc.value if auc else None,
    )
