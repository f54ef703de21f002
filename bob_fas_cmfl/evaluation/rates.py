"""Thresholds and error rates of a score table, by Bob's own definitions.

A table has ``is_bonafide``, ``pai`` (the real attack type) and a score column, in
which ``nan`` marks a failed frame. As in Bob, failed frames count in no rate.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from bob.pad.base.error_utils import calc_threshold
from sklearn.metrics import roc_auc_score

from bob_fas_cmfl.errors import PadError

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


def _split(
    table: pd.DataFrame, column: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    scored = table.dropna(subset=column)
    attacks = scored[~scored.is_bonafide].groupby("pai")[column]
    by_type = {str(name): scores.to_numpy(float) for name, scores in attacks}
    return scored[scored.is_bonafide][column].to_numpy(float), by_type


def choose_threshold(
    dev: pd.DataFrame, criterion: str, column: str = "score"
) -> float | None:
    """Return Bob's threshold, or ``None`` if too few frames have a score."""
    bona_fide, by_type = _split(dev, column)
    attacks = np.concatenate([np.empty(0), *by_type.values()])
    name, _, far = criterion.partition("=")
    # Bob's functions need two scores in each list that they search.
    searched = {"apcer": [bona_fide], "bpcer": list(by_type.values()) or [attacks]}
    lists = searched.get(name[:5], [bona_fide, attacks])
    if not len(bona_fide) or min(map(len, lists)) < 2:
        return None
    far_value = float(far or DEFAULT_FAR)
    return float(calc_threshold(name, bona_fide, by_type.values(), attacks, far_value))


def video_means(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return one row for each capture, with the mean of its scored frames."""
    captures = table.groupby(["video_key", "is_bonafide", "pai"], as_index=False)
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
    bona_fide, by_type = _split(table, column)
    attacks = np.concatenate([np.empty(0), *by_type.values()])
    auc = None
    if len(bona_fide) and len(attacks):
        truth = np.repeat([1, 0], [len(bona_fide), len(attacks)])
        auc = float(roc_auc_score(truth, np.concatenate([bona_fide, attacks])))
    if threshold is None:
        return Rates({}, None, None, None, None, None, auc)

    apcers = {name: float(np.mean(s >= threshold)) for name, s in by_type.items()}
    worst = max(apcers.values(), default=None)
    pooled = float(np.mean(attacks >= threshold)) if len(attacks) else None
    bpcer = float(np.mean(bona_fide < threshold)) if len(bona_fide) else None
    return Rates(
        apcers, worst, pooled, bpcer, _mean(worst, bpcer), _mean(pooled, bpcer), auc
    )


def _mean(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2
