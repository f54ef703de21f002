"""Beyond the papers: linear heads on a frozen DINOv2, trained on altered faces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bob_fas_cmfl.channels import COLOUR, DEPTH, PLANES, SCENE, count_planes
from bob_fas_cmfl.estimators.cross_modal import CrossModalEstimator
from bob_fas_cmfl.estimators.inputs import TrainingSet
from bob_fas_cmfl.estimators.trained import JOINT, TrainedEstimator, channel_names
from bob_fas_cmfl.networks.base import Network, Objective, SingleHeadNetwork
from bob_fas_cmfl.networks.depth import SHAPE_SIDE, ColourAndDepth, shape_loss
from bob_fas_cmfl.networks.dinov2 import Dinov2, SceneDinov2
from bob_fas_cmfl.networks.multi_stream import MultiStreamNetwork
from bob_fas_cmfl.networks.objectives import HeadObjective, least_squares
from bob_fas_cmfl.networks.recapture import FamilyHead, RecaptureHead, family_loss
from bob_fas_cmfl.networks.vision_transformer import TOKEN_WIDTH
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import NOT_NEGATIVE, Rule, one_of, whole
from bob_fas_cmfl.simulation.attacks import FAMILIES
from bob_fas_cmfl.simulation.views import Views, depth_views
from bob_fas_cmfl.training.batches import Selection, embed_all
from bob_fas_cmfl.training.changes import as_changes
from bob_fas_cmfl.training.loop import Losses, Schedule, train
from bob_fas_cmfl.training.runtime import Runtime

_NOVELTY_RIDGE = 0.1
# With this weight, one weight decay suits both the least squares and the cross-entropy.
_FAMILY_LOSS_WEIGHT = 5
_OC_CHANNELS = [(c, *depth) for c in (COLOUR, SCENE) for depth in ([], [DEPTH])]
_DEPTH_VIEWS_AN_EPOCH = 2000
_DEPTH_SCHEDULE = Schedule(5, 64, learning_rate=3e-3, weight_decay=1e-4, cosine=True)


@dataclass(kw_only=True, repr=False, eq=False)
class DinoEstimator(TrainedEstimator):
    """The backbone sees each view once, and only linear layers are trained.

    Parameters
    ----------
    views
        How many copies of each face are trained on as other cameras would see it. With
        colour alone, each bona fide face also gives simulated attacks for each copy.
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

    def build_encoder(self, size: tuple[int, int], planes: int) -> Dinov2:
        """Return the encoder of a channel. Only a scene has four planes."""
        return SceneDinov2(size) if planes == PLANES[SCENE] else Dinov2(size)

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        return self.learn_on(network, data, self.channels)

    def learn_on(
        self, network: Any, data: TrainingSet, channels: Sequence[str]
    ) -> Losses:
        """Train a network that takes these channels, which come first in the faces."""
        faces = Selection(data.faces, range(len(data.faces)), count_planes(channels))
        views = Views(faces, data.labels, channels, self.views, self.random_state)
        runtime = self.runtime("training")
        features = embed_all(network, views, runtime, self.verbose, data.checkpoint)
        encoders = [part for part in network.modules() if isinstance(part, Dinov2)]
        own = torch.from_numpy(features).split([e.width for e in encoders], dim=1)
        for encoder, part in zip(encoders, own, strict=True):
            if not data.continues:  # Trained heads are used to their own scaling.
                encoder.standardise(part)
        # The checkpoint holds the features. Training the heads again takes seconds.
        data = replace(data, checkpoint=None)
        exact = Runtime.choose(self.device, "float32")
        with as_changes(network, from_zero=not data.continues):
            objective, labels = self.prepare_heads(network, features, views)
            sources = views.sources
            return self.minimise(objective, features, labels, data, sources, exact)

    def prepare_heads(
        self, network: Any, features: np.ndarray, views: Views
    ) -> tuple[Objective, np.ndarray]:
        """Fit whatever needs no gradient, and return the objective with its labels."""
        return self.build_objective(network), views.labels


