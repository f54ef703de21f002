"""What the training loop and the estimators expect of a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.tensor_files import TensorFile

#: The mean and the deviation of ImageNet's colours, on the scale of 0 to 1.
IMAGENET_STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Network(nn.Module, ABC):
    """Maps ``uint8`` faces, N x C x H x W, to embeddings and scores."""

    #: The score from which ``predict`` accepts a face, until a dev group sets one.
    boundary = 0.0

    @abstractmethod
    def embed(self, faces: Tensor) -> Tensor:
        """Return N x D embeddings."""

    @abstractmethod
    def forward(self, faces: Tensor) -> Tensor:
        """Return N x heads scores, higher for bona fide, and never saturating."""

    @abstractmethod
    def load_pretrained(self, file: TensorFile) -> str:
        """Load the starting weights, and return their licence."""


class Encoder(nn.Module, ABC):
    """A backbone with its input scaling: faces from 0 to 255 -> N x ``width``.

    One that can run its frozen layers apart sets ``splits``, and defines ``frozen``.
    """

    width: int
    splits = False

    def frozen(self, faces: Tensor) -> Tensor:
        """Run the layers that :meth:`freeze_early_layers` freezes, if it splits."""
        return faces

    @abstractmethod
    def trained(self, inputs: Tensor) -> Tensor:
        """Run the rest, on the output of :meth:`frozen`."""

    def forward(self, faces: Tensor) -> Tensor:
        return self.trained(self.frozen(faces))

    def folded(self, dtype: torch.dtype) -> "Encoder":
        """Return a faster encoder with the same output, which cannot be trained."""
        return self

    def freeze_early_layers(self) -> None:
        """Leave only the last stage to be trained."""
        raise NotImplementedError

    @abstractmethod
    def load_pretrained(self, file: TensorFile) -> str:
        """Load the weights, and return their licence."""


class SingleHeadNetwork(Network):
    """An encoder, and a module that turns its features into N x 1 scores."""

    def __init__(self, encoder: Encoder, head: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def embed(self, faces: Tensor) -> Tensor:
        return self.encoder(faces)

    def forward(self, faces: Tensor) -> Tensor:
        return self.apply_heads(self.embed(faces))

    def apply_heads(self, features: Tensor) -> Tensor:
        """Return the head's scores of embeddings."""
        with full_precision(features):
            return self.head(features)

    def load_pretrained(self, file: TensorFile) -> str:
        return self.encoder.load_pretrained(file)


class Objective(nn.Module, ABC):
    """How a network is trained: its loss, and what happens around each step.

    Attributes
    ----------
    precompute
        The network's frozen first layers, if it has any and nothing random comes
        before them. They run once per face, and ``forward`` gets their output.
    allows_factors
        Whether wide layers may keep their gradients as two factors, which is faster.
        The objective must then take no gradient in ``forward``, and clip only with
        ``clip_gradients``.
    """

    precompute: Callable[[Tensor], Tensor] | None = None
    allows_factors = False

    @abstractmethod
    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Return one batch's loss. Labels are 1 for bona fide."""

    def optimiser(self) -> torch.optim.Optimizer | None:
        """Return an optimiser to use in place of the schedule's Adam, if any."""
        return None

    def start_epoch(self, progress: float) -> None:
        """Prepare an epoch. ``progress`` is the share of the epochs that is done."""

    def adjust_gradients(self) -> None:
        """Clip or scale the gradients before the optimiser uses them."""

    def mirrored(self, faces: Tensor) -> Tensor:
        """In training, flip half of the faces, all of their channels together."""
        return mirror_half(faces) if self.training else faces


def mirror_half(faces: Tensor) -> Tensor:
    """Flip a random half of N x C x H x W."""
    flipped = torch.rand(len(faces), 1, 1, 1, device=faces.device) < 0.5
    return torch.where(flipped, faces.flip(-1), faces)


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

    @classmethod
    def from_unit_range(
        cls, mean: Sequence[float] = (0.0,), deviation: Sequence[float] = (1.0,)
    ) -> "InputScaling":
        """Divide by 255, and then use this mean and deviation."""
        return cls([255.0 * m for m in mean], [255.0 * d for d in deviation])

    def forward(self, faces: Tensor) -> Tensor:
        """Scale the faces. A mean for three planes turns one plane into three."""
        scaled = (faces.to(self.mean.dtype) - self.mean) / self.deviation
        return scaled.contiguous(memory_format=torch.channels_last)


def full_precision(tensor: Tensor) -> torch.autocast:
    """Switch mixed precision off, for heads: 16-bit scores would collapse into ties."""
    return torch.autocast(tensor.device.type, enabled=False)


def widen(tensor: Tensor) -> Tensor:
    """Return at least 32 bits."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def to_grey(colour: Tensor) -> Tensor:
    """Return N x 1 x H x W luma (ITU-R BT.601) of N x 3 x H x W."""
    red, green, blue = colour.float().split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue
