"""How a face would look to another camera, or once recaptured.

Images are H x W x C, in ``float32`` from 0 to 1. Lengths are shares of the crop's side.
"""

import cv2
import numpy as np
from numpy.random import Generator

Image = np.ndarray

# A crop's side is twice the eyes' distance, so this leaves 17 pixels between the eyes.
_SMALLEST_FACE = 0.15


def moved(image: Image, rng: Generator) -> Image:
    """Mirror, turn, zoom and shift a little, as other landmarks would."""
    height, width = image.shape[:2]
    centre, zoom = (width / 2, height / 2), rng.uniform(1, 1.15)
    warp = cv2.getRotationMatrix2D(centre, rng.normal(0, 3), zoom).astype(float)
    warp[:, 2] += rng.normal(0, 0.02 * width, 2)
    return _warped(image[:, :: rng.choice([1, -1])], warp)


def relit(colour: Image, rng: Generator) -> Image:
    """Change the light's side, strength and colour, and the camera's gamma."""
    slope = _resized(rng.random((2, 2, 1), np.float32) - 0.5, colour)
    lit = colour * (1 + rng.uniform(0, 0.6) * slope)
    headroom = 1 / max(float(np.quantile(lit[::8, ::8], 0.9)), 0.01)
    tint = rng.lognormal(0, 0.03, 3).astype(np.float32)
    gain = min(log_uniform(rng, 0.6, 1.8), headroom) * tint
    return (lit * gain).clip(0, 1) ** log_uniform(rng, 0.85, 1.15)


def filmed(colour: Image, rng: Generator, smallest: float = _SMALLEST_FACE) -> Image:
    """Add noise and JPEG's losses, at times to a face that is far from the camera."""
    scale = log_uniform(rng, smallest, 1) if rng.random() < 0.5 else 1
    small = _shrunk(colour, scale)
    noise = rng.standard_normal(small.shape, np.float32)
    pixels = to_bytes(small + noise * log_uniform(rng, 0.002, 0.02) * scale**0.5)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 99))]
    _, file = cv2.imencode(".jpg", pixels[..., ::-1], quality)
    decoded = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))[..., ::-1]
    return _resized(decoded.astype(np.float32) / 255, colour)


def recaptured(colour: Image, rng: Generator) -> Image:
    """Show it on paper or a screen: softer, with grey blacks and flat highlights."""
    soft = cv2.GaussianBlur(colour, (0, 0), rng.uniform(0.002, 0.011) * len(colour))
    relative = (soft / max(float(soft.mean()), 0.05)) ** rng.uniform(1, 1.6)
    black, white = rng.uniform(0, 0.2), rng.uniform(0.55, 0.95)
    return black + (white - black) * np.tanh(relative * rng.uniform(0.8, 1.8))


def to_bytes(image: Image) -> np.ndarray:
    """Return ``uint8`` values."""
    return (255 * image.clip(0, 1)).round().astype(np.uint8)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return low * (high / low) ** rng.random()


def _warped(image: Image, warp: np.ndarray) -> Image:
    # OpenCV warps at most four planes at once.
    size, planes = image.shape[1::-1], image.transpose(2, 0, 1)
    return np.dstack(
        [cv2.warpAffine(p, warp, size, borderMode=cv2.BORDER_REFLECT) for p in planes]
    )


def _shrunk(image: Image, scale: float) -> Image:
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.atleast_3d(small)


def _resized(image: Image, like: Image) -> Image:
    return np.atleast_3d(cv2.resize(image, like.shape[1::-1]))
