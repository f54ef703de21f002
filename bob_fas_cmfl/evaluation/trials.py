"""Every error rate, defined once: as in Bob, and with its spread over subjects."""

from functools import cached_property

import numpy as np
import pandas as pd
from bob.measure import eer_threshold

from bob_fas_cmfl.evaluation.intervals import (
    Estimate,
    Resampling,
    combined,
    mean,
    worst,
)

_CURVE_BINS = 512


class Trials:
    """A table's scored rows. A figure is ``None`` where it lacks a class.

    Parameters
    ----------
    table
        It has ``is_bonafide``, ``pai`` (the real attack type) and ``column``, in which
        ``nan`` marks a failed row. As in Bob, those count in no rate.
    draws
        How often to resample the subjects in ``claimed_id``, for intervals.
    """

    def __init__(self, table: pd.DataFrame, column: str = "score", draws: int = 0):
        self.scores = table[column].to_numpy(float)
        scored, is_bonafide = ~np.isnan(self.scores), table.is_bonafide.to_numpy(bool)
        self.bona_fide = np.flatnonzero(scored & is_bonafide)
        self.attacks = np.flatnonzero(scored & ~is_bonafide)
        types = table.iloc[self.attacks].groupby("pai", observed=True).indices
        self.by_type = {str(name): self.attacks[types[name]] for name in sorted(types)}
        subjects = table.claimed_id if draws else pd.Series(np.zeros(len(table)))
        self.resampling = Resampling(subjects, draws)

    @property
    def has_both(self) -> bool:
        """Whether both classes have a score."""
        return bool(len(self.bona_fide) and len(self.attacks))

    def rates(self, threshold: float) -> dict[str, Estimate]:
        """Return the rates when scores from ``threshold`` up are accepted."""
        by_type = {
            f"apcer/{name}": self._share(rows, self.scores[rows] >= threshold)
            for name, rows in self.by_type.items()
        }
        rates = dict(by_type)
        if parts := list(by_type.values()):
            rates["apcer_worst"] = worst(parts)
            accepted = self.scores[self.attacks] >= threshold
            rates["apcer_pooled"] = self._share(self.attacks, accepted)
        if len(self.bona_fide):
            rejected = self.scores[self.bona_fide] < threshold
            rates["bpcer"] = self._share(self.bona_fide, rejected)
        if self.has_both:
            rates["acer_worst"] = mean(rates["apcer_worst"], rates["bpcer"])
            rates["hter"] = mean(rates["apcer_pooled"], rates["bpcer"])
        return rates

    def _share(self, rows: np.ndarray, errors: np.ndarray) -> Estimate:
        shares = self.resampling.shares(rows, errors, 2)
        return shares.with_values(shares.values[:, 1])

    def auc(self) -> Estimate | None:
        """Return how often bona fide outscores an attack. Ties count half."""
        if not self.has_both:
            return None
        attacks = np.sort(self.scores[self.attacks])
        bona_fide = np.sort(self.scores[self.bona_fide])
        beaten = [attacks.searchsorted(bona_fide, side) for side in ("left", "right")]
        real, fake = (shares.values for shares in self._histograms)
        drawn = (real * (fake.cumsum(axis=1) - fake / 2)).sum(axis=1)
        return self._around(np.mean(beaten) / len(attacks), drawn)

    def eer(self) -> Estimate | None:
        """Return the HTER at the equal-error threshold of these very scores."""
        if not self.has_both:
            return None
        threshold = eer_threshold(
            self.scores[self.attacks], self.scores[self.bona_fide]
        )
        rejected, stopped = (s.values.cumsum(axis=1) for s in self._histograms)
        crossing = np.abs(rejected - (1 - stopped)).argmin(axis=1)
        drawn = ((rejected + 1 - stopped) / 2)[np.arange(len(crossing)), crossing]
        return self._around(self.rates(threshold)["hter"].value, drawn)

    @cached_property
    def _histograms(self) -> list[Estimate]:
        """Each class's share of each bin, which keeps a draw's cost from growing."""
        classes = (self.bona_fide, self.attacks)
        steps = np.linspace(0, 1, _CURVE_BINS // 2)
        edges = np.unique(
            [np.quantile(self.scores[rows], steps, method="lower") for rows in classes]
        )
        return [
            self.resampling.shares(
                rows, edges.searchsorted(self.scores[rows]), len(edges)
            )
            for rows in classes
        ]

    def _around(self, exact: float, binned: np.ndarray) -> Estimate:
        values = np.append(exact, binned[1:] - binned[0] + exact).clip(0, 1)
        return combined(values, values, self._histograms)
