"""One-class networks that learn to tell bona fide features from Gaussian noise."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.base import (
    Encoder,
    Network,
    Objective,
    full_precision,
)
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.wide_linear import WideLinear

Distance = Callable[[Tensor, Tensor], Tensor]


def dense_layers(widths: Sequence[int]) -> nn.Sequential:
    """Return linear layers between these widths, each followed by a ReLU."""
    layers = nn.Sequential()
    for before, after in pairwise(widths):
        layers.append(WideLinear(before, after)).append(nn.ReLU())
    return layers


def euclidean_distance(start: Tensor, end: Tensor) -> Tensor:
    """Return the distances between rows."""
    return (start - end).norm(dim=-1)


def pairwise_confusion(points: Tensor, distance: Distance) -> Tensor:
    """Return the distances between the batch's halves, summed, over its size.

    The last point of an odd batch has no partner.
    """
    half = len(points) // 2
    return distance(points[:half], points[half : 2 * half]).sum() / len(points)


class OneClassNetwork(Network):
    """An encoder whose last stage is trained, more layers, and two logits.

    Class 0 is bona fide, and class 1 the pseudo-negatives.

    Parameters
    ----------
    standardise
        Whether each feature vector is given mean 0 and variance 1.
    """

    def __init__(
        self,
        encoder: Encoder,
        reduction: nn.Module,
        classifier: nn.Module,
        standardise: bool = False,
    ) -> None:
        super().__init__()
        encoder.freeze_early_layers()
        self.encoder = encoder
        self.reduction = reduction
        self.classifier = classifier
        self.standardise = standardise

    def train(self, mode: bool = True) -> "OneClassNetwork":
        """Keep the encoder's batch statistics, which small batches would spoil."""
        super().train(mode)
        self.encoder.eval()
        return self

    def features(self, inputs: Tensor) -> Tensor:
        """Finish the encoder, from the output of its frozen layers."""
        features = self.encoder.trained(inputs)
        if self.standardise:
            return nn.functional.layer_norm(features, features.shape[1:])
        return features

    def embed(self, faces: Tensor) -> Tensor:
        """Return the encoder's features."""
        return self.features(self.encoder.frozen(faces))

    def project(self, reduced: Tensor) -> Tensor:
        """Return the points that the classifier takes."""
        return reduced

    def classify(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features' points, and their two logits."""
        with full_precision(features):
            points = self.project(self.reduction(features))
            return points, self.classifier(points)

    def forward(self, faces: Tensor) -> Tensor:
        """Return the log-odds of bona fide, N x 1."""
        _, logits = self.classify(self.embed(faces))
        return logits[:, :1] - logits[:, 1:]

    def load_pretrained(self, file: TensorFile) -> str:
        """Load the encoder."""
        return self.encoder.load_pretrained(file)


class PseudoNegatives(nn.Module):
    """Gaussian noise around a mean that follows the bona fide features.

    Parameters
    ----------
    mean
        ``"running"``: an average over all batches so far. ``"two-batch"``: over this
        one and the one before it in the epoch. ``"zero"``: it does not follow.
    momentum
        The share of the past in the mean.
    """

    past: Tensor

    def __init__(self, width: int, mean: str, momentum: float, deviation: float):
        super().__init__()
        self.momentum = 1.0 if mean == "zero" else momentum
        self.forgets = mean == "two-batch"
        self.deviation = deviation
        self.register_buffer("past", torch.zeros(width))

    def start_epoch(self) -> None:
        """Forget the last batch, if only that one counts."""
        if self.forgets:
            self.past.zero_()

    @torch.no_grad()
    def forward(self, features: Tensor) -> Tensor:
        """Return one pseudo-negative for each feature vector."""
        present = features.mean(dim=0)
        mean = self.past.lerp(present, 1 - self.momentum)
        self.past = present if self.forgets else mean
        return mean + self.deviation * torch.randn_like(features)


class PseudoNegativeObjective(Objective):
    """Cross-entropy against pseudo-negatives, plus confusion of bona fide features."""

    allows_factors = True

    def __init__(
        self,
        network: OneClassNetwork,
        negatives: PseudoNegatives,
        confusion_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.network = network
        self.negatives = negatives
        self.confusion_weight = confusion_weight
        self.precompute = network.encoder.frozen if network.encoder.splits else None

    def start_epoch(self, progress: float) -> None:
        self.negatives.start_epoch()

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        real = self.network.features(inputs)
        points, logits = self.network.classify(torch.cat([real, self.negatives(real)]))
        classes = torch.arange(2, device=real.device).repeat_interleave(len(real))
        with full_precision(real):
            confusion = self.confusion(real, points)
            entropy = nn.functional.cross_entropy(logits, classes)
        return entropy + self.confusion_weight * confusion

    def confusion(self, real: Tensor, points: Tensor) -> Tensor:
        """Return the loss that removes identity. ``points`` has the noise last."""
        return pairwise_confusion(real, euclidean_distance)