@dataclass(kw_only=True, repr=False, eq=False)
class DinoOC(DinoEstimator):
    """Learns from bona fide faces alone, against simulated attacks with them.

    Parameters
    ----------
    channels
        ``("scene",)`` for the face with its surroundings, or ``("rgb",)`` for aligned
        faces, which makes far more errors. ``"depth"`` can follow either. A small
        network then learns the faces' shape, against simulated surfaces.
    head
        With depth: ``"rgb"``, ``"depth"``, or by default ``"joint"``, the lower of
        those two scores. It can be changed after fitting.
    novelty_weight
        For aligned faces: how much the Mahalanobis distance from the bona fide faces
        lowers a score.

    Examples
    --------
    A scene has four planes: the colour, and the face's box.

    >>> import numpy as np
    >>> from bob_fas_cmfl import DinoOC
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 4, 32, 32), np.uint8)
    >>> model = DinoOC(channels=["scene"], weights=None, views=1, verbose=False)
    >>> model.fit(X).transform(X).shape
    (8, 2304)
    """

    channels: Sequence[str] = (COLOUR,)
    head: str | None = None  # type: ignore[assignment]
    views: int = 2
    novelty_weight: float = 0.4
    weight_decay: float = 10.0

    rules = {
        **DinoEstimator.rules,
        "channels": Rule(
            lambda names: (
                isinstance(names, tuple | list) and tuple(names) in _OC_CHANNELS
            ),
            "a list of either rgb or scene, which depth can follow",
        ),
        "views": whole(1),
        "novelty_weight": NOT_NEGATIVE,
    }
    one_class = True

    @property
    def heads(self) -> tuple[str, ...]:
        """With depth, the joint head and one for each sensor."""
        return (JOINT, COLOUR, DEPTH) if DEPTH in self.channels else (COLOUR,)

    def build_network(self, size: tuple[int, int]) -> Network:
        encoder = self.build_encoder(size, self.planes[0])
        colour = SingleHeadNetwork(
            encoder,
            FamilyHead(encoder.width, len(FAMILIES))
            if SCENE in self.channels
            else RecaptureHead(encoder.width, TOKEN_WIDTH, self.novelty_weight),
        )
        return ColourAndDepth(colour) if DEPTH in self.channels else colour

    def learn(self, network: Any, data: TrainingSet) -> Losses:
        if DEPTH not in self.channels:
            return super().learn(network, data)
        colour, shape = network.branches
        history = self.learn_on(colour, data, self.channels[:1])
        if count := _DEPTH_VIEWS_AN_EPOCH * self.epochs:
            how = (self.channels, count, SHAPE_SIDE, self.random_state)
            views, labels = depth_views(data.faces, *how)
            objective = HeadObjective(shape, shape, shape_loss)
            runtime = Runtime.choose(self.device, "float32")
            train(objective, views, labels, _DEPTH_SCHEDULE, runtime, self.verbose)
        return history

    def build_objective(self, network: Any) -> HeadObjective:
        return HeadObjective(network, network.head.linear.forward, least_squares)

    def prepare_heads(
        self, network: Any, features: np.ndarray, views: Views
    ) -> tuple[Objective, np.ndarray]:
        if SCENE not in self.channels:
            # Late, since scoring should not wait for scikit-learn's mixtures.
            from bob_fas_cmfl.estimators.shallow import fit_gaussians

            bona_fide = features[views.labels == 1, :TOKEN_WIDTH].astype(np.float64)
            fit_gaussians(network.head.density, bona_fide, 1, _NOVELTY_RIDGE, 0)
            return super().prepare_heads(network, features, views)
        families = views.families()
        counts = np.bincount(families, minlength=1 + len(FAMILIES))
        shares = torch.tensor(counts / counts.sum(), dtype=torch.float32)

        def loss(logits: Tensor, labels: Tensor) -> Tensor:
            return _FAMILY_LOSS_WEIGHT * family_loss(logits, labels, shares)

        return HeadObjective(network, network.head.linear.forward, loss), families


@dataclass(kw_only=True, repr=False, eq=False)
class DinoCMFL(DinoEstimator, CrossModalEstimator):
    """The cross-modal focal loss, on views of other cameras and depth sensors.

    ``channels`` can include ``scene``, as in the config ``dino-cmfl``. With one channel
    it has one branch, one head and plain cross-entropy.

    Examples
    --------
    >>> import numpy as np
    >>> from bob_fas_cmfl import DinoCMFL
    >>> X = np.random.default_rng(0).integers(0, 256, (8, 3, 32, 32), np.uint8)
    >>> model = DinoCMFL(channels=["rgb"], weights=None, views=0, verbose=False)
    >>> model.fit(X, [0, 1] * 4).heads
    ('joint',)
    """

    views: int = 1
    weight_decay: float = 0.1

    rules = {
        **CrossModalEstimator.rules,
        **DinoEstimator.rules,
        "channels": channel_names(1, PLANES),
    }

    def build_network(self, size: tuple[int, int]) -> Network:
        if len(self.channels) == 1:
            encoder = self.build_encoder(size, *self.planes)
            return SingleHeadNetwork(encoder, nn.Linear(encoder.width, 1))
        return MultiStreamNetwork(self.planes, partial(self.build_encoder, size))

    def build_objective(self, network: Any) -> HeadObjective:
        return HeadObjective(network, network.apply_heads, self.build_loss())
