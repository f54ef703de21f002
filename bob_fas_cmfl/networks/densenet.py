"""The start of DenseNet-161, as CMFL uses it."""

import re
from collections import OrderedDict
from pathlib import Path

from torch import nn
from torchvision.models import DenseNet

from bob_fas_cmfl.networks.weights import State, load_exactly


class DenseNet161Trunk(nn.Sequential):
    """The stem and the first two dense blocks with their transitions.

    Gives 384 maps at a sixteenth of the input's size.
    """

    width = 384

    def __init__(self, planes: int) -> None:
        # A token third block makes torchvision add the second transition.
        layers = DenseNet(48, (6, 12, 1), 96, memory_efficient=True).features
        for name, layer in layers.named_modules():
            # Saving memory runs these twice in a step. Two updates of the running
            # statistics at this rate equal the usual one.
            if name.endswith("norm1"):
                layer.momentum = 1 - (1 - layer.momentum) ** 0.5
        if planes != 3:
            layers.conv0 = nn.Conv2d(planes, 96, 7, stride=2, padding=3, bias=False)
            nn.init.kaiming_normal_(layers.conv0.weight)
        super().__init__(OrderedDict(list(layers.named_children())[:8]))

    def load_imagenet(self, state: State, origin: Path) -> None:
        """Load torchvision's or timm's weights. Other stems get the mean kernel."""
        # torchvision's published file has "norm.1" for "norm1", and so on.
        state = {
            re.sub(r"(norm|conv)\.(\d)", r"\1\2", key.removeprefix("features.")): value
            for key, value in state.items()
        }
        planes = self.get_parameter("conv0.weight").shape[1]
        if planes != 3 and "conv0.weight" in state:
            mean_kernel = state["conv0.weight"].mean(dim=1, keepdim=True)
            state["conv0.weight"] = mean_kernel.repeat(1, planes, 1, 1)
        load_exactly(self, state, origin)
