"""A picture of a decision: the crops, what drove the score, and each head's verdict."""

import re
import warnings
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bob_fas_cmfl.channels import split_planes
from bob_fas_cmfl.deployment.detector import Decision, Evidence
from bob_fas_cmfl.deployment.heat_maps import heat_maps
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import PICTURE, PICTURE_MARK

_ACCEPTED, _REJECTED = "#2166ac", "#b2182b"


def picture_name(position: int, filename: str) -> str:
    """Return a name that starts with the row's number: inputs can share theirs."""
    stem = re.sub(r"[^\w.-]", "_", Path(filename).stem)
    return f"{position:04}-{stem[:50]}.png"


def explain(
    model: NeuralEstimator, decision: Decision, evidence: Evidence, path: Path
) -> None:
    """Write the picture. Of a video it shows the frame that ``decision`` names."""
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        if decision.score is None:
            figure = Figure((6.4, 1.8))
            figure.text(
                0.5, 0.4, fill(str(decision.reason), 70), ha="center", va="center"
            )
        else:
            figure = _evidence_figure(model, decision, evidence)
        frame = f", frame {decision.frame}" if decision.frames > 1 else ""
        name = Path(decision.filename).name[-44:]
        figure.suptitle(f"{name}{frame}: {decision.decision}", fontweight="bold")
        with whole_file(path, PICTURE, has_faces=True) as draft:
            figure.savefig(
                draft, format="png", dpi=100, metadata={"Software": PICTURE_MARK}
            )


def _evidence_figure(
    model: NeuralEstimator, decision: Decision, evidence: Evidence
) -> Figure:
    channels = model.head_channels
    crop = evidence.faces[decision.frames // 2].load(channels)
    images = split_planes(crop, channels)
    maps = heat_maps(model, crop)
    heights = [2.7 * len(channels), 0.6 + 0.4 * len(decision.heads)]
    figure = Figure((6.4, sum(heights) + 0.4), layout="constrained")
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=heights).flat

    reach = max(np.abs(heat).max() for heat in maps) or 1
    rows = upper.subplots(len(channels), 2, squeeze=False)
    for position, (name, image) in enumerate(images.items()):
        plain, heated = rows[position]
        image = image[:3]  # A scene's fourth plane only marks the face.
        shown = image.transpose(1, 2, 0).squeeze()
        plain.imshow(shown, cmap="gray", vmin=0, vmax=255)
        plain.set_title(name)
        heated.imshow(image.mean(axis=0), cmap="gray", vmin=0, vmax=255)
        overlay = heated.imshow(
            maps[position % len(maps)],
            cmap="RdBu",
            vmin=-reach,
            vmax=reach,
            alpha=0.7,
            extent=heated.images[0].get_extent(),
            interpolation="bilinear",
        )
        heated.set_title(
            f"What {name} adds" if len(maps) == len(channels) else "What all add"
        )
    for axes in rows.flat:
        axes.set_axis_off()
    scale = upper.colorbar(overlay, ax=rows, shrink=0.6, ticks=[-reach, 0, reach])
    scale.set_ticklabels(["attack", "0", "bona fide"])
    _draw_heads(lower.subplots(), model, decision, evidence.level)
    return figure


def _draw_heads(
    axes: Any, model: NeuralEstimator, decision: Decision, level: str
) -> None:
    margins, labels = [], []
    for head, score in decision.heads.items():
        if (threshold := model.thresholds_.get(head, {}).get(level)) is not None:
            decides = " (decides)" * (head == model.head and len(decision.heads) > 1)
            margins.append(score - threshold)
            labels.append(f"{head}{decides}: {score:.3g} against {threshold:.3g}")
    colours = [_ACCEPTED if margin >= 0 else _REJECTED for margin in margins]
    axes.barh(labels, margins, height=0.6, color=colours)
    axes.axvline(0, color="black", linewidth=1)
    reach = 1.15 * max(map(abs, margins)) or 1
    axes.set(xlim=(-reach, reach), xlabel="Score minus threshold")
    axes.invert_yaxis()
