"""How paper, a screen or a mask's material changes the picture that it carries."""

import numpy as np
from numpy.random import Generator

from bob_fas_cmfl.simulation.canvas import Canvas, blend, ripple
from bob_fas_cmfl.simulation.imaging import Image


def printed(picture: Image, on: Canvas, rng: Generator) -> Image:
    """Return it softer, with grey blacks, dull whites and an uneven sheen."""
    soft = on.blurred(picture, rng.uniform(0.003, 0.012))
    grey = soft.mean(axis=2, keepdims=True)
    ink = blend(grey, soft, np.float32(rng.uniform(0.5, 1.3))).clip(0, 1)
    ink = _exposed(ink, rng.uniform(0.4, 0.65)) ** rng.uniform(0.8, 1.4)
    black, white = rng.uniform(0.02, 0.22), rng.uniform(0.65, 1)
    sheen = rng.uniform(0, 0.2) * ripple(picture, 3, rng).clip(0)
    return blend(black + (white - black) * ink * _cast(rng, 0.06), 0.9, sheen)


def displayed(picture: Image, room: Image, on: Canvas, rng: Generator) -> Image:
    """Return it bright and bluish, with burnt highlights, reflections and moiré."""
    soft = on.blurred(picture, rng.uniform(0.003, 0.018))
    cold = np.float32(rng.uniform(-0.03, 0.15)) * np.array([-1, 0, 1], np.float32)
    lit = _exposed(soft, rng.uniform(0.4, 0.7)) ** rng.uniform(0.9, 1.7)
    lit = np.tanh(lit * (_cast(rng, 0.08) + cold) * rng.uniform(1.1, 2.2))
    if rng.random() < 0.4:
        frequency = (rng.normal(0, 45, 2)).tolist()
        phase = frequency[0] * on.x + frequency[1] * on.y + 8 * ripple(picture, 3, rng)
        shifts = rng.uniform(0, 2) * np.arange(3, dtype=np.float32)
        lit = lit * (1 + rng.uniform(0.01, 0.07) * np.sin(phase + shifts))
    reflection = on.blurred(room[::-1], 0.04) * rng.uniform(0, 0.25)
    glare = (ripple(picture, 4, rng) - 0.5).clip(0) * rng.uniform(0, 0.7)
    lit = blend(lit.mean(axis=2, keepdims=True), lit, np.float32(rng.uniform(0.8, 1.7)))
    return blend(
        lit.clip(0, 1), 1.0, (reflection + glare + rng.uniform(0, 0.1)).clip(0, 1)
    )


def moulded(picture: Image, on: Canvas, rng: Generator) -> Image:
    """Return it as rubber or plastic: without pores, evenly coloured, and shiny."""
    smooth = on.blurred(picture, rng.uniform(0.012, 0.03))
    shade = smooth.mean(axis=2, keepdims=True)
    paint = on.middle(smooth) / on.middle(shade).clip(0.02)
    even = blend(smooth, shade * paint, np.float32(rng.uniform(0.5, 1)))
    even = _exposed(even, rng.uniform(0.4, 0.7)) * _cast(rng, 0.05)
    shine = (shade - on.blurred(shade, 0.08)).clip(0) * rng.uniform(0, 5)
    return blend(even, 1.0, shine.clip(0, 0.6))


def faithful(picture: Image, reproduced: Image, rng: Generator) -> Image:
    """Keep only some of a medium's faults, since good prints and screens have few."""
    return blend(
        picture, reproduced, np.float32(min(1, rng.uniform(-0.3, 1.3))).clip(0)
    )


def _exposed(picture: Image, level: float) -> Image:
    """Bring a picture half of the way to this mean, as a printer's driver would."""
    return (picture * (level / max(float(picture.mean()), 0.05)) ** 0.5).clip(0, 1)


def _cast(rng: Generator, deviation: float) -> np.ndarray:
    return rng.lognormal(0, deviation, 3).astype(np.float32)
