# bob pad vanilla-pad demo own_network.py -o own
from torch import nn
from torch.nn.functional import softplus

from bob_fas_cmfl import PadPipeline, TorchEstimator


class SmallNet(TorchEstimator):
    def build_module(self, planes):
        return nn.Sequential(
            nn.Conv2d(planes, 16, 5, stride=2),
            nn.ReLU(),
            nn.AdaptiveMaxPool2d(4),
            nn.Flatten(),
            nn.Linear(16 * 4 * 4, 1),
        )

    def loss(self, logits, labels):
        margins = logits[:, 0] * (2 * labels - 1)
        return softplus(1 - margins).mean()


pipeline = PadPipeline.around(SmallNet(channels=("rgb", "depth"), epochs=40))
