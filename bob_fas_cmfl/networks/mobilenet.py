"""MobileNetV3-Small (Howard et al., 2019), with timm's names for its weights.

It is built here because importing timm takes longer than a hundred decisions.
"""

from collections import OrderedDict
from copy import deepcopy
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import hardsigmoid, hardswish, linear
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bob_fas_cmfl.networks.base import IMAGENET_STATISTICS, Encoder, InputScaling, widen
from bob_fas_cmfl.networks.folded import compact
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import MOBILENET_LICENCE

# For each block: its kernel, its stride, and its expanded, squeezed and output widths.
_STAGES = (
    [(3, 2, 16, 8, 16)],
    [(3, 2, 72, 0, 24), (3, 1, 88, 0, 24)],
    [(5, 2, 96, 24, 40), (5, 1, 240, 64, 40), (5, 1, 240, 64, 40)],
    [(5, 1, 120, 32, 48), (5, 1, 144, 40, 48)],
    [(5, 2, 288, 72, 96), (5, 1, 576, 144, 96), (5, 1, 576, 144, 96)],
)
_RELU_STAGES = 2
_STEM_WIDTH, _LAST_WIDTH = 16, 576


def _convolution(inputs: int, outputs: int, kernel: int = 1, **options: int) -> Any:
    padding = kernel // 2
    return nn.Conv2d(inputs, outputs, kernel, padding=padding, bias=False, **options)  # type: ignore[arg-type]


def _pointwise(layer: Any, features: Tensor) -> Tensor:
    """Apply a 1 x 1 convolution to N x C, which is faster than on tiny maps."""
    return linear(features, layer.weight.flatten(1), layer.bias)


class _SqueezeExcite(nn.Module):
    def __init__(self, width: int, squeezed: int) -> None:
        super().__init__()
        self.conv_reduce = nn.Conv2d(width, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        squeezed = _pointwise(self.conv_reduce, maps.mean((2, 3))).relu()
        gates = hardsigmoid(_pointwise(self.conv_expand, squeezed))
        return maps * gates[..., None, None]


class _InvertedResidual(nn.Sequential):
    def __init__(self, inputs: int, shape: tuple[int, ...], activation: type) -> None:
        super().__init__()
        kernel, stride, expanded, squeezed, outputs = shape
        self.is_residual = stride == 1 and inputs == outputs
        expands = expanded != inputs
        spatial = _convolution(
            expanded, expanded, kernel, stride=stride, groups=expanded
        )
        layers = [("conv_pw", _convolution(inputs, expanded))] * expands
        for number, (name, layer) in enumerate([*layers, ("conv_dw", spatial)], 1):
            self.add_module(name, layer)
            self.add_module(f"bn{number}", nn.BatchNorm2d(expanded))
            self.add_module(f"act{number}", activation(inplace=True))
        if squeezed:
            self.se = _SqueezeExcite(expanded, squeezed)
        last = "conv_pwl" if expands else "conv_pw"
        self.add_module(last, _convolution(expanded, outputs))
        self.add_module(f"bn{number + 1}", nn.BatchNorm2d(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        return (
            super().forward(maps) + maps if self.is_residual else super().forward(maps)
        )


def _unit(names: tuple[str, str], convolution: nn.Conv2d) -> nn.Sequential:
    norm = nn.BatchNorm2d(convolution.out_channels)
    layers = zip((*names, "act"), (convolution, norm, nn.Hardswish(True)), strict=True)
    return nn.Sequential(OrderedDict(layers))


class MobileNet(Encoder):
    """Gives the features before the classifier, of a picture's first three planes."""

    width = 1024

    def __init__(self) -> None:
        super().__init__()
        self.scaling = InputScaling.from_unit_range(*IMAGENET_STATISTICS)
        stem = _convolution(3, _STEM_WIDTH, 3, stride=2)
        self.model: Any = _unit(("conv_stem", "bn1"), stem)
        self.model.blocks, width = nn.Sequential(), _STEM_WIDTH
        for number, shapes in enumerate(_STAGES):
            activation = nn.ReLU if number < _RELU_STAGES else nn.Hardswish
            self.model.blocks.append(stage := nn.Sequential())
            for shape in shapes:
                stage.append(_InvertedResidual(width, shape, activation))
                width = shape[-1]
        last = _unit(("conv", "bn1"), _convolution(width, _LAST_WIDTH))
        self.model.blocks.append(nn.Sequential(last))
        self.conv_head = nn.Conv2d(_LAST_WIDTH, self.width, 1)

    def trained(self, inputs: Tensor) -> Tensor:
        maps = self.model(self.scaling(inputs[:, :3]))
        return widen(hardswish(_pointwise(self.conv_head, maps.mean((2, 3)))))

    def folded(self, dtype: torch.dtype) -> Encoder:
        folded = deepcopy(self).eval()
        for owner in list(folded.modules()):
            for (name, layer), (after, norm) in pairwise(list(owner.named_children())):
                if isinstance(norm, nn.BatchNorm2d):
                    setattr(owner, name, fuse_conv_bn_eval(layer, norm))  # type: ignore[type-var]
                    delattr(owner, after)
        folded.model = compact(folded.model, dtype)
        return folded

    def load_pretrained(self, file: TensorFile) -> str:
        file.fill(self.model)
        file.under("conv_head.").fill(self.conv_head)
        return MOBILENET_LICENCE
