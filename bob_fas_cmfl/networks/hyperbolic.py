"""What Hyp-OC adds to a one-class network (Narayan and Patel, FG 2024)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.base import Encoder
from bob_fas_cmfl.networks.poincare import PoincareClassifier
from bob_fas_cmfl.networks.pseudo_negatives import (
    OneClassNetwork,
    PseudoNegativeObjective,
    PseudoNegatives,
    dense_layers,
    euclidean_distance,
    pairwise_confusion,
)
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.vgg import VGG16
from bob_fas_cmfl.networks.wide_linear import clip_gradients

_AUTHORS_NAMES = {
    "base": "topoincare.xp",
    "normals": "last_layer.a_vals",
    "offsets": "last_layer.p_vals",
}


def clip_features(features: Tensor, radius: float) -> Tensor:
    """Shorten vectors to ``radius``, which keeps them from the ball's edge."""
    lengths = features.norm(dim=-1, keepdim=True)
    return features * (radius / (lengths + 1e-5)).clamp_max(1)


class HyperbolicNetwork(OneClassNetwork):
    """Shortens the features, and classifies them on the Poincaré ball.

    Without a curvature, the classifier is a linear layer.
    """

    def __init__(
        self,
        encoder: Encoder,
        layer_widths: Sequence[int],
        curvature: float | None,
        clip_radius: float | None,
    ) -> None:
        reduction, width = (
            dense_layers([encoder.width, *layer_widths]),
            layer_widths[-1],
        )
        classifier = (
            PoincareClassifier(width, curvature) if curvature else nn.Linear(width, 2)
        )
        super().__init__(encoder, reduction, classifier)
        self.clip_radius = clip_radius

    def project(self, reduced: Tensor) -> Tensor:
        if self.clip_radius is not None:
            reduced = clip_features(reduced, self.clip_radius)
        if isinstance(self.classifier, PoincareClassifier):
            return self.classifier.project(reduced)
        return reduced

    def load_pretrained(self, file: TensorFile) -> str:
        """Load the encoder, or the authors' whole network with its input scaling."""
        if file.trained_method is None or not isinstance(self.encoder, VGG16):
            return super().load_pretrained(file)
        head = file.under("classifier.")
        head.under("model.").fill(self.reduction)
        names = {theirs: ours for ours, theirs in _AUTHORS_NAMES.items()}
        head.fill(self.classifier, {names.get(k, k): v for k, v in head.state.items()})
        self.encoder.vggface_unit_range = True
        return self.encoder.load_pretrained(file.under("encoder."))


class HyperbolicObjective(PseudoNegativeObjective):
    """Hyp-CE and Hyp-PC, with clipped and Riemannian gradients.

    The parameters are those of :class:`HypOC`.
    """

    def __init__(
        self,
        network: HyperbolicNetwork,
        negatives: PseudoNegatives,
        *,
        confusion_weight: float,
        confusion_distance: str,
        max_gradient_norm: float | None,
        clip_encoder: bool,
        riemannian: str,
    ) -> None:
        super().__init__(network, negatives, confusion_weight)
        self.confusion_distance = confusion_distance
        self.max_gradient_norm = max_gradient_norm
        self.clip_encoder = clip_encoder
        self.riemannian = riemannian

    def confusion(self, real: Tensor, points: Tensor) -> Tensor:
        """Return Hyp-PC (Eq. 8)."""
        classifier = self.network.classifier
        if not isinstance(classifier, PoincareClassifier):
            return pairwise_confusion(points[: len(real)], euclidean_distance)
        ball = classifier.ball
        if self.riemannian == "points" and points.requires_grad:
            scale = ball.gradient_scale(points.detach())
            points.register_hook(lambda gradient: gradient * scale)
        is_geodesic = self.confusion_distance == "geodesic"
        distance = ball.distance if is_geodesic else ball.arctan_distance
        return pairwise_confusion(points[: len(real)], distance)

    @torch.no_grad()
    def adjust_gradients(self) -> None:
        """Clip, then make the classifier's gradients Riemannian (Algorithm 1)."""
        network, classifier = self.network, self.network.classifier
        if self.max_gradient_norm is not None:
            clipped = (
                [network] if self.clip_encoder else [network.reduction, classifier]
            )
            clip_gradients(clipped, self.max_gradient_norm)
        if self.riemannian == "parameters" and isinstance(
            classifier, PoincareClassifier
        ):
            scale = classifier.ball.gradient_scale(
                classifier.ball.expmap0(classifier.base)
            )
            for parameter in classifier.parameters():
                if parameter.grad is not None:
                    parameter.grad *= scale
