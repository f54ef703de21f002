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
        Two or more of ``rgb``, ``depth``, ``infrared`` and ``thermal``, in the order of
        the planes of ``X``.
    """

    channels: Sequence[str] = ("rgb", "depth")

    head = JOINT
    rules = {**TrainedEstimator.rules, "channels": channel_names(2)}


@dataclass(kw_only=True, repr=False, eq=False)
class MCPixBiS(MultiChannelEstimator):
    """MC-PixBiS (Heusch et al., 2020), which scores every place on stacked channels.

    Parameters
    ----------
    map_weight
        The paper's λ, which is the share of the loss that comes from the map of scores.

    Notes
    -----
    Both parts of the loss are binary cross-entropies::

        loss = λ · loss of the map + (1 - λ) · loss of the single output

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import MCPixBiS
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 4, 32, 32), np.uint8)
    >>> model = MCPixBiS(weights=None, epochs=1, verbose=False).fit(X, [0, 1] * 4)
    >>> model.decision_function(X).shape
    (8,)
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
    """MCCNN-OCCL-GMM (George and Marcel, 2020), a mixture on a compact embedding.

    Its pretrained weights need faces of 128 pixels, aligned by the eyes and the mouth.

    Parameters
    ----------
    contrastive_weight, margin
        The share λ of the one-class contrastive loss, and the distance *m* to which
        that loss pushes attacks.
    components, ridge
        The number of Gaussians, and the share of the mean variance that is added to
        every variance.

    Notes
    -----
    With an embedding's distance *d* from the bona fide centre, the loss is::

        OCCL = d² for bona fide, and max(0, m - d)² for an attack
        loss = (1 - λ) · cross-entropy + λ · OCCL

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import MCCNNOCCLGMM
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 4, 32, 32), np.uint8)
    >>> model = MCCNNOCCLGMM(weights=None, epochs=0, components=1, verbose=False)
    >>> model.fit(X, [0, 1] * 4).transform(X).shape
    (8, 10)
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

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import MCResNetDLAS
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 4, 70, 70), np.uint8)
    >>> model = MCResNetDLAS(weights=None, epochs=0, verbose=False)
    >>> model.fit(X, [0, 1] * 4).size_
    (70, 70)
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
