"""The start of DenseNet-161, as CMFL uses it."""

import re
from collections import OrderedDict

from torch import Tensor, nn
from torchvision.models import DenseNet

from bob_fas_cmfl.networks.base import Encoder, InputScaling, widen
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import IMAGENET_LICENCE


class DenseNet161Trunk(Encoder):
    """The stem and the first two dense blocks with their transitions.

    As in the CMFL authors' code, input is divided by 255, with no ImageNet mean.
    """

    width = 384
    stride = 16

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.planes = planes
        self.scaling = InputScaling.from_unit_range()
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
        self.layers = nn.Sequential(OrderedDict(list(layers.named_children())[:8]))

    def maps(self, faces: Tensor) -> Tensor:
        """Return the last maps, at a sixteenth of the faces' size."""
        return widen(self.layers(self.scaling(faces)))

    def trained(self, inputs: Tensor) -> Tensor:
        """Return the maps, averaged over space."""
        return self.maps(inputs).mean(dim=(2, 3))

    def load_pretrained(self, file: TensorFile) -> str:
        """Load torchvision's or timm's weights. Other stems get the mean kernel."""
        # torchvision's published file has "norm.1" for "norm1", and so on.
        state = {
            re.sub(r"(norm|conv)\.(\d)", r"\1\2", key): tensor
            for key, tensor in file.under("features.").state.items()
        }
        if self.planes != 3 and "conv0.weight" in state:
            mean_kernel = state["conv0.weight"].mean(dim=1, keepdim=True)
            state["conv0.weight"] = mean_kernel.repeat(1, self.planes, 1, 1)
        file.fill(self.layers, state)
        return IMAGENET_LICENCE

    def load_numbered(self, file: TensorFile) -> None:
        """Load layers that are named by their position, as the CMFL authors' are."""
        for position, layer in enumerate(self.layers):
            file.under(f"{position}.").fill(layer)
