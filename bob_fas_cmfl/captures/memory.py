"""A capture whose channels are arrays in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Source
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.errors import CaptureError


@dataclass(frozen=True)
class Arrays(Source):
    """Colour as 3 x H x W, any other channel as H x W; or a video of such frames."""

    arrays: Mapping[str, Any]

    reproducible = False

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.arrays)

    def indices(self) -> Sequence[int]:
        return range(len(self._videos()[COLOUR]))

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        videos = self._videos()
        for index in indices:
            yield Frame(index, {name: video[index] for name, video in videos.items()})

    def _videos(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(array) for name, array in self.arrays.items()}
        colour = arrays.pop(COLOUR)
        if colour.dtype != np.uint8:
            raise CaptureError(
                f"the array holds {colour.dtype} values; give uint8 from 0 to 255, as "
                "(image * 255).round().astype('uint8') makes of values from 0 to 1"
            )
        if colour.ndim not in (3, 4) or colour.shape[-3] != 3 or not colour.size:
            raise CaptureError(
                f"the array has the shape {colour.shape}; give 3 x height x width in "
                "R, G, B order, as np.moveaxis(image, -1, -3) makes of channels last"
            )
        due = (*colour.shape[:-3], *colour.shape[-2:])
        for name, array in arrays.items():
            if array.shape != due or array.dtype.kind not in "uif":
                raise CaptureError(
                    f"{name} holds {array.dtype} values of shape {array.shape}; give "
                    f"numbers of shape {due}, registered to the colour frame"
                )
        videos = {name: array.reshape(-1, *due[-2:]) for name, array in arrays.items()}
        frames = colour.reshape(-1, *colour.shape[-3:])
        return {COLOUR: frames.transpose(0, 2, 3, 1), **videos}
