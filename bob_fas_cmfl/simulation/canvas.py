"""Drawing on a scene, in coordinates that follow its face.

A scene is H x W x 4 in ``float32`` from 0 to 1. Its last plane is 1 in the face's box.
In face coordinates, (0, 0) is the centre of that box and (0.5, 0.5) its lower right
corner. A mask is H x W x 1, from 0 to 1.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from bob_fas_cmfl.simulation.imaging import Image

# Where the eyes and the mouth are in MTCNN's box, on average.
EYES, MOUTH = ((-0.23, -0.11), (0.23, -0.11)), (0, 0.26)

Paint = np.ndarray | np.floating | float


@dataclass(frozen=True)
class Canvas:
    """A scene's colour, and the centre and the sides of its face's box as (x, y)."""

    colour: Image
    centre: np.ndarray
    sides: np.ndarray

    @classmethod
    def of(cls, scene: Image) -> "Canvas":
        """Find the box in a scene's last plane."""
        left, top, width, height = cv2.boundingRect(
            (scene[..., 3] > 0.5).view(np.uint8)
        )
        if not width:
            left, top, (height, width) = 0, 0, scene.shape[:2]
        sides = np.array([width, height], np.float32)
        centre = np.array([left, top], np.float32) + (sides - 1) / 2
        return cls(np.ascontiguousarray(scene[..., :3]), centre, sides)

    def scene(self, colour: Image) -> Image:
        """Return a scene with other colours, and the same box."""
        return np.dstack([colour, np.maximum(abs(self.x), abs(self.y)) <= 0.5])

    @cached_property
    def x(self) -> Image:
        """Each pixel's horizontal face coordinate."""
        across = np.arange(self.colour.shape[1], dtype=np.float32)
        row = (across - self.centre[0]) / self.sides[0]
        return np.tile(row[None, :, None], (len(self.colour), 1, 1))

    @cached_property
    def y(self) -> Image:
        """Each pixel's vertical face coordinate."""
        down = np.arange(len(self.colour), dtype=np.float32)
        column = (down - self.centre[1]) / self.sides[1]
        return np.tile(column[:, None, None], (1, self.colour.shape[1], 1))

    def sample(self, x: Image, y: Image) -> Image:
        """Return the colours at these face coordinates."""
        across, down = (
            (values * side + middle).astype(np.float32)
            for values, side, middle in zip(
                (x, y), self.sides, self.centre, strict=True
            )
        )
        return cv2.remap(
            self.colour, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )

    def inside(self, distance: Image) -> Image:
        """Return the mask where a signed distance is negative, with a smooth edge."""
        return (0.5 - distance * self.sides[0]).clip(0, 1)

    def skin(self) -> np.ndarray:
        """Return the mean colour of the cheeks and the nose."""
        return self.middle(self.colour)

    def middle(self, image: Image) -> np.ndarray:
        """Return an image's mean over the middle of the face."""
        distance = np.hypot(self.x, self.y - 0.08)[..., 0]
        return image[distance <= max(0.3, distance.min())].mean(axis=0)

    def blurred(self, image: Image, radius: float) -> Image:
        """Blur by this share of the face's width."""
        return np.atleast_3d(cv2.GaussianBlur(image, (0, 0), radius * self.sides[0]))


def ellipse(x: Image, y: Image, width: float, height: float) -> Image:
    """Return roughly the signed distance to an ellipse with these half axes."""
    return (np.hypot(x / width, y / height) - 1) * min(width, height)


def rectangle(x: Image, y: Image, reach: np.ndarray, rounding: float = 0) -> Image:
    """Return the signed distance to one that reaches left, right, up and down."""
    left, right, up, down = (float(side) - rounding for side in reach)
    across, along = np.maximum(-x - left, x - right), np.maximum(-y - up, y - down)
    outside = np.hypot(across.clip(0), along.clip(0))
    return outside + np.maximum(across, along).clip(None, 0) - rounding


def tilted(x: Image, y: Image, rng: Generator, angle: float) -> tuple[Image, Image]:
    """Return the coordinates on a plane that is turned, and seen in perspective."""
    turn, (yaw, pitch) = rng.normal(0, angle), rng.normal(0, 0.04, 2).tolist()
    scale = (1 + yaw * x + pitch * y).clip(0.5)
    cosine, sine = float(np.cos(turn)), float(np.sin(turn))
    return (cosine * x - sine * y) / scale, (sine * x + cosine * y) / scale


def ripple(like: Image, cells: int, rng: Generator) -> Image:
    """Return smooth noise of about -1 to 1, with this many bumps across."""
    coarse = rng.uniform(-1, 1, (cells, cells)).astype(np.float32)
    smooth = cv2.resize(coarse, like.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return smooth[..., None]


def blend(under: Paint, over: Paint, mask: Paint) -> Image:
    """Lay one picture or colour over another."""
    return np.asarray(under + (over - under) * mask, np.float32)
