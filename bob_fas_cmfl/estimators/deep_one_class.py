"""Hyp-OC's baselines that train a network."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from bob_fas_cmfl.estimators.hyp_oc import AdaptiveNoiseEstimator
from bob_fas_cmfl.estimators.one_class import TrainedOneClassEstimator
from bob_fas_cmfl.networks.base import SingleHeadNetwork
from bob_fas_cmfl.networks.drocc import Ascent, DroccObjective
from bob_fas_cmfl.networks.pseudo_negatives import (
    OneClassNetwork,
    PseudoNegativeObjective,
    PseudoNegatives,
    dense_layers,
)
from bob_fas_cmfl.parameters import NOT_NEGATIVE, POSITIVE, Rule, optional, whole


@dataclass(kw_only=True, repr=False, eq=False)
class OCCNN(TrainedOneClassEstimator):
    """OC-CNN (Oza and Patel, 2019), which tells bona fide features from faint noise.

    Parameters
    ----------
    noise_deviation
        The standard deviation of the noise, whose mean is 0.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import OCCNN
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> len(OCCNN(weights=None, epochs=2, verbose=False).fit(X).history_)
    2
    """

    noise_deviation: float = 0.01

    rules = {**TrainedOneClassEstimator.rules, "noise_deviation": POSITIVE}

    def build_network(self, size: tuple[int, int]) -> OneClassNetwork:
        encoder = self.build_encoder(size)
        classifier = nn.Linear(encoder.width, 2)
        return OneClassNetwork(encoder, nn.ReLU(), classifier, standardise=True)

    def build_objective(self, network: OneClassNetwork) -> PseudoNegativeObjective:
        noise = PseudoNegatives(network.encoder.width, "zero", 1, self.noise_deviation)
        return PseudoNegativeObjective(network, noise)


@dataclass(kw_only=True, repr=False, eq=False)
class ADFPAD(AdaptiveNoiseEstimator):
    """AD-fPAD (Baweja et al., 2020), the Euclidean forerunner of Hyp-OC.

    Its confusion loss is computed on the encoder's features.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import ADFPAD
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = ADFPAD(weights=None, epochs=1, layer_widths=(16, 8), verbose=False)
    >>> model.fit(X).predict(X).shape
    (8,)
    """

    confusion_weight: float = 3.0
    layer_widths: Sequence[int] = (8192, 1000, 500)

    def build_network(self, size: tuple[int, int]) -> OneClassNetwork:
        encoder = self.build_encoder(size)
        reduction = dense_layers([encoder.width, *self.layer_widths])
        return OneClassNetwork(encoder, reduction, nn.Linear(self.layer_widths[-1], 2))

    def build_objective(self, network: OneClassNetwork) -> PseudoNegativeObjective:
        noise = self.build_negatives(network.encoder.width)
        return PseudoNegativeObjective(network, noise, self.confusion_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class DROCC(TrainedOneClassEstimator):
    """DROCC (Goyal et al., 2020), which makes its own attacks by gradient ascent.

    It searches a shell around each face for the picture that looks most bona fide, and
    learns to reject that. The whole encoder is trained.

    Parameters
    ----------
    radius, gamma
        The shell reaches from ``radius`` to ``gamma`` times that, in standard
        deviations of a pixel. ``None`` is half the square root of the number of values
        in a face.
    ascent_steps, ascent_step_size
        The number and the length of the search's steps. Each step costs another pass
        through the network.
    negative_weight
        The paper's μ, which weights the loss on the pictures that the search finds.

    Notes
    -----
    With the cross-entropy *l* and the network *f*, the loss is::

        l(f(x), 1) + μ max l(f(x + h), 0),  where r ≤ |h| ≤ γ r

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import DROCC
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = DROCC(weights=None, epochs=1, ascent_steps=1, verbose=False)
    >>> model.fit(X).decision_function(X).shape
    (8,)
    """

    radius: float | None = None
    gamma: float = 2.0
    ascent_steps: int = 50
    ascent_step_size: float = 0.001
    negative_weight: float = 1.0

    rules = {
        **TrainedOneClassEstimator.rules,
        "radius": optional(POSITIVE),
        "gamma": Rule(lambda g: POSITIVE.accepts(g) and g >= 1, "1 or more"),
        "ascent_steps": whole(1),
        "ascent_step_size": POSITIVE,
        "negative_weight": NOT_NEGATIVE,
    }

    def build_network(self, size: tuple[int, int]) -> SingleHeadNetwork:
        encoder = self.build_encoder(size)
        return SingleHeadNetwork(encoder, nn.Linear(encoder.width, 1))

    def build_objective(self, network: SingleHeadNetwork) -> DroccObjective:
        ascent = Ascent(
            self.radius, self.gamma, self.ascent_steps, self.ascent_step_size
        )
        return DroccObjective(network, ascent, self.negative_weight)
