"""A report's plots, as SVG. Each fits a phone's width."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from bob_fas_cmfl.evaluation.tables import one_line
from bob_fas_cmfl.evaluation.trials import Trials

# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000")
_STYLE = {
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,  # Names can hold "$".
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e3e3",
}
_WIDTH = 4.2
_DET_TICKS = np.array([0.1, 1, 5, 20, 50, 80, 95])
_CURVE_POINTS = 600
_MAX_ROWS = 25
_MAX_LABEL = 28

#: A run's scores, and its threshold.
Curves = Mapping[str, tuple[pd.DataFrame, float | None]]


@contextmanager
def _drawing(height: float, output: io.StringIO) -> Iterator[Any]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure = Figure((_WIDTH, height), layout="constrained")
        yield figure.add_subplot()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(output, format="svg", metadata=blank)


def _short(name: str, length: int = _MAX_LABEL) -> str:
    name = one_line(name)
    return name if len(name) <= length else f"…{name[1 - length :]}"


def _errors(trials: Trials, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    attacks, bona_fide = (
        np.sort(trials.scores[rows]) for rows in (trials.attacks, trials.bona_fide)
    )
    apcer = 1 - attacks.searchsorted(thresholds) / len(attacks)
    return apcer, bona_fide.searchsorted(thresholds) / len(bona_fide)


def _telling_thresholds(trials: Trials) -> np.ndarray:
    """Return scores that lie close together in the tails, which a DET enlarges."""
    tail = np.geomspace(1e-5, 0.5, _CURVE_POINTS // 4)
    even = np.linspace(0, 1, _CURVE_POINTS)
    steps = np.concatenate([tail, 1 - tail, even])
    classes = (trials.scores[trials.attacks], trials.scores[trials.bona_fide])
    scores = [np.quantile(scores, steps, method="lower") for scores in classes]
    return np.append(np.unique(scores), np.inf)


def trade_off(runs: Curves, deviates: bool) -> str:
    """Draw the DET curves on normal deviates, or else the ROC curves."""

    def place(apcer: np.ndarray, bpcer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if deviates:  # No error at all is drawn on the edge.
            return ndtri(apcer.clip(5e-4, 0.99)), ndtri(bpcer.clip(5e-4, 0.99))
        return 100 * apcer, 100 * (1 - bpcer)

    output, lines = io.StringIO(), []
    styles = cycle((c, dash) for dash in ("-", "--", ":") for c in _COLOURS)
    with _drawing(3.9 + 0.21 * len(runs), output) as axes:
        for (table, threshold), (colour, dash) in zip(
            runs.values(), styles, strict=False
        ):
            trials = Trials(table)
            curve = place(*_errors(trials, _telling_thresholds(trials)))
            lines += axes.plot(*curve, dash, color=colour, clip_on=False)
            if threshold is not None:
                point = place(*_errors(trials, np.array([threshold])))
                axes.plot(*point, "o", color=colour, clip_on=False, zorder=3)
        if deviates:
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_ticks(ndtri(_DET_TICKS / 100), [f"{t:g}" for t in _DET_TICKS])
        limits = ndtri([4e-4, 0.992]) if deviates else (-1, 101)
        axes.set(xlim=limits, ylim=limits, xlabel="APCER, pooled (%)")
        axes.set_ylabel("BPCER (%)" if deviates else "100 - BPCER (%)")
        axes.grid()
        labels = [_short(name, 44) for name in runs]
        axes.figure.legend(lines, labels, loc="outside lower center", frameon=False)
    return output.getvalue()


def distributions(table: pd.DataFrame, column: str, threshold: float | None) -> str:
    """Draw a histogram for bona fide and for each attack type, each to its own peak."""
    trials = Trials(table, column)
    classes = [("bona fide", trials.bona_fide), *trials.by_type.items()]
    if len(classes) > _MAX_ROWS:
        rest = np.concatenate([rows for _, rows in classes[_MAX_ROWS:]])
        classes[_MAX_ROWS:] = [("all other attacks", rest)]
    finite = trials.scores[np.isfinite(trials.scores)]
    # A few far scores would squeeze all others into one bar. They join the last bars.
    span = np.quantile(finite, [0.005, 0.995]) if len(finite) else np.zeros(2)
    if threshold is not None and np.isfinite(threshold):
        span = np.array([min(span[0], threshold), max(span[1], threshold)])
    margin = max(0.02 * np.ptp(span), 1e-6 * np.abs(span).max(), 1e-12)
    edges = np.linspace(span[0] - margin, span[1] + margin, 51)

    output = io.StringIO()
    with _drawing(0.75 + 0.5 * len(classes), output) as axes:
        for position, (_, rows) in enumerate(classes):
            counts, _ = np.histogram(trials.scores[rows].clip(*span), edges)
            heights = 0.85 * counts / max(counts.max(), 1) - position
            colour = _COLOURS[min(position, 1)]
            axes.stairs(heights, edges, baseline=-position, fill=True, color=colour)
            axes.axhline(-position, color="#bbb", linewidth=0.6)
        if threshold is not None and np.isfinite(threshold):
            axes.axvline(threshold, color="#000", linestyle="--", linewidth=1)
        names = [_short(name, 18) for name, _ in classes]
        axes.set_yticks(0.3 - np.arange(len(classes)), names)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(xlabel="Score", ylim=(1 - len(classes), 1))
    return output.getvalue()


def training_curve(losses: Sequence[float]) -> str:
    """Draw each epoch's mean loss."""
    output = io.StringIO()
    with _drawing(2.2, output) as axes:
        axes.plot(range(1, len(losses) + 1), losses, ".-", color=_COLOURS[0])
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set(xlabel="Epoch", ylabel="Mean loss")
        axes.grid()
    return output.getvalue()
