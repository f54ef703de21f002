"""Hyp-OC: a hyperbolic one-class classifier, trained on bona fide faces only."""

from collections.abc import Sequence

from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.networks.hyperbolic import (
    HyperbolicNetwork,
    HyperbolicObjective,
    PseudoNegatives,
)
from bob_fas_cmfl.networks.vgg import VGG16
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import (
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    one_of,
    optional,
    several,
    whole,
)


class HypOC(NeuralEstimator):
    """The method of Narayan and Patel (FG 2024), with the paper's defaults.

    It reads colour only. ``fit`` skips attacks, and needs no ``y`` if there are none.

    Parameters
    ----------
    curvature
        The paper's c: the ball has curvature ``-c``.
    clip_radius
        Features are shortened to this length before the ball; ``None`` leaves them.
    max_gradient_norm
        The limit on the joint norm of all gradients; ``None`` sets none.
    noise_momentum, noise_deviation
        The paper's α and σ: how slowly the pseudo-negatives' mean follows the bona
        fide features, and their spread. At a momentum of 1 the mean stays at 0.
    confusion_weight
        The weight of Hyp-PC beside Hyp-CE.
    layer_widths
        The layers between the encoder and the ball.
    backbone
        The encoder's network.
    weights
        ``"vggface"`` (**non-commercial research only**), ``"imagenet"``, a file of
        either, or ``None`` for a random start.
    epochs, batch_size, learning_rate, weight_decay
        Adam's schedule. The last epoch is kept.
    random_state
        The seed of the start, the order of the faces and the noise.
    precision, device, verbose
        As for :class:`CMFL`.
    """

    one_class = True
    rules = {
        **NeuralEstimator.rules,
        "curvature": POSITIVE,
        "clip_radius": optional(POSITIVE),
        "max_gradient_norm": optional(POSITIVE),
        "noise_momentum": FRACTION,
        "noise_deviation": POSITIVE,
        "confusion_weight": NOT_NEGATIVE,
        "layer_widths": several(whole(1)),
        "backbone": one_of("vgg16"),
    }

    def __init__(
        self,
        *,
        curvature: float = 0.1,
        clip_radius: float | None = 2.0,
        max_gradient_norm: float | None = 3.0,
        noise_momentum: float = 0.8,
        noise_deviation: float = 1.0,
        confusion_weight: float = 1.0,
        layer_widths: Sequence[int] = (8192, 1000, 512, 128),
        backbone: str = "vgg16",
        weights: Weights = "vggface",
        epochs: int = 60,
        batch_size: int = 8,
        learning_rate: float = 1e-6,
        weight_decay: float = 1e-6,
        random_state: int = 0,
        precision: str = "auto",
        device: str = "auto",
        verbose: bool = True,
    ) -> None:
        self.curvature = curvature
        self.clip_radius = clip_radius
        self.max_gradient_norm = max_gradient_norm
        self.noise_momentum = noise_momentum
        self.noise_deviation = noise_deviation
        self.confusion_weight = confusion_weight
        self.layer_widths = layer_widths
        self.backbone = backbone
        self.weights = weights
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state
        self.precision = precision
        self.device = device
        self.verbose = verbose

    def build_network(self, size: tuple[int, int]) -> HyperbolicNetwork:
        """Return the untrained network."""
        # From a random start, small faces need not pay for a full-sized fc6.
        grid = min(7, min(size) // 32) if self.weights is None else 7
        return HyperbolicNetwork(
            VGG16(grid), self.layer_widths, self.curvature, self.clip_radius
        )

    def build_objective(self, network: HyperbolicNetwork) -> HyperbolicObjective:
        """Return Hyp-CE and Hyp-PC on ``network``."""
        negatives = PseudoNegatives(
            network.encoder.width, self.noise_momentum, self.noise_deviation
        )
        return HyperbolicObjective(
            network, negatives, self.confusion_weight, self.max_gradient_norm
        )
