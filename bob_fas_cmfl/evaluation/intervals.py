"""Confidence intervals that resample subjects, since a person's frames err together.

Each draw gives every subject a random weight (the Bayesian bootstrap; Rubin, 1981).
That alone covers far too little: a few subjects rarely include the one on whom a model
fails. So each end of an interval also gives half a subject's weight to a person who
was not seen, and who is as extreme as can be. With one frame for each subject, the
result is Jeffreys' interval for a proportion, made a little wider.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import betaincinv

CONFIDENCE = 0.95
DRAWS = 2000
MIN_SUBJECTS = 3
# More subjects than this are resampled in as many blocks, which is just as valid.
_MAX_BLOCKS = 500
_UNSEEN_WEIGHT = 0.5


@dataclass(frozen=True)
class Estimate:
    """A share from 0 to 1, or the difference of two.

    Attributes
    ----------
    values
        The figure itself, then its value in each draw.
    modest
        Likewise, for the lower bound. The worst of several rates is biased upwards,
        so there it is the one that is worst in the data, with ``rivals`` to allow for.
    subjects
        How many people its scarcest class has.
    effective
        Likewise, less for people who have unequal numbers of frames.
    floor
        The lowest value that it can take.
    """

    values: np.ndarray
    modest: np.ndarray
    subjects: int
    effective: float
    rivals: int = 1
    floor: float = 0.0

    @property
    def value(self) -> float:
        """The figure itself."""
        return float(self.values[0])

    def interval(self) -> tuple[float, float] | None:
        """Return its bounds, or ``None`` if there are too few subjects."""
        lows, highs = self.modest[1:], self.values[1:]
        if self.subjects < MIN_SUBJECTS or not len(highs):
            return None
        unseen = _unseen_shares(self.effective, len(highs))
        tail = (1 - CONFIDENCE) / 2
        low = np.quantile(lows + unseen * (self.floor - lows), tail / self.rivals)
        high = np.quantile(highs + unseen * (1 - highs), 1 - tail)
        return min(float(low), self.value), max(float(high), self.value)

    def with_values(self, values: np.ndarray) -> Estimate:
        """Return another figure of the same people."""
        return replace(self, values=values, modest=values)

    def minus(self, other: Estimate) -> Estimate:
        """Return the paired difference. Both must come from the same subjects."""
        both = (self.values - other.modest, self.modest - other.values)
        return replace(combined(*both, [self, other]), floor=-1.0)


@lru_cache(maxsize=256)
def _unseen_shares(effective: float, draws: int) -> np.ndarray:
    return betaincinv(_UNSEEN_WEIGHT, effective, (np.arange(draws) + 0.5) / draws)


@lru_cache(maxsize=8)
def _weights(draws: int, blocks: int) -> np.ndarray:
    drawn = np.random.default_rng(0).exponential(size=(draws, blocks))
    return np.vstack([np.ones(blocks), drawn])


def combined(
    values: np.ndarray, modest: np.ndarray, parts: Sequence[Estimate]
) -> Estimate:
    """Return a figure that is no surer than the least sure of its parts."""
    return Estimate(
        values,
        modest,
        min(part.subjects for part in parts),
        min(part.effective for part in parts),
        max(part.rivals for part in parts),
    )


def mean(*rates: Estimate) -> Estimate:
    """Return the mean of rates of the same people."""
    values = np.mean([rate.values for rate in rates], axis=0)
    return combined(values, np.mean([rate.modest for rate in rates], axis=0), rates)


def worst(rates: Sequence[Estimate]) -> Estimate:
    """Return the highest of several rates."""
    values = np.max([rate.values for rate in rates], axis=0)
    modest = max(rates, key=lambda rate: rate.value).values
    return replace(combined(values, modest, rates), rivals=len(rates))


class Resampling:
    """Weights for a table's subjects. Tables of the same people get the same ones."""

    def __init__(self, subjects: pd.Series, draws: int) -> None:
        codes, names = pd.factorize(subjects)
        self.people = np.argsort(np.argsort(np.asarray(names, dtype=object)))[codes]
        self.blocks = min(len(names), _MAX_BLOCKS)
        self.weights = _weights(draws, self.blocks)

    def shares(self, rows: np.ndarray, bins: np.ndarray, count: int) -> Estimate:
        """Return the share of these rows in each of ``count`` bins: draws x bins."""
        people = self.people[rows]
        cells = people % self.blocks * count + bins
        tally = np.bincount(cells, minlength=self.blocks * count).reshape(-1, count)
        totals = self.weights @ tally
        sizes = np.bincount(people).astype(float)
        shares = totals / totals.sum(axis=1, keepdims=True)
        return Estimate(
            shares,
            shares,
            np.count_nonzero(sizes),
            sizes.sum() ** 2 / (sizes**2).sum(),  # Kish's effective size.
        )
