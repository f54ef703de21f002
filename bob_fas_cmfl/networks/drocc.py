"""DROCC (Goyal et al., ICML 2020): negatives found by gradient ascent on the input."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from bob_fas_cmfl.networks.base import Encoder, Network, Objective, full_precision
from bob_fas_cmfl.networks.tensor_files import TensorFile

# DROCC measures distances on standardised data. This is about one deviation of pixels.
GREY_LEVELS_PER_UNIT = 58.0
_PROJECT_EVERY = 10


class OneLogitNetwork(Network):
    """An encoder, all of it trained, and a linear layer."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, 1)

    def embed(self, faces: Tensor) -> Tensor:
        return self.encoder(faces)

    def forward(self, faces: Tensor) -> Tensor:
        features = self.embed(faces)
        with full_precision(faces):
            return self.head(features)

    def load_pretrained(self, file: TensorFile) -> str:
        return self.encoder.load_pretrained(file)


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
            (slope,) = torch.autograd.grad(loss, offsets)
            # A slope of zero, as at a saturated loss, stays zero.
            offsets = offsets.detach() + ascent.step_size * normalize(slope, eps=1e-30)
            if step % _PROJECT_EVERY == 0 or step == ascent.steps:
                lengths = offsets.norm(dim=1, keepdim=True)
                offsets *= lengths.clamp(radius, ascent.gamma * radius) / lengths
        return offsets

    def _loss(self, faces: Tensor, offsets: Tensor | None, target: int) -> Tensor:
        if offsets is not None:
            faces = faces + GREY_LEVELS_PER_UNIT * offsets.view(faces.shape)
        logits = self.network(faces)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))
