"""Teaching a small network to answer as a large one does (Beyer et al., 2022).

Both see the same altered picture at every step, so the pictures never run out.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample, mse_loss

from bob_fas_cmfl.networks.base import (
    Objective,
    SingleHeadNetwork,
    full_precision,
    mirror_half,
    to_grey,
)

#: From pictures to N x (1 + D): the teacher's score, and then its embedding.
Teacher = Callable[[Tensor], Tensor]

_MIN_ZOOM, _MAX_TURN = 0.6, math.radians(10)
_MAX_TONE_CHANGE = 0.3
_BLENDED_SHARE = 0.25
# The embedding says far more about a picture than the score, and so steadies it.
_EMBEDDING_WEIGHT = 4


class Distillation(Objective):
    """The squared error on the teacher's standardised score and embedding.

    ``examples`` are some of the teacher's outputs, which fix that standardisation.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, network: SingleHeadNetwork, teacher: Teacher, examples: Tensor
    ) -> None:
        super().__init__()
        self.network, self.teacher = network, teacher
        self.projection = nn.Linear(network.encoder.width, examples.shape[1] - 1)
        deviation, mean = torch.std_mean(examples, dim=0, correction=0)
        self.register_buffer("mean", mean)
        self.register_buffer("deviation", deviation.clamp_min(1e-4))

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        with full_precision(inputs):
            pictures = altered(inputs) if self.training else inputs
        with torch.no_grad():
            targets = (self.teacher(pictures) - self.mean) / self.deviation
        features = self.network.embed(pictures)
        of_score = mse_loss(self.network.apply_heads(features), targets[:, :1])
        of_embedding = mse_loss(self.projection(features).float(), targets[:, 1:])
        return of_score + _EMBEDDING_WEIGHT * of_embedding


def altered(pictures: Tensor) -> Tensor:
    """Return the pictures mirrored, zoomed, turned and toned, and some blended."""

    def spread(*shape: int) -> Tensor:
        return 2 * torch.rand(len(pictures), *shape, device=pictures.device) - 1

    # Squaring keeps most pictures nearly whole, as the cropper gives them.
    zoom = 1 - (1 - _MIN_ZOOM) * spread().square()
    turn = _MAX_TURN * spread() * (1 - zoom) / (1 - _MIN_ZOOM)
    cosine, sine = zoom * turn.cos(), zoom * turn.sin()
    x, y = (1 - zoom) * spread(2).T
    warps = torch.stack([cosine, -sine, x, sine, cosine, y], dim=1).view(-1, 2, 3)
    grid = affine_grid(warps, list(pictures.shape), align_corners=False)
    moved = grid_sample(
        mirror_half(pictures).float(), grid, "bilinear", "reflection", False
    )
    colour, rest = moved[:, :3], moved[:, 3:]
    saturation, contrast, gain = (1 + _MAX_TONE_CHANGE * spread(3, 1, 1)).split(1, 1)
    colour = torch.lerp(to_grey(colour), colour, saturation)
    colour = torch.lerp(colour.mean((1, 2, 3), keepdim=True), colour, contrast) * gain
    share = spread(1, 1, 1).abs() / 2 * (spread(1, 1, 1).abs() < _BLENDED_SHARE)
    colour = torch.lerp(colour, colour.roll(1, 0), share).clamp(0, 255)
    return torch.cat([colour, rest], dim=1)
