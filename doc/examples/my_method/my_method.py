from torch import nn

from bob_fas_cmfl import PadPipeline, TorchEstimator


class Linear(TorchEstimator):
    cache_version = 1

    def build_module(self, planes):
        return nn.Sequential(
            nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(planes * 64, 1)
        )


pipeline = PadPipeline.around(Linear())
