"""Draws RGB-D pictures of people who do not exist, realistic enough for MTCNN."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Source
from bob_fas_cmfl.channels import COLOUR, DEPTH

SIDE = 112
_GREY = np.array([125, 120, 115])
_PALE, _DARK = np.array([232, 190, 165]), np.array([150, 104, 78])


@dataclass(frozen=True)
class DrawnCapture(Source):
    """A short recording of a drawn face.

    Attributes
    ----------
    person, take
        The seeds of the face, and of its pose, light and noise.
    painted
        Whether streaks of grey paint cover the skin. Depth does not show them.
    flat
        Whether the face is a tilted plane. Colour does not show that.
    """

    person: int
    take: int
    painted: bool = False
    flat: bool = False
    length: int = 2

    @property
    def channels(self) -> tuple[str, ...]:
        return (COLOUR, DEPTH)

    def indices(self) -> Sequence[int]:
        return range(self.length)

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        for index in indices:
            rng = np.random.default_rng([self.person, self.take, index])
            face = _Face(np.random.default_rng(self.person), rng)
            images = {COLOUR: face.colour(self.painted), DEPTH: face.depth(self.flat)}
            yield _DrawnFrame(index, images)


class _DrawnFrame(Frame):
    def thumbnail(self) -> bytes:
        """Give none. All drawn people look alike, and would be reported as a leak."""
        return b""


class _Face:
    """A face in coordinates (x, y) whose unit is the distance between the eyes."""

    def __init__(self, person: np.random.Generator, rng: np.random.Generator):
        self.rng = rng
        self.skin = _PALE + person.uniform() * (_DARK - _PALE)
        self.hair = person.uniform(15, 70) * np.array([1.2, 0.9, 0.7])
        self.width = person.uniform(1.08, 1.22)
        self.mouth = person.uniform(1.05, 1.2)

        rows, columns = np.mgrid[:SIDE, :SIDE]
        eyes = complex(*rng.normal([0.5 * SIDE, 0.42 * SIDE], 2))
        pose = rng.uniform(0.23, 0.27) * SIDE * np.exp(1j * rng.normal(0, 0.06))
        points = (columns + 1j * rows - eyes) / pose
        self.x, self.y = points.real, points.imag

        self.oval = 1 - (self.x / self.width) ** 2 - ((self.y - 0.25) / 1.65) ** 2
        nose = self.spot(0, 0.6, 0.24, 0.22) + 0.6 * self.spot(0, 0.25, 0.16, 0.4)
        sockets = self.spot(0.5, 0, 0.3, 0.2)
        self.relief = np.sqrt(self.oval.clip(0)) + 0.25 * nose - 0.12 * sockets

    def spot(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        """Return a soft ellipse, and its mirror image across the nose."""
        across, down = (np.abs(self.x) - x) / width, (self.y - y) / height
        return np.exp(-(across**2) - down**2)

    def colour(self, painted: bool) -> np.ndarray:
        """Return the lit face on a plain background."""
        rng = self.rng
        down, across = np.gradient(self.relief)
        slope = (1.6 * down + rng.normal(0, 0.8) * across).clip(-0.2, 0.12)
        skin = self.skin * (0.62 + 0.3 * self.relief + slope)[..., None]
        stripes = np.sin(9 * self.y + 4 * self.x + rng.uniform(0, 2 * np.pi))
        if painted:
            skin = 0.3 * skin + 0.7 * _GREY + stripes[..., None] * [-6, 4, 12]
        layers = [
            (self.oval + 0.55 - 0.6 * self.y.clip(0), 8, self.hair),
            (np.minimum(self.oval, self.y + 1.05), 14, skin),
            (self.spot(0.5, 0, 0.34, 0.2), 0.3, 0.45 * self.skin),
            (self.spot(0.5, 0, 0.22, 0.09) - 0.3, 5, np.array([205, 200, 195])),
            (self.spot(0.5, 0, 0.12, 0.11) - 0.3, 5, 0.7 * self.hair),
            (self.spot(0.53, -0.31, 0.32, 0.07) - 0.2, 2, self.hair),
            (self.spot(0.15, 0.73, 0.12, 0.06), 0.8, 0.3 * self.skin),
            (
                self.spot(0, self.mouth, 0.44, 0.14) - 0.3,
                3,
                self.skin * [0.8, 0.5, 0.55],
            ),
            (self.spot(0, self.mouth, 0.42, 0.035), 0.9, 0.25 * self.skin),
        ]
        image = np.ones((SIDE, SIDE, 3)) * rng.uniform(90, 170, 3)
        for shape, sharpness, paint in layers:
            image += (sharpness * shape).clip(0, 1)[..., None] * (paint - image)
        image = cv2.GaussianBlur(image, (0, 0), 0.7) * rng.uniform(0.9, 1.1)
        return (image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)

    def depth(self, flat: bool) -> np.ndarray:
        """Return millimetres, with a sensor's noise and holes."""
        rng = self.rng
        tilt = rng.normal(0, 6) * self.x + rng.normal(0, 6) * self.y
        surface = rng.uniform(450, 750) + tilt - (0 if flat else 65 * self.relief)
        depth = np.where(self.oval > -0.1, surface, 1500)
        depth += rng.normal(0, 1, depth.shape)
        depth[rng.random(depth.shape) < 0.005] = 0
        return depth.round().astype(np.uint16)
