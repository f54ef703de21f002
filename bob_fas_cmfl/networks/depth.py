"""The networks of ``dino-oc`` with depth: a small one for the shape, and the pair."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from bob_fas_cmfl.networks.base import Network, SingleHeadNetwork, full_precision
from bob_fas_cmfl.networks.objectives import cross_entropy
from bob_fas_cmfl.networks.tensor_files import TensorFile

#: The side at which depth is looked at. A face's shape needs no more.
SHAPE_SIDE = 32
_WIDTH = 64
_SMOOTHING = 0.02


class ShapeNetwork(Network):
    """Four convolutions on a coarse depth crop, which are trained from scratch."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after, stride in (
            (1, 12, 1),
            (12, 24, 2),
            (24, 32, 2),
            (32, 48, 2),
        ):
            convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU()]
        # It is not pooled, because the nose must be where the colour has it.
        dense = nn.Linear(48 * (SHAPE_SIDE // 8) ** 2, _WIDTH)
        self.layers = nn.Sequential(*layers, nn.Flatten(), dense, nn.ReLU())
        self.head = nn.Linear(_WIDTH, 1)

    def embed(self, faces: Tensor) -> Tensor:
        with full_precision(faces):
            coarse = avg_pool2d(faces.float(), max(1, faces.shape[-1] // SHAPE_SIDE))
            coarse = interpolate(coarse, (SHAPE_SIDE, SHAPE_SIDE), mode="bilinear")
            return self.layers(coarse / 64 - 2)

    def forward(self, faces: Tensor) -> Tensor:
        with full_precision(faces):
            return self.head(self.embed(faces))

    def load_pretrained(self, file: TensorFile) -> str:
        raise NotImplementedError


def shape_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return cross-entropy with smoothed labels.

    Clean faces then score little higher than noisy ones, so a threshold carries over.
    """
    return cross_entropy(logits, _SMOOTHING + (1 - 2 * _SMOOTHING) * labels)


class ColourAndDepth(Network):
    """Scores colour and the last plane apart. The joint score is the lower one."""

    def __init__(self, colour: SingleHeadNetwork) -> None:
        super().__init__()
        self.branches: Any = nn.ModuleList([colour, ShapeNetwork()])

    def embed(self, faces: Tensor) -> Tensor:
        colour, shape = self.branches
        return torch.cat([colour.embed(faces[:, :-1]), shape.embed(faces[:, -1:])], 1)

    def forward(self, faces: Tensor) -> Tensor:
        return self.apply_heads(self.embed(faces))

    def apply_heads(self, joined: Tensor) -> Tensor:
        """Return the joint score, the colour's and the depth's."""
        colour, shape = self.branches
        with full_precision(joined):
            scores = colour.head(joined[:, :-_WIDTH]), shape.head(joined[:, -_WIDTH:])
            both = torch.cat([score.float() for score in scores], dim=1)
            return torch.cat([both.amin(dim=1, keepdim=True), both], dim=1)

    def load_pretrained(self, file: TensorFile) -> str:
        return self.branches[0].load_pretrained(file)
