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
    """OC-CNN (Oza and Patel, 2019): standardised features against faint noise at 0.

    Parameters
    ----------
    noise_deviation
        The noise's spread.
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
    """AD-fPAD (Baweja et al., 2020): Hyp-OC's Euclidean forerunner.

    Its confusion loss works on the encoder's features.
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
    """DROCC (Goyal et al., 2020): negatives searched for in a shell around each face.

    It trains the whole encoder, and each step of the search costs another pass.

    Parameters
    ----------
    radius, gamma
        The shell reaches from ``radius`` to ``gamma`` times that, in deviations of a
        pixel. ``None`` is half the root of a face's number of values.
    ascent_steps, ascent_step_size
        The search.
    negative_weight
        The paper's μ: the weight of the negatives' loss.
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
