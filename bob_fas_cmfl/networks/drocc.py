"""DROCC (Goyal et al., ICML 2020): negatives found by gradient ascent on the input."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from bob_fas_cmfl.networks.base import Network, Objective

# DROCC measures distances on standardised data. This is about one deviation of pixels.
GREY_LEVELS_PER_UNIT = 58.0
_PROJECT_EVERY = 10


@dataclass(frozen=True)
class Ascent:
    """The search for negatives, with the parameters of :class:`DROCC`."""

    radius: float | None
    gamma: float
    steps: int
    step_size: float


class DroccObjective(Objective):
    """Accept each face, and reject the most convincing point in a shell around it."""

    def __init__(self, network: Network, ascent: Ascent, weight: float) -> None:
        super().__init__()
        self.network = network
        self.ascent = ascent
        self.weight = weight

    def train(self, mode: bool = True) -> "DroccObjective":
        """Keep any batch statistics, which the search's passes would overwrite."""
        super().train(mode)
        self.network.eval()
        return self

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        rejected = self._loss(inputs, self.search(inputs), target=0)
        return self._loss(inputs, None, target=1) + self.weight * rejected

    def search(self, faces: Tensor) -> Tensor:
        """Return an offset for each face, N x pixels, with its length in the shell."""
        ascent = self.ascent
        offsets = torch.randn(len(faces), faces[0].numel(), device=faces.device)
        radius = ascent.radius or math.sqrt(offsets.shape[1]) / 2
        for step in range(1, ascent.steps + 1):
            loss = self._loss(faces, offsets.requires_grad_(), target=0)
            (gradient,) = torch.autograd.grad(loss, offsets)
            # A gradient of zero, as at a saturated loss, stays zero.
            offsets = offsets.detach() + ascent.step_size * normalize(
                gradient, eps=1e-30
            )
            if step % _PROJECT_EVERY == 0 or step == ascent.steps:
                lengths = offsets.norm(dim=1, keepdim=True)
                offsets *= lengths.clamp(radius, ascent.gamma * radius) / lengths
        return offsets

    def _loss(self, faces: Tensor, offsets: Tensor | None, target: int) -> Tensor:
        if offsets is not None:
            faces = faces + GREY_LEVELS_PER_UNIT * offsets.view(faces.shape)
        logits = self.network(faces)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))
