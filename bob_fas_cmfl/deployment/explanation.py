"""A picture of a decision: the crops, what drove the score, and each head's verdict."""

import re
import warnings
from pathlib import Path
from textwrap import fill
from typing import Any

import cv2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bob_fas_cmfl.captures.shape import MIN_SHAPE
from bob_fas_cmfl.channels import COLOUR, SCENE, split_planes
from bob_fas_cmfl.deployment.decision import Decision, Evidence
from bob_fas_cmfl.deployment.heat_maps import heat_maps
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.evaluation.policy import ATTACK, BONA_FIDE
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import PICTURE, PICTURE_MARK

_ACCEPTED, _REJECTED = "#2166ac", "#b2182b"
# Colours and bars end this far from the threshold, so that all pictures compare.
_REACH = 5
_TITLES = {COLOUR: "The face", SCENE: "The face and its surroundings"}
_SENTENCES = {
    BONA_FIDE: "This looks like a real person.",
    ATTACK: "This looks like a photo, a screen or a mask.",
}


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
            figure = Figure((6.4, 1.4))
        else:
            figure = _evidence_figure(model, decision, evidence)
        frame = f", frame {decision.frame}" if decision.frames > 1 else ""
        name = Path(decision.filename).name[-44:]
        sentence = (
            f"Why: {decision.reason}."
            if decision.reason
            else _SENTENCES[decision.decision]
        )
        title = f"{name}{frame}: {decision.decision}\n{fill(sentence, 70)}"
        figure.suptitle(title, fontsize=11)
        with whole_file(path, PICTURE, has_faces=True) as draft:
            figure.savefig(
                draft, format="png", dpi=100, metadata={"Software": PICTURE_MARK}
            )


def _evidence_figure(
    model: NeuralEstimator, decision: Decision, evidence: Evidence
) -> Figure:
    channels, middle = model.head_channels, decision.frames // 2
    crop = evidence.faces[middle].load(channels)
    margin = evidence.scores[model.head][middle] - decision.threshold
    maps = on_score_scale(heat_maps(model, crop), margin)
    heights = [2.7 * len(channels), 0.6 + 0.4 * len(decision.heads)]
    figure = Figure((6.4, sum(heights) + 0.7), layout="constrained")
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=heights).flat

    rows = upper.subplots(len(channels), 2, squeeze=False)
    for position, (name, planes) in enumerate(split_planes(crop, channels).items()):
        plain, heated = rows[position]
        image = planes[:3]  # A scene's fourth plane only marks the face.
        plain.imshow(image.transpose(1, 2, 0).squeeze(), "gray", vmin=0, vmax=255)
        plain.set_title(_TITLES.get(name, f"Its {name}"), fontsize=10)
        heated.imshow(image.mean(axis=0), "gray", vmin=0, vmax=255)
        overlay = heated.imshow(
            maps[position % len(maps)],
            "RdBu",
            vmin=-_REACH,
            vmax=_REACH,
            alpha=0.7,
            extent=heated.images[0].get_extent(),
            interpolation="bilinear",
        )
        heated.set_title("How each place looks", fontsize=10)
    for axes in rows.flat:
        axes.set_axis_off()
    scale = upper.colorbar(overlay, ax=rows, shrink=0.6, ticks=[-_REACH, 0, _REACH])
    scale.set_ticklabels(["like an\nattack", "unclear", "like a real\nperson"])
    _draw_heads(lower.subplots(), model, decision, evidence.level)
    return figure


def on_score_scale(maps: list[np.ndarray], margin: float) -> list[np.ndarray]:
    """Smooth the maps, and make their mean the score's distance from its threshold."""
    smooth = [
        cv2.GaussianBlur(heat, (0, 0), 0.07 * len(heat)) * heat.size * len(maps)
        for heat in maps
    ]
    return [heat + margin - np.mean([own.mean() for own in smooth]) for heat in smooth]


def _draw_heads(
    axes: Any, model: NeuralEstimator, decision: Decision, level: str
) -> None:
    margins, labels = [], []
    for head, score in decision.heads.items():
        own = (
            model.thresholds_.get(head, {})
            if head in model.heads
            else {level: MIN_SHAPE}
        )
        if (threshold := own.get(level)) is not None:
            decides = " (decides)" * (head == model.head and len(model.heads) > 1)
            margins.append(score - threshold)
            labels.append(f"{head}{decides}: {score:.3g}, needs {threshold:.3g}")
    colours = [_ACCEPTED if margin >= 0 else _REJECTED for margin in margins]
    axes.barh(labels, margins, height=0.6, color=colours)
    axes.axvline(0, color="black", linewidth=1)
    axes.set(xlim=(-_REACH, _REACH), xlabel="How far the score is from the threshold")
    axes.invert_yaxis()
