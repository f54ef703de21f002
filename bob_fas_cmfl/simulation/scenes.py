"""Simulating one scene, and filming it with another camera."""

import cv2
import numpy as np
from numpy.random import Generator

from bob_fas_cmfl.channels import PLANES, SCENE
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.simulation import imaging
from bob_fas_cmfl.simulation.attacks import ATTACKS, LOOK_ALIKES
from bob_fas_cmfl.simulation.canvas import Canvas, blend
from bob_fas_cmfl.simulation.imaging import Image

BONA_FIDE = "bona-fide"
KINDS = {BONA_FIDE: lambda face, other, rng: face.colour, **LOOK_ALIKES, **ATTACKS}


def simulate(
    kind: str, scene: np.ndarray, other: np.ndarray, seed: int | list[int] = 0
) -> np.ndarray:
    """Return a scene of this kind, as a random camera would film it.

    Parameters
    ----------
    kind
        An attack: ``"print"``, ``"bent-print"``, ``"screen"``, ``"close-screen"``,
        ``"close-print"``, ``"cut-out"``, ``"paper-mask"``, ``"partial-mask"`` or
        ``"moulded-mask"``. Or a bona fide scene: ``"bona-fide"``, ``"phone-in-hand"``,
        ``"medical-mask"`` or ``"frame-on-wall"``.
    scene, other
        Two bona fide scenes from :class:`FaceCropper`, each ``uint8`` and 4 x H x W.
        The first has the face that is shown, and the second the attacker and the room.
    seed
        Decides everything that is random.

    Returns
    -------
    numpy.ndarray
        A scene of the same shape and type.
    """
    if kind not in KINDS:
        raise unknown_name("kind of scene", kind, KINDS)
    for own in (scene, other):
        if own.dtype != np.uint8 or own.ndim != 3 or len(own) != PLANES[SCENE]:
            raise PadError(
                f"A scene is uint8 and 4 x H x W, not {own.dtype} and {own.shape}. "
                'Get one from FaceCropper, with capture.stack(["scene"])[0].'
            )
    rng = np.random.default_rng(seed)
    face, behind = (
        Canvas.of(own.transpose(1, 2, 0).astype(np.float32) / 255)
        for own in (scene, other)
    )
    staged = face.scene(KINDS[kind](face, behind, rng).clip(0, 1))
    framed = _framed(staged, face, rng)
    framed[..., :3] = _filmed(framed[..., :3], rng)
    return imaging.to_bytes(framed).transpose(2, 0, 1)


def _framed(scene: Image, face: Canvas, rng: Generator) -> Image:
    """Mirror it, and come closer: at times so close that the face fills the frame."""
    size = len(scene)
    nearest = min(size, 1.2 * float(face.sides.max()))
    comes_close = rng.random() < 0.35
    side = round(
        rng.uniform(nearest if comes_close else max(nearest, 0.85 * size), size)
    )
    centre = face.centre + rng.normal(0, 0.06 * side, 2)
    left, top = (centre - side / 2).clip(0, size - side).astype(int)
    cut = cv2.resize(scene[top : top + side, left : left + side], (size, size))
    return np.ascontiguousarray(cut[:, :: rng.choice([1, -1])])


def _filmed(colour: Image, rng: Generator) -> Image:
    """Give it a webcam's or a phone's faults, which say nothing about its class."""
    lit = imaging.relit(colour, rng)
    if rng.random() < 0.5:
        lit = blend(
            lit.mean(axis=2, keepdims=True), lit, np.float32(rng.uniform(0.5, 1.3))
        )
        lit = blend(lit, 0.7, np.float32(rng.uniform(0, 0.2)))
    if rng.random() < 0.25:  # Against the light, cheap cameras crush the shadows.
        lit = ((lit - rng.uniform(0, 0.12)).clip(0) * 1.15) ** rng.uniform(1, 1.7)
    if rng.random() < 0.25:
        lit = lit * rng.lognormal(0, 0.08, 3).astype(np.float32)
    if rng.random() < 0.1:
        lit = lit * rng.uniform(0.15, 0.6)
    if rng.random() < 0.5:  # They smooth the noise away, and sharpen what is left.
        lit = cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.002, 0.007) * len(lit))
        halo = lit - cv2.GaussianBlur(lit, (0, 0), 0.008 * len(lit))
        lit = lit + max(0, rng.uniform(-1.5, 1.5)) * halo
    return imaging.filmed(lit.astype(np.float32), rng, smallest=0.35)
