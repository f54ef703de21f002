"""The channels of a capture, and how they are stacked into one array."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

COLOUR = "rgb"
DEPTH = "depth"
#: The face's surroundings in colour, and a fourth plane that is 255 in the face's box.
SCENE = "scene"
#: The number of planes of each channel that a camera records.
SENSORS = {COLOUR: 3, DEPTH: 1, "infrared": 1, "thermal": 1}
PLANES = {**SENSORS, SCENE: 4}
_NO_DEPTH = 65535


def has_reading(image: np.ndarray, channel: str) -> np.ndarray:
    """Return where a sensor's raw image is no hole."""
    # In metres, a face at arm's length is below 1.
    valid = np.isfinite(image) & (image > 0) if image.dtype.kind == "f" else image > 1
    # In infrared, the highest value is a bright spot.
    return valid & (image != _NO_DEPTH) if channel == DEPTH else valid


def sensors_for(channels: Iterable[str]) -> list[str]:
    """Return the recorded channels that these are made from."""
    return list(dict.fromkeys(COLOUR if name == SCENE else name for name in channels))


def count_planes(channels: Iterable[str]) -> int:
    """Return C, the length of the channel axis once ``channels`` are stacked."""
    return sum(PLANES[name] for name in channels)


def stack_planes(
    images: Mapping[str, np.ndarray], channels: Iterable[str]
) -> np.ndarray:
    """Stack H x W (x 3) images into one C x H x W array, in the order asked for."""
    return np.concatenate(
        [np.atleast_3d(images[name]).transpose(2, 0, 1) for name in channels]
    )


def split_planes(
    stacked: np.ndarray, channels: Sequence[str], axis: int = 0
) -> dict[str, np.ndarray]:
    """Return each channel's planes, which lie along ``axis``."""
    ends = np.cumsum([PLANES[name] for name in channels])
    return dict(zip(channels, np.split(stacked, ends[:-1], axis), strict=True))
