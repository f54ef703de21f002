"""MC-CNN on LightCNN-29, with the one-class contrastive loss (George and Marcel)."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bob_fas_cmfl.networks.base import (
    InputScaling,
    Network,
    Objective,
    full_precision,
    to_grey,
    widen,
)
from bob_fas_cmfl.networks.densities import Gaussians
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import NO_LICENCE

_ADAPTED_LAYERS = ("conv1", "block1", "group1")
_EMBEDDING = 10


class MaxFeatureMap(nn.Module):
    """A layer with twice the outputs, and the larger of each pair."""

    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.filter = layer
        # From torch's default start, 29 layers give every face the same features.
        nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.maximum(*self.filter(inputs).chunk(2, dim=1))


def _convolution(before: int, after: int, side: int) -> MaxFeatureMap:
    return MaxFeatureMap(nn.Conv2d(before, 2 * after, side, padding=side // 2))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = _convolution(width, width, 3)
        self.conv2 = _convolution(width, width, 3)
        # Start near the identity, since no normalisation keeps the sums from growing.
        nn.init.normal_(self.conv2.filter.weight, std=1e-3)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.conv2(self.conv1(maps))


def light_cnn_29(size: tuple[int, int]) -> nn.Sequential:
    """Return the first version, up to its 256 features, with the published names."""
    layers: dict[str, nn.Module] = {"conv1": _convolution(1, 48, 5)}
    layers["pool0"] = nn.MaxPool2d(2, ceil_mode=True)
    widths = ((48, 96), (96, 192), (192, 128), (128, 128))
    for stage, (before, after) in enumerate(widths, 1):
        blocks = (_Residual(before) for _ in range(stage))
        layers[f"block{stage}"] = nn.Sequential(*blocks)
        layers[f"group{stage}"] = nn.Sequential(
            OrderedDict(
                conv_a=_convolution(before, before, 1),
                conv=_convolution(before, after, 3),
            )
        )
        if stage != 3:
            layers[f"pool{stage}"] = nn.MaxPool2d(2, ceil_mode=True)
    rows, columns = (-(-side // 16) for side in size)
    layers["flatten"] = nn.Flatten()
    layers["fc"] = MaxFeatureMap(nn.Linear(128 * rows * columns, 2 * 256))
    layers["dropout"] = nn.Dropout(0.5)
    return nn.Sequential(OrderedDict(layers))


class MultiChannelCNN(Network):
    """A LightCNN for each channel, ten joint features, and their bona fide density.

    Colour is turned grey.
    """

    def __init__(self, planes: Sequence[int], size: tuple[int, int]) -> None:
        super().__init__()
        self.planes = list(planes)
        self.scaling = InputScaling.from_unit_range()
        self.branches = nn.ModuleList(light_cnn_29(size) for _ in planes)
        self.joint = nn.Linear(256 * len(planes), _EMBEDDING)
        self.binary = nn.Linear(_EMBEDDING, 1)
        self.density = Gaussians()

    def embed(self, faces: Tensor) -> Tensor:
        images = [
            self.scaling(to_grey(image) if image.shape[1] == 3 else image)
            for image in faces.split(self.planes, dim=1)
        ]
        pairs = zip(self.branches, images, strict=True)
        joined = widen(torch.cat([branch(image) for branch, image in pairs], dim=1))
        with full_precision(faces):
            return self.joint(joined).sigmoid()

    def forward(self, faces: Tensor) -> Tensor:
        """Return asinh of the log-likelihood, N x 1.

        An attack's can be minus thousands, where rounding would show in the score.
        """
        embeddings = self.embed(faces)
        with full_precision(faces):
            return self.density(embeddings).float().asinh()

    def load_pretrained(self, file: TensorFile) -> str:
        """Start every branch from the face network. Only its first layers then adapt.

        The grey branch stays as it is: the network was made for such pictures.
        """
        for branch, planes in zip(self.branches, self.planes, strict=True):
            file.fill(branch)
            for name, layer in branch.named_children():
                layer.requires_grad_(planes == 1 and name in _ADAPTED_LAYERS)
        return NO_LICENCE


def one_class_contrastive_loss(
    embeddings: Tensor, labels: Tensor, centre: Tensor, margin: float
) -> Tensor:
    """Pull bona fide embeddings to the centre, and push attacks past the margin."""
    distances = (embeddings - centre).norm(dim=1)
    return (
        torch.where(labels == 1, distances, (margin - distances).relu()).square().mean()
    )


class ContrastiveObjective(Objective):
    """Cross-entropy and the one-class contrastive loss, around a moving centre."""

    centre: Tensor

    def __init__(self, network: MultiChannelCNN, weight: float, margin: float) -> None:
        super().__init__()
        self.network = network
        self.weight = weight
        self.margin = margin
        self.register_buffer("centre", torch.randn(_EMBEDDING))

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        embeddings = self.network.embed(self.mirrored(inputs))
        with full_precision(inputs):
            logits = self.network.binary(embeddings)[:, 0]
            entropy = binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))
            pull = one_class_contrastive_loss(
                embeddings, labels, self.centre, self.margin
            )
        if self.training and labels.any():
            # One shift for all coordinates, as in the authors' code. A centre that
            # follows each of them chases the embeddings into a corner of the sigmoid.
            offsets = embeddings.detach()[labels == 1] - self.centre
            self.centre = self.centre + 0.1 * offsets.mean()
        return (1 - self.weight) * entropy + self.weight * pull
