"""Whole presentation attacks, and innocent scenes that resemble them.

Each function takes the ``face`` that is shown, an ``other`` scene that gives the room
or the attacker, and a generator. It returns the colours of the new scene, in which the
face stays where it was.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from bob_fas_cmfl.simulation import media
from bob_fas_cmfl.simulation.canvas import (
    EYES,
    MOUTH,
    Canvas,
    blend,
    ellipse,
    rectangle,
    ripple,
    tilted,
)
from bob_fas_cmfl.simulation.imaging import Image

Simulation = Callable[[Canvas, Canvas, Generator], Image]


def held(face: Canvas, other: Canvas, rng: Generator, medium: str) -> Image:
    """Hold a ``"print"``, a ``"bent"`` print or a ``"screen"`` before the camera."""
    x, y = tilted(face.x, face.y, rng, 0.07)
    shading: Image | float = 1.0
    if medium == "bent":
        curve = rng.uniform(0.15, 0.5) * rng.choice([-1, 1]).item()
        x, y = x * (1 + abs(curve) * x**2 / 2), y + curve * x**2 / 3
        shading = (1 - rng.uniform(0.1, 0.5) * (x - rng.normal(0, 0.3)) ** 2).clip(0.4)
    reach = 0.55 + rng.uniform(0, 1.15, 4) * rng.uniform(0.3, 1)
    picture, room = face.sample(x, y), _room(face, other, rng)
    if medium == "screen":
        picture = _with_buttons(picture, face, x, y, reach, rng)
        picture = media.faithful(
            picture, media.displayed(picture, room, face, rng), rng
        )
        room = room * rng.uniform(0.45, 1)  # The camera exposes for the screen.
        border, rounding = rng.uniform(0.01, 0.15), rng.uniform(0.04, 0.16)
        margins, chin = np.full(4, rng.uniform(0.03, 0.14)), rng.uniform(0, 0.5)
        margins[slice(2) if rng.random() < 0.25 else slice(2, 4)] += chin * (chin > 0.2)
    else:
        picture = _on_paper(picture, face, rng)
        border, rounding = rng.uniform(0.65, 0.98), 0.0
        margins = rng.uniform(0.03, 0.35, 4) * (rng.random() < 0.55)
    sheet = blend(np.float32(border), picture, face.inside(rectangle(x, y, reach)))
    outline = rectangle(x, y, reach + margins, rounding)
    laid = _laid_over(room, sheet * shading, face.inside(outline), face, rng)
    for _ in range(rng.integers(3)):
        laid = _with_fingers(laid, face, other, x, y, reach + margins, rng)
    return laid


def close_screen(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Fill the whole frame with a screen, so that no edge shows."""
    picture = face.sample(*tilted(face.x, face.y, rng, 0.04))
    return media.displayed(picture, other.sample(face.x, face.y), face, rng)


