"""A report's plots, as SVG or PDF. Each fits a phone's width, and a paper's column."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.tables import one_line
from bob_fas_cmfl.evaluation.trials import Trials

# Blue is always bona fide, and vermilion an attack. People with colour blindness can
# tell those two apart (Okabe and Ito). Runs have other colours, and differ in dashes.
_BONA_FIDE, _ATTACK = "#0072b2", "#d55e00"
_RUNS = ("#000000", "#009e73", "#cc79a7", "#7f3fbf", "#999999", "#8c6d31", "#b5bd22")
_STYLE = {
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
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


class Form(NamedTuple):
    """``"svg"`` or ``"pdf"``, and whether ``$...$`` in a name is maths."""

    kind: str
    maths: bool = False


@contextmanager
def _drawing(height: float, form: Form, output: io.BytesIO) -> Iterator[Any]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "text.parse_math": form.maths})  # type: ignore[dict-item]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure = Figure((_WIDTH, height), layout="constrained")
        yield figure.add_subplot()
        dated = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",)}
        try:
            figure.savefig(
                output, format=form.kind, metadata=dict.fromkeys(dated[form.kind])
            )
        except ValueError as error:
            if not form.maths:
                raise
            raise PadError(f"A label's maths cannot be drawn:{error}") from error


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


def trade_off(runs: Curves, deviates: bool, form: Form) -> bytes:
    """Draw the DET curves on normal deviates, or else the ROC curves."""

    def place(apcer: np.ndarray, bpcer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if deviates:  # No error at all is drawn on the edge.
            return ndtri(apcer.clip(5e-4, 0.99)), ndtri(bpcer.clip(5e-4, 0.99))
        return 100 * apcer, 100 * (1 - bpcer)

    output, lines = io.BytesIO(), []
    styles = zip(cycle(_RUNS), cycle(("-", "--", ":")), strict=False)
    with _drawing(3.9 + 0.21 * len(runs), form, output) as axes:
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
        labels = [name if form.maths else _short(name, 44) for name in runs]
        axes.figure.legend(lines, labels, loc="outside lower center", frameon=False)
    return output.getvalue()


def distributions(
    table: pd.DataFrame,
    dev: pd.DataFrame | None,
    column: str,
    threshold: float | None,
    form: Form,
) -> bytes:
    """Draw a histogram for each class, to its own peak, with dev's as an outline."""
    classes = _scores_by_class(table, column)
    on_dev = _scores_by_class(dev, column) if dev is not None and column in dev else {}
    scores = np.concatenate([*classes.values(), *(on_dev.get(n, []) for n in classes)])
    finite = scores[np.isfinite(scores)]
    # A few far scores would squeeze all others into one bar. They join the last bars.
    span = np.quantile(finite, [0.005, 0.995]) if len(finite) else np.zeros(2)
    if threshold is not None and np.isfinite(threshold):
        span = np.array([min(span[0], threshold), max(span[1], threshold)])
    margin = max(0.02 * np.ptp(span), 1e-6 * np.abs(span).max(), 1e-12)
    edges = np.linspace(span[0] - margin, span[1] + margin, 51)

    output = io.BytesIO()
    with _drawing(0.75 + 0.5 * len(classes), form, output) as axes:

        def draw(scores: np.ndarray, row: int, **style: Any) -> None:
            counts, _ = np.histogram(scores.clip(*span), edges)
            heights = 0.85 * counts / max(counts.max(), 1) - row
            axes.stairs(heights, edges, baseline=-row, **style)

        for row, (name, own) in enumerate(classes.items()):
            draw(own, row, fill=True, color=_ATTACK if name else _BONA_FIDE)
            if len(on_dev.get(name, ())):
                draw(on_dev[name], row, color="#333", linewidth=0.7, zorder=3)
            axes.axhline(-row, color="#bbb", linewidth=0.6)
        if threshold is not None and np.isfinite(threshold):
            axes.axvline(threshold, color="#000", linestyle="--", linewidth=1)
        names = [_short(name or "bona fide", 18) for name in classes]
        axes.set_yticks(0.3 - np.arange(len(classes)), names)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(
            xlabel="Score" + " (the outline is dev)" * bool(on_dev),
            ylim=(1 - len(classes), 1),
        )
    return output.getvalue()


def _scores_by_class(table: pd.DataFrame, column: str) -> dict[str, np.ndarray]:
    trials = Trials(table, column)
    classes = [("", trials.bona_fide), *trials.by_type.items()]
    if len(classes) > _MAX_ROWS:
        rest = np.concatenate([rows for _, rows in classes[_MAX_ROWS:]])
        classes[_MAX_ROWS:] = [("all other attacks", rest)]
    return {name: trials.scores[rows] for name, rows in classes}


def training_curve(
    losses: Sequence[float], held_out: Sequence[float] | None, form: Form
) -> bytes:
    """Draw each epoch's mean loss."""
    output, epochs = io.BytesIO(), range(1, len(losses) + 1)
    with _drawing(2.2, form, output) as axes:
        axes.plot(epochs, losses, ".-", color="#333", label="Training")
        if held_out:
            axes.plot(epochs, held_out, ".--", color="#999", label="Held-out subjects")
            axes.legend(frameon=False)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set(xlabel="Epoch", ylabel="Mean loss")
        axes.grid()
    return output.getvalue()


def project(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Return N x 2 by t-SNE, as both papers show their embeddings."""
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init="random", random_state=0)
    return tsne.fit_transform(np.array(vectors))


def embeddings(points: np.ndarray, kinds: Sequence[str], form: Form) -> bytes:
    """Draw a point for each capture. Attack types differ in their markers."""
    output, names = io.BytesIO(), sorted(set(kinds))[:_MAX_ROWS]
    with _drawing(3.7 + 0.1 * len(names), form, output) as axes:
        marks = [
            axes.scatter(
                *points[np.array(kinds) == name].T,
                s=14,
                color=_ATTACK if name else _BONA_FIDE,
                marker=marker if name else "o",
                linewidths=0.8,
            )
            for name, marker in zip(names, cycle("xs+^*Dv1"), strict=False)
        ]
        axes.set(xticks=[], yticks=[])
        labels = [_short(name or "bona fide", 18) for name in names]
        axes.figure.legend(
            marks, labels, loc="outside lower center", ncols=2, frameon=False
        )
    return output.getvalue()
