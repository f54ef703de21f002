"""Beyond the papers: linear heads on a frozen DINOv2, trained on altered faces."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from bob_fas_cmfl.estimators.cross_modal import CrossModalEstimator
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.shallow import fit_gaussians
from bob_fas_cmfl.estimators.trained import TrainedEstimator, channel_names
from bob_fas_cmfl.networks.base import Network, SingleHeadNetwork
from bob_fas_cmfl.networks.dinov2 import TOKEN_WIDTH, Dinov2
from bob_fas_cmfl.networks.multi_stream import MultiStreamNetwork
from bob_fas_cmfl.networks.objectives import HeadObjective, least_squares
from bob_fas_cmfl.networks.recapture import RecaptureHead
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import NOT_NEGATIVE, one_of, whole
from bob_fas_cmfl.training.batches import embed_all
from bob_fas_cmfl.training.loop import Schedule, train
from bob_fas_cmfl.training.runtime import Runtime
from bob_fas_cmfl.training.views import Views

_NOVELTY_RIDGE = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class DinoEstimator(TrainedEstimator):
    """The backbone sees each view once, and only linear layers are trained.

    Parameters
    ----------
    views
        How many copies of each face are trained on as other cameras would see it. With
        colour alone, each bona fide face also gives as many simulated recaptures.
    weights
        ``"dinov2"`` (Apache-2.0), its file, or ``None``.
    """

    views: int
    backbone: str = "dinov2-small"
    weights: Weights = "dinov2"
    epochs: int = 30
    batch_size: int = 64
    learning_rate: float = 3e-4

    rules = {**TrainedEstimator.rules, "views": whole(0), "backbone": one_of(backbone)}
    bfloat16_stages = ("training", "scoring")

    def schedule(self) -> Schedule:
        return replace(super().schedule(), cosine=True)

    def finish(self, network: Any, features: np.ndarray, labels: np.ndarray) -> None:
        """Fit whatever else the network has, on the views' features."""

    def learn(self, network: Any, data: TrainingSet) -> list[float]:
        views = Views(
            data.faces, data.labels, self.channels, self.views, self.random_state
        )
        features = embed_all(network, views, self.runtime("training"), self.verbose)
        encoders = [part for part in network.modules() if isinstance(part, Dinov2)]
        own = torch.from_numpy(features).split(Dinov2.width, dim=1)
        for encoder, part in zip(encoders, own, strict=True):
            encoder.standardise(part)
        objective = self.build_objective(network)
        for parameter in objective.parameters():
            nn.init.zeros_(parameter)  # The weight decay keeps the minimum near there.
        how = (self.schedule(), Runtime.choose(self.device, "float32"), self.verbose)
        history = train(objective, features, views.labels, *how, (), data.checkpoint)
        self.finish(network, features, views.labels)
        return history


@dataclass(kw_only=True, repr=False, eq=False)
class DinoOC(DinoEstimator):
    """Learns from bona fide faces alone, against simulated recaptures of them.

    Parameters
    ----------
    novelty_weight
        How much the Mahalanobis distance from the bona fide faces lowers a score.
    """

    views: int = 2
    novelty_weight: float = 0.4
    weight_decay: float = 10.0

    rules = {**DinoEstimator.rules, "views": whole(1), "novelty_weight": NOT_NEGATIVE}
    one_class = True

    def build_network(self, size: tuple[int, int]) -> SingleHeadNetwork:
        head = RecaptureHead(Dinov2.width, TOKEN_WIDTH, self.novelty_weight)
        return SingleHeadNetwork(Dinov2(size), head)

    def build_objective(self, network: Any) -> HeadObjective:
        return HeadObjective(network, network.head.linear.forward, least_squares)

    def finish(self, network: Any, features: np.ndarray, labels: np.ndarray) -> None:
        bona_fide = features[labels == 1, :TOKEN_WIDTH].astype(np.float64)
        fit_gaussians(network.head.density, bona_fide, 1, _NOVELTY_RIDGE, 0)


@dataclass(kw_only=True, repr=False, eq=False)
class DinoCMFL(DinoEstimator, CrossModalEstimator):
    """The cross-modal focal loss, on views of other cameras and depth sensors.

    With one channel it has one branch, one head and plain cross-entropy.
    """

    views: int = 1
    weight_decay: float = 0.1

    rules = {
        **CrossModalEstimator.rules,
        **DinoEstimator.rules,
        "channels": channel_names(1),
    }

    def build_network(self, size: tuple[int, int]) -> Network:
        if len(self.channels) == 1:
            return SingleHeadNetwork(Dinov2(size), nn.Linear(Dinov2.width, 1))
        return MultiStreamNetwork(self.planes, lambda _: Dinov2(size))

    def build_objective(self, network: Any) -> HeadObjective:
        return HeadObjective(network, network.apply_heads, self.build_loss())
