"""Hyp-OC: a hyperbolic one-class classifier, trained on bona fide faces only."""

from collections.abc import Sequence
from dataclasses import dataclass

from bob_fas_cmfl.estimators.one_class import TrainedOneClassEstimator
from bob_fas_cmfl.estimators.reference import Reference
from bob_fas_cmfl.networks.hyperbolic import HyperbolicNetwork, HyperbolicObjective
from bob_fas_cmfl.networks.pseudo_negatives import PseudoNegatives
from bob_fas_cmfl.parameters import (
    FLAG,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    one_of,
    optional,
    several,
    whole,
)


@dataclass(kw_only=True, repr=False, eq=False)
class AdaptiveNoiseEstimator(TrainedOneClassEstimator):
    """A method whose pseudo-negatives follow the bona fide features.

    Parameters
    ----------
    noise_mean
        ``"running"``: an average over all batches so far. ``"two-batch"``: over this
        one and the one before it in the epoch. ``"zero"``: no adaptive mean.
    noise_momentum, noise_deviation
        The paper's α and σ: the past's share in that mean, and the noise's spread.
    confusion_weight
        The weight of the pairwise confusion loss; 0 removes it.
    layer_widths
        The layers between the encoder and the classifier.
    """

    noise_mean: str = "running"
    noise_momentum: float = 0.8
    noise_deviation: float = 1.0
    confusion_weight: float
    layer_widths: Sequence[int]

    rules = {
        **TrainedOneClassEstimator.rules,
        "noise_mean": one_of("running", "two-batch", "zero"),
        "noise_momentum": FRACTION,
        "noise_deviation": POSITIVE,
        "confusion_weight": NOT_NEGATIVE,
        "layer_widths": several(whole(1)),
    }

    def build_negatives(self, width: int) -> PseudoNegatives:
        """Return the source of the noise."""
        return PseudoNegatives(
            width, self.noise_mean, self.noise_momentum, self.noise_deviation
        )


@dataclass(kw_only=True, repr=False, eq=False)
class HypOC(AdaptiveNoiseEstimator):
    """The method of Narayan and Patel (FG 2024), with the paper's defaults.

    Parameters
    ----------
    hyperbolic
        Whether the classifier and the confusion loss work on the Poincaré ball. If
        not, they are a linear layer and Euclidean distances.
    curvature
        The paper's c: the ball has curvature ``-c``.
    clip_radius
        Features are shortened to this length before the ball; ``None`` leaves them.
    max_gradient_norm, clip_encoder
        The limit on the gradients' joint norm, or ``None``, and whether the encoder's
        count too.
    confusion_distance
        ``"geodesic"``, or ``"arctan"`` for the authors' code's formula.
    riemannian
        Whose gradients get the Riemannian factor: the classifier's ``"parameters"``,
        or the ``"points"`` on the ball.
    vggface_unit_range
        Whether VGGFace weights get pixels from 0 to 1, less a mean meant for 0 to 255,
        as in the authors' code.

    Notes
    -----
    The features *x* are shortened to the radius *r*, and mapped onto the ball::

        clip(x) = min(1, r / |x|) x
        exp(x) = tanh(√c |x|) x / (√c |x|)

    The loss is the cross-entropy of bona fide against Gaussian noise (Hyp-CE), plus the
    mean distance between pairs of bona fide faces (Hyp-PC).

    Examples
    --------
    It needs no labels if all the faces are bona fide.

    >>> import numpy as np
    >>> from bob_fas_cmfl import HypOC
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = HypOC(weights=None, epochs=1, layer_widths=(16, 8), verbose=False)
    >>> model.fit(X).decision_function(X).shape
    (8,)
    """

    hyperbolic: bool = True
    curvature: float = 0.1
    clip_radius: float | None = 2.0
    max_gradient_norm: float | None = 3.0
    clip_encoder: bool = True
    confusion_weight: float = 1.0
    confusion_distance: str = "geodesic"
    riemannian: str = "parameters"
    vggface_unit_range: bool = False
    layer_widths: Sequence[int] = (8192, 1000, 512, 128)

    rules = {
        **AdaptiveNoiseEstimator.rules,
        "hyperbolic": FLAG,
        "curvature": POSITIVE,
        "clip_radius": optional(POSITIVE),
        "max_gradient_norm": optional(POSITIVE),
        "clip_encoder": FLAG,
        "confusion_distance": one_of("geodesic", "arctan"),
        "riemannian": one_of("parameters", "points"),
        "vggface_unit_range": FLAG,
    }
    bfloat16_stages = ("scoring",)
    reference = Reference(
        "hyp-oc",
        parameters={
            "vggface_unit_range": True,
            "confusion_distance": "arctan",
            "noise_mean": "two-batch",
            "riemannian": "points",
            "clip_encoder": False,
            "precision": "float32",
        },
        fixed=("backbone", "layer_widths", "hyperbolic", "curvature", "clip_radius"),
    )

    def build_network(self, size: tuple[int, int]) -> HyperbolicNetwork:
        curvature = self.curvature if self.hyperbolic else None
        return HyperbolicNetwork(
            self.build_encoder(size), self.layer_widths, curvature, self.clip_radius
        )

    def build_objective(self, network: HyperbolicNetwork) -> HyperbolicObjective:
        return HyperbolicObjective(
            network,
            self.build_negatives(network.encoder.width),
            confusion_weight=self.confusion_weight,
            confusion_distance=self.confusion_distance,
            max_gradient_norm=self.max_gradient_norm,
            clip_encoder=self.clip_encoder,
            riemannian=self.riemannian,
        )