def close_print(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Fill the whole frame with a print, so that no edge shows."""
    return media.printed(face.sample(*tilted(face.x, face.y, rng, 0.04)), face, rng)


def cut_out(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Show a print that is cut along the head, and at times along the shoulders."""
    x, y = tilted(face.x, face.y, rng, 0.05)
    outline = ellipse(x, y + 0.13, rng.uniform(0.55, 0.7), rng.uniform(0.66, 0.82))
    if rng.random() < 0.5:
        body = ellipse(x, y - 1.3, rng.uniform(0.9, 1.5), rng.uniform(0.65, 0.85))
        neck = rectangle(x, y - 0.6, np.full(4, 0.36))
        lower_edge = y - rng.uniform(0.9, 1.6)
        outline = np.maximum(np.minimum(outline, np.minimum(body, neck)), lower_edge)
    paper = _on_paper(face.sample(x, y), face, rng)
    if rng.random() < 0.4:  # It is held up, or stands on a table.
        return _laid_over(
            _room(face, other, rng), paper, face.inside(outline), face, rng
        )
    return _worn(paper, outline, face, other, rng, holes=0.5)


def paper_mask(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Wear a printed face, usually with holes for the eyes."""
    x, y = tilted(face.x, face.y, rng, 0.04)
    outline = ellipse(x, y + 0.03, rng.uniform(0.45, 0.62), rng.uniform(0.5, 0.68))
    paper = _on_paper(face.sample(x, y), face, rng)
    creases = np.abs(ripple(paper, 4, rng)) * rng.uniform(0, 0.25)
    return _worn(paper * (1 - creases), outline, face, other, rng, holes=0.75)


def partial_mask(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Wear a print of the upper or the lower part of a face."""
    x, y = tilted(face.x, face.y, rng, 0.05)
    upper, lower = [0.55, 0.55, 0.55, rng.uniform(0.03, 0.2)], [0.5, 0.5, 0.03, 0.55]
    outline = rectangle(x, y, np.array(upper if rng.random() < 0.6 else lower), 0.05)
    paper = _on_paper(face.sample(x, y), face, rng)
    return _worn(paper, outline, face, other, rng, holes=0.4)


def moulded_mask(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Wear a mask of rubber or plastic, whose features are not quite a face's."""
    x, y = (axis + 0.025 * ripple(axis, 10, rng) for axis in (face.x, face.y))
    outline = ellipse(x, y + 0.06, rng.uniform(0.48, 0.62), rng.uniform(0.55, 0.72))
    rubber = media.moulded(face.sample(x, y), face, rng)
    return _worn(rubber, outline, face, other, rng, holes=1)


def phone_in_hand(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Put a phone or a sheet of paper beside a bona fide face."""
    size, side = rng.uniform(0.25, 0.5), rng.choice([-1, 1]).item()
    place = side * (0.55 + size + rng.uniform(0, 0.4)), rng.uniform(0, 1)
    x, y = tilted(face.x - place[0], face.y - place[1], rng, 0.2)
    reach = size * np.array([1, 1, 1.5, 1.5])
    content = media.displayed(
        other.sample(3 * x + 1, 3 * y + 2), face.colour, face, rng
    )
    tone = np.float32(rng.choice([0.06, 0.9]))
    lit = face.inside(rectangle(x, y, reach - 0.05)) * (rng.random() < 0.5)
    mask = face.inside(rectangle(x, y, reach, 0.06))
    laid = _laid_over(face.colour, blend(tone, content, lit), mask, face, rng)
    return _with_fingers(laid, face, face, x, y, reach, rng)


def medical_mask(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Cover the nose and the mouth with plain cloth."""
    x, y = tilted(face.x, face.y, rng, 0.06)
    upper_edge = rng.uniform(0, 0.12) + 0.25 * abs(x) - y
    outline = np.maximum(ellipse(x, y - 0.1, 0.5, 0.47), upper_edge)
    cloth = np.array([[0.06, 0.06, 0.07], [0.85, 0.85, 0.85], [0.5, 0.72, 0.85]])
    pleats = np.sin(rng.uniform(15, 50) * (y + 0.3 * x**2))
    folds = 0.07 * pleats + 0.1 * ripple(x, 9, rng)
    shaded = rng.choice(cloth) * (1 + folds - 1.3 * x**2) * (0.4 + face.skin().mean())
    return _laid_over(face.colour, shaded, face.inside(outline), face, rng)


def frame_on_wall(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Put a picture's frame, or a door's, behind a bona fide person."""
    x, y = tilted(face.x - rng.normal(0, 0.7), face.y + rng.uniform(0, 0.8), rng, 0.03)
    outline = rectangle(x, y, rng.uniform([0.4, 0.4, 0.3, 0.4], [1.3, 1.3, 1, 3]))
    frame = face.inside(abs(outline) - rng.uniform(0.02, 0.08))
    head = ellipse(face.x, face.y + 0.12, 0.72, 0.82)
    person = np.minimum(head, ellipse(face.x, face.y - 1.5, 1.6, 1.1))
    behind = 1 - face.blurred(face.inside(person), 0.03)
    paint = rng.uniform(0, 0.9) * rng.lognormal(0, 0.1, 3).astype(np.float32)
    return blend(face.colour, paint, frame * behind)


#: The attacks by name, in families that the same signs give away.
FAMILIES: tuple[dict[str, Simulation], ...] = (
    {
        "print": partial(held, medium="print"),
        "bent-print": partial(held, medium="bent"),
        "screen": partial(held, medium="screen"),
    },
    {"close-screen": close_screen, "close-print": close_print},
    {
        "cut-out": cut_out,
        "paper-mask": paper_mask,
        "partial-mask": partial_mask,
        "moulded-mask": moulded_mask,
    },
)
ATTACKS = {name: attack for family in FAMILIES for name, attack in family.items()}
#: Bona fide scenes with an attack's edges, so that an edge alone means nothing.
LOOK_ALIKES: dict[str, Simulation] = {
    "phone-in-hand": phone_in_hand,
    "medical-mask": medical_mask,
    "frame-on-wall": frame_on_wall,
}


def _on_paper(picture: Image, on: Canvas, rng: Generator) -> Image:
    return media.faithful(picture, media.printed(picture, on, rng), rng)


def _room(face: Canvas, other: Canvas, rng: Generator) -> Image:
    """Return the attacker and their room, as they show behind what they hold."""
    zoom, (across, down) = rng.uniform(0.7, 1.3), rng.normal(0, 0.5, 2).tolist()
    return other.sample(face.x * zoom + across, face.y * zoom + down)


def _laid_over(
    under: Image, over: Image, mask: Image, on: Canvas, rng: Generator
) -> Image:
    offset = (rng.normal(0, 0.03, 2) * on.sides).astype(int)
    shadow = np.roll(on.blurred(mask, rng.uniform(0.01, 0.05)), offset, (0, 1))
    return blend(under * (1 - rng.uniform(0, 0.6) * shadow), over, mask)


def _worn(
    mask: Image,
    outline: Image,
    face: Canvas,
    other: Canvas,
    rng: Generator,
    holes: float,
) -> Image:
    """Lay a mask over the other person. ``holes`` is the probability of eyeholes."""
    x, y = face.x, face.y
    outline = outline + rng.uniform(0, 0.04) * ripple(outline, 9, rng)
    covered = face.inside(outline + 0.01)
    if rng.random() < holes:
        size, wobble = rng.uniform(0.09, 0.15), 0.015 * ripple(outline, 16, rng)
        cuts = [
            ellipse(x - a, y - b, size, size * rng.uniform(0.35, 0.55)) for a, b in EYES
        ]
        if rng.random() < 0.35:
            cuts.append(
                ellipse(x - MOUTH[0], y - MOUTH[1], 0.19, rng.uniform(0.02, 0.07))
            )
        outline = np.maximum(outline, wobble - np.min(cuts, axis=0))
    wearer = other.sample(x + rng.normal(0, 0.02), y + rng.normal(0, 0.02))
    wearer = wearer * (1 - rng.uniform(0, 0.85) * covered)  # The holes are in shadow.
    if rng.random() < 0.3:  # Scissors leave a white rim.
        mask = blend(mask, 0.85, face.inside(-outline - rng.uniform(0.005, 0.02)))
    worn = _laid_over(wearer, mask, face.inside(outline), face, rng)
    if rng.random() < 0.12:  # Otherwise a medical mask would vouch for its wearer.
        return medical_mask(replace(face, colour=worn), other, rng)
    return worn


def _with_fingers(
    image: Image,
    on: Canvas,
    owner: Canvas,
    x: Image,
    y: Image,
    reach: np.ndarray,
    rng: Generator,
) -> Image:
    """Draw up to four fingers over the left or the right edge of what is held."""
    edge = -float(reach[0]) if rng.random() < 0.5 else float(reach[1])
    start, width = rng.uniform(-0.5, 0.7), rng.uniform(0.08, 0.17)
    x = x - edge - np.sign(edge).item() * rng.uniform(0.05, 0.2)
    y = y + rng.normal(0, 0.3) * x - start
    number = np.round(y / (2.2 * width)).clip(0, int(rng.integers(4)))
    fingers = ellipse(x, y - 2.2 * width * number, 3 * width, width)
    skin = owner.skin() * (0.6 + 0.5 * np.sqrt((-fingers / width).clip(0, 1)))
    return _laid_over(image, skin, on.inside(fingers), on, rng)


def _with_buttons(
    picture: Image, on: Canvas, x: Image, y: Image, reach: np.ndarray, rng: Generator
) -> Image:
    """Draw a viewer's bars above and below some pictures."""
    if rng.random() < 0.6:
        return picture
    bars = rectangle(
        x, y, np.maximum(reach - rng.uniform(0, 0.5, 4) * [0, 0, 1, 1], 0.55)
    )
    tone = rng.choice([0.02, 0.95]).item()
    icons = (ripple(picture, 40, rng) > 0.85) * np.float32(0.5 - tone)
    return blend(tone + icons, picture, on.inside(bars))
