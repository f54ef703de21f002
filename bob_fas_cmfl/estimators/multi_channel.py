"""CMFL's baselines. All learn from two classes, on two or more channels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.shallow import density_boundary, fit_gaussians
from bob_fas_cmfl.estimators.trained import JOINT, TrainedEstimator, channel_names
from bob_fas_cmfl.networks.aggregation import AggregationNetwork, AugmentedObjective
from bob_fas_cmfl.networks.light_cnn import ContrastiveObjective, MultiChannelCNN
from bob_fas_cmfl.networks.pixel_wise import PixelWiseNetwork, PixelWiseObjective
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import FRACTION, POSITIVE, one_of, whole
from bob_fas_cmfl.training.batches import Selection, embed_all
from bob_fas_cmfl.training.loop import Losses, Schedule


@dataclass(kw_only=True, repr=False, eq=False)
class MultiChannelEstimator(TrainedEstimator):
    """A method with one head, which needs every channel, on its own backbone only.

    Parameters
    ----------
    channels
        As for :class:`CMFL`.
    """

    channels: Sequence[str] = ("rgb", "depth")

    head = JOINT
    rules = {**TrainedEstimator.rules, "channels": channel_names(2)}


@dataclass(kw_only=True, repr=False, eq=False)
class MCPixBiS(MultiChannelEstimator):
    """MC-PixBiS (Heusch et al., 2020): channels stacked, and every place supervised.

    Parameters
    ----------
    map_weight
        The map's share of the loss.
    """

    map_weight: float = 0.5
    backbone: str = "densenet161"
    weights: Weights = "imagenet"
    epochs: int = 25
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5

    rules = {
        **MultiChannelEstimator.rules,
        "map_weight": FRACTION,
        "backbone": one_of(backbone),
    }

    def build_network(self, size: tuple[int, int]) -> PixelWiseNetwork:
        return PixelWiseNetwork(sum(self.planes), size)

    def build_objective(self, network: PixelWiseNetwork) -> PixelWiseObjective:
        return PixelWiseObjective(network, self.map_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class MCCNNOCCLGMM(MultiChannelEstimator):
    """MCCNN-OCCL-GMM (George and Marcel, 2020): a mixture on a compact embedding.

    Its weights need faces of 128 pixels, aligned by eyes and mouth.

    Parameters
    ----------
    contrastive_weight, margin
        The one-class contrastive loss's share, and how far it pushes attacks.
    components, ridge
        As for :class:`OCGMM`.
    """

    contrastive_weight: float = 0.5
    margin: float = 3.0
    components: int = 5
    ridge: float = 0.01
    backbone: str = "lightcnn29"
    weights: Weights = "lightcnn"
    epochs: int = 50
    batch_size: int = 32
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5

    rules = {
        **MultiChannelEstimator.rules,
        "contrastive_weight": FRACTION,
        "margin": POSITIVE,
        "components": whole(1),
        "ridge": POSITIVE,
        "backbone": one_of(backbone),
    }

    def build_network(self, size: tuple[int, int]) -> MultiChannelCNN:
        return MultiChannelCNN(self.planes, size)

    def build_objective(self, network: MultiChannelCNN) -> ContrastiveObjective:
        return ContrastiveObjective(network, self.contrastive_weight, self.margin)

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        history = super().learn(network, data)
        bona_fide = Selection(data.faces, np.flatnonzero(data.labels))
        features = embed_all(network, bona_fide, self.runtime(), self.verbose)
        if len(features) > 1 and not np.ptp(features, axis=0).any():
            raise PadError(
                "Training gave every bona fide face the same embedding, so scores "
                "would tie. Lower classifier__learning_rate, or try another seed."
            )
        mixture = (self.components, self.ridge, self.random_state)
        fit_gaussians(network.density, features.astype(np.float64), *mixture)
        network.boundary = density_boundary(network.density, features)
        return history


@dataclass(kw_only=True, repr=False, eq=False)
class MCResNetDLAS(MultiChannelEstimator):
    """MC-ResNetDLAS (Parkin and Grinchuk, 2019): streams joined after every stage.

    It is made for crops of 125 pixels, of which it sees the middle 112. The learning
    rate falls along a cosine.
    """

    backbone: str = "resnet-caffe"
    weights: Weights = "mcs2018"
    epochs: int = 50
    batch_size: int = 128
    learning_rate: float = 2e-5
    weight_decay: float = 0.0

    min_size = 70
    rules = {**MultiChannelEstimator.rules, "backbone": one_of(backbone)}

    def schedule(self) -> Schedule:
        return replace(super().schedule(), betas=(0.5, 0.999), cosine=True)

    def build_network(self, size: tuple[int, int]) -> AggregationNetwork:
        return AggregationNetwork(self.planes, size)

    def build_objective(self, network: AggregationNetwork) -> AugmentedObjective:
        return AugmentedObjective(network)
