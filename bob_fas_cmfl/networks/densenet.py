"""The start of DenseNet-161, as CMFL uses it."""

import re
from collections import OrderedDict
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models import DenseNet

from bob_fas_cmfl.networks.base import Encoder, InputScaling, full_precision, widen
from bob_fas_cmfl.networks.folded import FoldedDenseBlock, compact, in_chunks
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import IMAGENET_LICENCE

_MOMENTUM = 0.1
_LARGEST = tuple(f"denseblock1.denselayer{number}" for number in (4, 5, 6))
_SMALL_BATCH = 16 * 224 * 224
_ROOMY_GPU_BYTES = 14 * 2**30


def _repeating_layers(faces: Tensor) -> tuple[str, ...]:
    """Return the starts of the names of the layers that save memory by repeating work.

    Kept whole, the paper's batch takes 12 GB in bfloat16, and twice that without.
    """
    is_reduced = torch.is_autocast_enabled(faces.device.type)
    if faces[:, 0].numel() <= _SMALL_BATCH * (1 + is_reduced):
        return ()
    gpu = torch.cuda.get_device_properties(faces.device) if faces.is_cuda else None
    is_roomy = gpu is None or gpu.total_memory >= _ROOMY_GPU_BYTES
    return _LARGEST if is_reduced and is_roomy else ("denseblock",)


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
        layers = DenseNet(48, (6, 12, 1), 96).features
        if planes != 3:
            layers.conv0 = nn.Conv2d(planes, 96, 7, stride=2, padding=3, bias=False)
            nn.init.kaiming_normal_(layers.conv0.weight)
        self.layers = nn.Sequential(OrderedDict(list(layers.named_children())[:8]))

    def maps(self, faces: Tensor) -> Tensor:
        """Return the last maps, at a sixteenth of the faces' size."""
        self._save_memory(_repeating_layers(faces) if torch.is_grad_enabled() else ())
        maps = self.scaling(faces)
        for name, layer in self.layers.named_children():
            if name.startswith("transition"):
                norm, relu, reduce, pool = layer.children()
                # Both are linear, and pooling first leaves a quarter of the products.
                maps = reduce(pool(relu(norm(maps))))
            else:
                maps = layer(maps)
        return widen(maps)

    def _save_memory(self, layers: tuple[str, ...]) -> None:
        """Have these dense layers repeat work in the backward pass."""
        for name, layer in cast("Any", self.layers).named_modules():
            if hasattr(layer, "memory_efficient"):
                repeats = layer.memory_efficient = name.startswith(layers)
                # Two updates of the running statistics must equal the usual one.
                layer.norm1.momentum = 1 - (1 - _MOMENTUM) ** (0.5 if repeats else 1)

    def trained(self, inputs: Tensor) -> Tensor:
        """Return the maps, averaged over space."""
        return self.maps(inputs).mean(dim=(2, 3))

    def folded(self, dtype: torch.dtype) -> Encoder:
        return _FoldedTrunk(self, dtype)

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


class _FoldedTrunk(DenseNet161Trunk):
    def __init__(self, trunk: DenseNet161Trunk, dtype: torch.dtype) -> None:
        Encoder.__init__(self)
        stem, norm, relu, pool, *blocks = cast("Any", trunk.layers)
        stem = fuse_conv_bn_eval(stem, norm)
        # Whole pixel values are exact in bfloat16, so the weights do the scaling.
        stem.weight.data /= trunk.scaling.deviation
        rest = (FoldedDenseBlock(*blocks[:2]), FoldedDenseBlock(*blocks[2:]))
        # The maximum and the ReLU can swap places.
        self.layers = compact(nn.Sequential(stem, pool, relu, *rest), dtype)
        self.dtype = dtype

    def maps(self, faces: Tensor) -> Tensor:
        with full_precision(faces):
            return widen(in_chunks(self._maps, faces))

    def _maps(self, faces: Tensor) -> Tensor:
        return self.layers(faces.to(self.dtype, memory_format=torch.channels_last))
