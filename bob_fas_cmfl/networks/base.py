"""What the training loop and the estimators expect of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn


class Network(nn.Module, ABC):
    """Maps ``uint8`` faces, N x C x H x W, to embeddings and scores."""

    @abstractmethod
    def embed(self, faces: Tensor) -> Tensor:
        """Return N x D embeddings."""

    @abstractmethod
    def forward(self, faces: Tensor) -> Tensor:
        """Return N x heads scores, higher for bona fide, and never saturating."""

    @abstractmethod
    def load_pretrained(self, path: Path) -> str:
        """Load the backbone's starting weights, and return their licence."""


class Objective(nn.Module, ABC):
    """How a network is trained: its loss, and what happens around each step.

    Attributes
    ----------
    precompute
        The network's frozen first layers, if it has any and nothing random comes
        before them. They run once per face, and ``forward`` gets their output.
    """

    precompute: Callable[[Tensor], Tensor] | None = None

    @abstractmethod
    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Return one batch's loss. Labels are 1 for bona fide."""

    def start_epoch(self) -> None:
        """Reset whatever lasts for one epoch."""

    def adjust_gradients(self) -> None:
        """Clip or scale the gradients before the optimiser uses them."""


class InputScaling(nn.Module):
    """Subtracts a mean and divides by a deviation, both on the scale of 0 to 255.

    They are buffers, so that a saved model carries the scaling that it needs.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, faces: Tensor) -> Tensor:
        scaled = (faces.to(self.mean.dtype) - self.mean) / self.deviation
        return scaled.contiguous(memory_format=torch.channels_last)


def full_precision(tensor: Tensor) -> torch.autocast:
    """Switch mixed precision off, for heads: 16-bit scores would collapse into ties."""
    return torch.autocast(tensor.device.type, enabled=False)


def widen(tensor: Tensor) -> Tensor:
    """Return at least 32 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def flip_some(faces: Tensor) -> Tensor:
    """Mirror each face with probability 0.5, all of its channels together."""
    flipped = torch.rand(len(faces), 1, 1, 1, device=faces.device) < 0.5
    return torch.where(flipped, faces.flip(-1), faces)
