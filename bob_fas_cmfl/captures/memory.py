"""A capture whose frames are arrays, or are loaded by one of Bob's databases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from bob_fas_cmfl.captures.capture import NO_FRAME, Frame, Source
from bob_fas_cmfl.captures.stream import reading
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.errors import CaptureError, unknown_name

_COLOUR_ORDERS = ("rgb", "bgr")


def check_colour_order(order: str | None) -> None:
    """Refuse a mistyped order."""
    if order is not None and order not in _COLOUR_ORDERS:
        raise unknown_name("colour order", order, _COLOUR_ORDERS)


@dataclass(frozen=True)
class Arrays(Source):
    """An image or video in Bob's layout: channels first, with depth fourth if any.

    ``load`` returns it, or a dict of arrays by channel. It is called late, because
    Bob's databases open the file then, and a damaged file must cost that sample only.
    With a ``colour_order``, the colour has its channels last.
    """

    name: str
    load: Callable[[], Any]
    #: Bob's databases do not tell, until the file is opened.
    known_channels: tuple[str, ...] = (COLOUR, DEPTH)
    colour_order: str | None = None

    cache_version = None  # Nothing tells when the arrays change.

    @property
    def channels(self) -> tuple[str, ...]:
        return self.known_channels

    def indices(self) -> Sequence[int]:
        with reading(self.name):
            return list(self._open()[1])

    def read(self, indices: Sequence[int]) -> Iterator[Frame]:
        with reading(self.name):
            videos, positions = self._open()
            for index in indices:
                images = {c: video[positions[index]] for c, video in videos.items()}
                if images[COLOUR] is None:
                    yield Frame(index, {}, faults={COLOUR: NO_FRAME})
                else:
                    yield Frame(index, self._checked(images))

    def _open(self) -> tuple[Mapping[str, Any], dict[int, int]]:
        """Return each channel's frames, and the position of each frame number."""
        if (loaded := self.load()) is None:
            raise CaptureError(f"the database could not load {self.name}")
        videos = loaded if isinstance(loaded, Mapping) else {COLOUR: loaded}
        if not hasattr(videos[COLOUR], "indices") and np.ndim(videos[COLOUR]) < 4:
            videos = {name: [image] for name, image in videos.items()}
        numbers = getattr(videos[COLOUR], "indices", range(len(videos[COLOUR])))
        if not len(numbers) or any(len(v) != len(numbers) for v in videos.values()):
            raise CaptureError(
                f"{self.name} has no frames, or more in one channel than in another"
            )
        return videos, {int(number): i for i, number in enumerate(numbers)}

    def _checked(self, images: Mapping[str, Any]) -> dict[str, np.ndarray]:
        others = {name: np.asarray(image) for name, image in images.items()}
        planes = given = others.pop(COLOUR)
        if planes.ndim == 2:
            planes = np.stack([planes] * 3)
        elif planes.ndim == 3 and self.colour_order:
            planes = np.moveaxis(planes, -1, 0)
        counts = (3,) if self.colour_order else (3, 4)
        if planes.dtype != np.uint8 or planes.ndim != 3 or len(planes) not in counts:
            raise CaptureError(
                f"{self.name} has {given.dtype} values of shape {given.shape}; give "
                "uint8 values from 0 to 255, as 3 x height x width in R, G, B order. "
                'For height x width x 3, state colour_order="rgb", or "bgr" if it '
                "comes from OpenCV"
            )
        if not planes.size:
            raise CaptureError(f"{self.name} has no pixels; check the camera")
        if len(planes) == 4:
            others.setdefault(DEPTH, planes[3])
        for name, image in others.items():
            if image.shape != planes.shape[1:] or image.dtype.kind not in "uif":
                raise CaptureError(
                    f"{name} holds {image.dtype} values of shape {image.shape}; give "
                    f"numbers of shape {planes.shape[1:]}, registered to the colour"
                )
        # OpenCV would copy a view with other strides, slowly, in every later step.
        if given.ndim == 2 or not self.colour_order:
            return {COLOUR: cv2.merge(list(planes[:3])), **others}
        is_bgr = self.colour_order == "bgr"
        colour = cv2.cvtColor(given, cv2.COLOR_BGR2RGB) if is_bgr else given
        return {COLOUR: np.ascontiguousarray(colour), **others}
