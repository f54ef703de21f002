"""A method that trains in milliseconds, and its config, for tests of the engine."""

from torch import nn

from bob_fas_cmfl import PadPipeline, TorchEstimator


class Trivial(TorchEstimator):
    cache_version = 1

    def build_module(self, planes):
        return nn.Sequential(
            nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(planes * 16, 1)
        )


pipeline = PadPipeline.around(Trivial(channels=("rgb", "depth")))
