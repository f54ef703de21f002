"""As many videos of noise as ``VIDEOS`` says, already cropped."""

import os
from dataclasses import dataclass

import numpy as np

from bob_fas_cmfl.captures.capture import Frame, Source
from bob_fas_cmfl.databases.base import GROUPS, PadDatabase, Record


@dataclass(frozen=True)
class Noise(Source):
    seed: int

    channels = ("rgb", "depth")

    def indices(self):
        return range(50)

    def read(self, indices):
        random = np.random.default_rng(self.seed)
        for index in indices:
            pixels = random.integers(
                0, 200 + 50 * (self.seed % 2), (32, 32, 4), np.uint8
            )
            yield Frame(
                index, {"rgb": pixels[..., :3], "depth": pixels[..., 3]}, cropped=True
            )


class Videos(PadDatabase):
    name = "noise"

    def list_records(self):
        for n in range(int(os.environ["VIDEOS"])):
            person, attack = n // 20, "" if n % 2 else "print"
            key = f"face-station/01.02.18/{n:06}"
            yield Record(key, str(person), attack, GROUPS[person % 3], Noise(n))
