"""Hyp-OC's network and losses (Narayan and Patel, FG 2024)."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.base import Network, Objective, full_precision, widen
from bob_fas_cmfl.networks.poincare import Ball, PoincareClassifier
from bob_fas_cmfl.networks.vgg import VGG16


def clip_features(features: Tensor, radius: float) -> Tensor:
    """Shorten vectors to ``radius``, which keeps them from the ball's edge."""
    lengths = features.norm(dim=-1, keepdim=True)
    return features * (radius / (lengths + 1e-5)).clamp_max(1)


def pairwise_confusion(points: Tensor, ball: Ball) -> Tensor:
    """Return Hyp-PC (Eq. 8): distances between the batch's halves, over its size.

    The last point of an odd batch has no partner.
    """
    half = len(points) // 2
    return ball.distance(points[:half], points[half : 2 * half]).sum() / len(points)


class HyperbolicNetwork(Network):
    """An encoder, layers that shorten its features, and a Poincaré classifier.

    Class 0 is bona fide, and class 1 the pseudo-negatives.
    """

    def __init__(
        self,
        encoder: VGG16,
        layer_widths: Sequence[int],
        curvature: float,
        clip_radius: float | None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.reduction = nn.Sequential()
        for before, after in pairwise([encoder.width, *layer_widths]):
            self.reduction.append(nn.Linear(before, after)).append(nn.ReLU())
        self.classifier = PoincareClassifier(layer_widths[-1], curvature)
        self.clip_radius = clip_radius

    def embed(self, faces: Tensor) -> Tensor:
        """Return the encoder's features."""
        return self.encoder(faces)

    def classify(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features' points on the ball, and their two logits."""
        reduced = widen(self.reduction(features))
        with full_precision(features):
            if self.clip_radius is not None:
                reduced = clip_features(reduced, self.clip_radius)
            points = self.classifier.place(reduced)
            return points, self.classifier(points)

    def forward(self, faces: Tensor) -> Tensor:
        """Return the log-odds of bona fide, N x 1."""
        _, logits = self.classify(self.embed(faces))
        return logits[:, :1] - logits[:, 1:]

    def load_pretrained(self, path: Path) -> str:
        """Load the encoder."""
        return self.encoder.load_pretrained(path)


class PseudoNegatives(nn.Module):
    """Gaussian noise around a running mean of bona fide features (Algorithm 1)."""

    mean: Tensor

    def __init__(self, width: int, momentum: float, deviation: float) -> None:
        super().__init__()
        self.momentum = momentum
        self.deviation = deviation
        self.register_buffer("mean", torch.zeros(width))

    @torch.no_grad()
    def forward(self, features: Tensor) -> Tensor:
        """Return one pseudo-negative for each feature vector."""
        self.mean.lerp_(features.mean(dim=0), 1 - self.momentum)
        return self.mean + self.deviation * torch.randn_like(features)


class HyperbolicObjective(Objective):
    """Hyp-CE against pseudo-negatives, plus Hyp-PC among bona fide faces."""

    def __init__(
        self,
        network: HyperbolicNetwork,
        negatives: PseudoNegatives,
        confusion_weight: float,
        max_gradient_norm: float | None,
    ) -> None:
        super().__init__()
        self.network = network
        self.negatives = negatives
        self.confusion_weight = confusion_weight
        self.max_gradient_norm = max_gradient_norm
        self.precompute = network.encoder.frozen

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        real = self.network.encoder.trained(inputs)
        points, logits = self.network.classify(torch.cat([real, self.negatives(real)]))
        classes = torch.arange(2, device=real.device).repeat_interleave(len(real))
        with full_precision(real):
            ball = self.network.classifier.ball
            confusion = pairwise_confusion(points[: len(real)], ball)
            entropy = nn.functional.cross_entropy(logits, classes)
        return entropy + self.confusion_weight * confusion

    @torch.no_grad()
    def adjust_gradients(self) -> None:
        """Clip all gradients, then make the classifier's Riemannian (Algorithm 1)."""
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(self.parameters(), self.max_gradient_norm)
        classifier = self.network.classifier
        scale = classifier.ball.gradient_scale(classifier.ball.exp0(classifier.base))
        for parameter in classifier.parameters():
            if parameter.grad is not None:
                parameter.grad *= scale
