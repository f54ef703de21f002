"""What all methods share: their checks, their starting weights, and scoring."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bob_fas_cmfl.channels import COLOUR, PLANES, count_planes
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.estimators.earlier import EarlierModel
from bob_fas_cmfl.estimators.included import INCLUDED, model_path
from bob_fas_cmfl.estimators.inputs import (
    CaptureFaces,
    Memory,
    TrainingSet,
    for_caller,
    without_memory,
)
from bob_fas_cmfl.estimators.reference import CHECKPOINT_SIZE, Reference
from bob_fas_cmfl.networks.base import Network
from bob_fas_cmfl.networks.tensor_files import TensorFile, trained_method
from bob_fas_cmfl.networks.timm_encoder import timm_weights
from bob_fas_cmfl.networks.weights import CATALOGUE, Weights, WeightSet, locate
from bob_fas_cmfl.parameters import Rule, TracksGivenParameters, enforce, one_of, whole
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import Rows, Selection, map_batches
from bob_fas_cmfl.training.inference import InferenceCopies
from bob_fas_cmfl.training.loop import Log, Losses
from bob_fas_cmfl.training.runtime import PRECISIONS, Runtime
from bob_fas_cmfl.util.process import DEVICE_VARIABLE
from bob_fas_cmfl.util.progress import say
from bob_fas_cmfl.util.threads import torch_defaults


@dataclass(kw_only=True, repr=False, eq=False)
class NeuralEstimator(
    TracksGivenParameters, ClassifierMixin, TransformerMixin, BaseEstimator, ABC
):
    """A network as a classifier and a feature extractor.

    ``X`` is ``uint8``, N x C x H x W, or a sequence that loads one such face at a
    time. It can also be the captures that :class:`FaceCropper` returns. Each then gets
    the mean over its frames that have a face, or ``nan`` if none has one. ``y`` is 1
    for bona fide and 0 for attacks. Scores are higher for bona fide.

    Parameters
    ----------
    backbone
        The paper's network. Most methods also take the name of any timm model.
    weights
        The name of a published set, a file, or ``None`` for a random start. A timm
        model's own set is ``"pretrained"``. A model file of this method is trained
        further.
    random_state
        The seed of all randomness in training.
    precision
        ``"float32"``, ``"bfloat16"`` or ``"auto"``. The last takes bfloat16 if the
        hardware has it and the method was measured to give the same decisions with it.
        It can be changed after fitting.
    device
        ``"cpu"``, ``"cuda"``, or ``"auto"`` for a GPU if one works. It can be changed
        after fitting.
    verbose
        Whether training shows a progress bar.

    Attributes
    ----------
    network_
        The trained torch module.
    history_, losses_
        The mean loss of each epoch; and by name, that and any ``held_out_loss``.
    size_
        The height and width of the faces that it was trained on.
    licence_
        The terms of the starting weights, or ``None`` after a random start.
    thresholds_
        For each head, the ``criterion`` and the thresholds for a ``frame`` and for
        a ``video``'s mean. A run sets them from its dev group.
    preprocessing_
        The steps that crop its faces, as a run's model file describes them.
    """

    backbone: str
    weights: Weights
    random_state: int = 0
    precision: str = "auto"
    device: str = "auto"
    verbose: bool = True

    rules: ClassVar[Mapping[str, Rule]] = {
        "backbone": Rule(lambda name: isinstance(name, str), "a name"),
        "weights": Rule(
            lambda weights: weights is None or isinstance(weights, str | os.PathLike),
            "a name, a file or None",
        ),
        "random_state": whole(0),
        "precision": one_of(*PRECISIONS),
        "device": Rule(
            lambda name: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name))),
            "'auto', 'cpu', 'cuda' or 'cuda:N'",
        ),
    }
    #: Whether it learns from bona fide faces alone.
    one_class: ClassVar[bool] = False
    #: Where its own backbone was measured to decide in bfloat16 as in float32.
    bfloat16_stages: ClassVar[tuple[str, ...]] = ()
    #: The smallest side of a face that its network can take.
    min_size: ClassVar[int] = 32
    #: How its authors' code differs, if their checkpoints can be loaded.
    reference: ClassVar[Reference | None] = None
    #: Parameters that can change after fitting.
    scoring_parameters: ClassVar[tuple[str, ...]] = (
        "head",
        "verbose",
        "device",
        "precision",
    )

    # Methods with a choice of these two make them parameters.
    channels = cast("Sequence[str]", (COLOUR,))
    head = COLOUR
    #: If it is never to be trained again, the checksum of what it has learned.
    frozen_: ClassVar[str] = ""

    @abstractmethod
    def build_network(self, size: tuple[int, int]) -> Network:
        """Return the untrained network for faces of this height and width."""

    @abstractmethod
    def learn(self, network: Any, data: TrainingSet) -> Losses:
        """Train ``network``, and return each epoch's losses."""

    @property
    def heads(self) -> tuple[str, ...]:
        """The names of the network's scores, in its order."""
        return (self.head,)

    @property
    def deciding_head(self) -> str:
        """The head whose score is the estimator's."""
        return self.head or self.heads[0]

    @property
    def head_channels(self) -> Sequence[str]:
        """The channels that the chosen head needs.

        The first head needs all. Any further ones have a channel each, in their order.
        """
        own = dict(zip(self.heads[1:], self.channels, strict=False))
        return (own[self.head],) if self.head in own else self.channels

    @property
    def checks_shape(self) -> bool:
        """Whether depth, where a capture has it, must have the shape of a face."""
        return bool((getattr(self, "preprocessing_", None) or {}).get("checks_shape"))

    @property
    def planes(self) -> list[int]:
        """Each channel's number of planes."""
        return [PLANES[name] for name in self.channels]

    @classmethod
    def default(cls, parameter: str) -> Any:
        """Return a parameter's default."""
        return getattr(cls, parameter)

    @property
    def uses_timm(self) -> bool:
        """Whether the backbone is another than the method's own."""
        return self.backbone != self.default("backbone")

    def check(self) -> None:
        """Refuse bad parameters."""
        enforce(self.rules, self)
        self._named_weights()
        if self.deciding_head not in self.heads:
            raise unknown_name("head", self.head, self.heads)

    def runtime(self, stage: str = "scoring") -> Runtime:
        """Return the device and precision for ``"training"`` or ``"scoring"`` here."""
        may_reduce = stage in self.bfloat16_stages and not self.uses_timm
        # A job without a GPU can still score a model that another trained on one.
        lacks_gpu = stage == "scoring" and os.environ.get(DEVICE_VARIABLE) == "cpu"
        device = "cpu" if lacks_gpu else self.device
        return Runtime.choose(device, self.precision, may_reduce)

    def _named_weights(self) -> Mapping[str, WeightSet]:
        if self.uses_timm:
            return timm_weights(self.backbone)
        return CATALOGUE.get(self.backbone, {})

    def weights_file(self) -> Path | None:
        """Return the starting weights' file, downloading a named set if needed."""
        if self.weights is None or self.frozen_:
            return None
        if self.weights in INCLUDED:
            return model_path(self.weights)
        return locate(self.weights, self._named_weights())

    def other_files(self) -> list[Path]:
        """Return the files that training reads, beside the faces and the weights."""
        return []

    def starts_trained(self) -> bool:
        """Say whether ``weights`` is a whole network from the authors' own code.

        Parameters under which it would score wrongly are refused.
        """
        if self.weights in self._named_weights() or not (path := self.weights_file()):
            return False
        if (method := trained_method(path)) is None:
            return False
        if self.reference is None or self.reference.method != method:
            raise PadError(f"{path} is a trained {method} model. Use it with {method}.")
        self.reference.check(self, path)
        return True

    def needs_training(self) -> bool:
        """Say whether ``fit`` reads any face."""
        return not self.frozen_

    def __sklearn_clone__(self) -> Any:
        return copy(self) if self.frozen_ else super().__sklearn_clone__()

    @torch_defaults()
    def fit(
        self,
        X: Rows,
        y: Any = None,
        subjects: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
        memory: Memory = without_memory,
        log: Log | None = None,
    ) -> NeuralEstimator:
        """Train from the starting weights. One-class methods skip every attack.

        ``subjects`` names each face's person, for methods that hold some people out.
        Training saves its state in the file ``checkpoint``, and goes on from there, so
        that file must belong to this very training. Through ``memory``, a run shares
        frozen features between methods. ``log`` is given the losses after each epoch.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        PadError
            If a parameter, the faces or the labels are unusable, or training diverges.
        """
        self.check()
        if self.frozen_:
            return self
        size, data = CHECKPOINT_SIZE, None
        # Bad labels are refused before any weights are downloaded.
        chosen = self._training_faces(X, y, subjects) if self.needs_training() else None
        start, starts_trained = self.weights_file(), self.starts_trained()
        earlier = EarlierModel.at(start, self)
        if chosen:
            faces, labels, people = chosen
            file = Path(checkpoint) if checkpoint else None
            # A trained encoder's features are not those that other methods share.
            shared = without_memory if earlier else memory
            data = TrainingSet(faces, labels, people, file, shared, log, bool(earlier))
            if starts_trained or earlier:
                _check_size(faces, earlier.size if earlier else size)
            _, height, width = faces[0].shape
            size = (height, width)
        with self.runtime().seeded(self.random_state):
            network = self.build_network(size)
            licence = earlier.load_into(network) if earlier else None
            if start and not earlier:
                licence = network.load_pretrained(TensorFile.read(start))
            if data and self.verbose:
                say(f"Training on {self.runtime('training')}.")
            losses = self.learn(network, data) if data else {}
        return self.set_network(network, size, losses, licence)

    def _training_faces(self, X: Rows, y: Any, subjects: Any) -> tuple[Any, Any, Any]:
        """Return the faces that are learned from, with their labels and subjects."""
        owners = np.arange(len(X))
        people = owners if subjects is None else np.asarray(subjects)
        if CaptureFaces.accepts(X):
            labels, captures = self._labels(y, len(X)), CaptureFaces(X)
            usable = captures.having(self.channels)
            if not usable.any():
                reason = captures.faces[0].failure(self.channels)
                raise PadError(
                    "None of the captures can be used for training. The first one "
                    f"failed because: {reason}."
                )
            X, owners = captures.array(usable, self.channels), captures.owners[usable]
            y = labels[owners]
        faces = self._faces(X, self.channels)
        labels = self._labels(y, len(faces))
        kept = np.flatnonzero(labels >= self.one_class)
        return Selection(faces, kept), labels[kept], people[owners][kept]

    def set_network(
        self,
        network: Network,
        size: Sequence[int],
        losses: Losses,
        licence: str | None,
    ) -> NeuralEstimator:
        """Become fitted, with a network that is already trained."""
        self.network_: Any = network.cpu().eval()
        self.inference_ = InferenceCopies()
        self.size_ = tuple(size)
        self.losses_, self.history_ = losses, losses.get("loss", [])
        self.licence_ = licence
        self.trained_with_ = self.training_parameters()
        self.thresholds_: dict[str, dict[str, Any]] = {}
        self.preprocessing_: Mapping[str, Any] | None = None
        self.classes_ = np.array([0, 1])
        return self

    def training_parameters(self) -> dict[str, Any]:
        """Return the parameters that cannot change after fitting."""
        parameters = self.get_params().items()
        return {k: v for k, v in parameters if k not in self.scoring_parameters}

    def simulated_attacks(self, X: Rows) -> Rows | None:
        """Return attacks simulated from bona fide faces of the head's channels."""
        labels, seed = np.ones(len(X), int), self.random_state + 1
        views = Views(X, labels, self.head_channels, 1, seed)
        return Selection(views, np.flatnonzero(views.labels == 0)) or None

    def scoring_module(
        self, network: Any, channels: Sequence[str]
    ) -> tuple[Any, tuple[str, ...]]:
        """Return the part of ``network`` that scores these channels, and its heads."""
        if len(channels) == len(self.channels):
            return network, self.heads
        return network.branches[self.channels.index(channels[0])], (self.deciding_head,)

    @torch_defaults()
    def head_scores(
        self, X: Rows, memory: Memory = without_memory
    ) -> dict[str, np.ndarray]:
        """Return the scores of every head that ``X`` has the channels for."""
        check_is_fitted(self)
        self.check()
        if not CaptureFaces.accepts(X):
            is_part = len(X) and len(X[0]) == count_planes(self.head_channels)
            channels = self.head_channels if is_part else self.channels
            return self._score_faces(X, channels, memory)
        captures = CaptureFaces(X)
        scores = {head: np.full(len(captures.faces), np.nan) for head in self.heads}
        whole = captures.having(self.channels)
        partial = captures.having(self.head_channels) & ~whole
        for chosen, channels in ((whole, self.channels), (partial, self.head_channels)):
            if chosen.any():
                found = self._score_faces(
                    captures.array(chosen, channels), channels, memory
                )
                for head, values in found.items():
                    scores[head][chosen] = values
        return {
            head: captures.means(~np.isnan(own), own[~np.isnan(own), None])[:, 0]
            for head, own in scores.items()
        }

    def _score_faces(
        self, X: Rows, channels: Sequence[str], memory: Memory
    ) -> dict[str, np.ndarray]:
        module, heads = self.scoring_module(self._fast_network(), channels)
        scores = self._apply(module, X, channels).T.astype(np.float64)
        return dict(zip(heads, scores, strict=True))

    def decision_function(self, X: Rows) -> np.ndarray:
        """Return the chosen head's scores: log-odds, for most methods.

        Returns
        -------
        numpy.ndarray of shape (N,)
            Higher for bona fide, and ``nan`` for a capture without a face.
        """
        return for_caller(X, self.head_scores(X)[self.deciding_head])

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Return N x 2, for attack and bona fide, with one half at the threshold.

        It is a sigmoid of the score, and not a calibrated probability.
        """
        margins = self._margins(X)
        return expit(np.column_stack([-margins, margins]))

    def predict(self, X: Rows) -> np.ndarray:
        """Return 1 where a score reaches the head's threshold, and otherwise 0.

        Without a threshold from a dev group, that is 0 for log-odds. For a density, it
        is the score that 1% of the training faces fall below.
        """
        return (self._margins(X) >= 0).astype(int)

    def _margins(self, X: Rows) -> np.ndarray:
        scores = self.head_scores(X)[self.deciding_head]
        own = self.thresholds_.get(self.deciding_head, {})
        return scores - own.get("frame", self.network_.boundary)

    @torch_defaults()
    def transform(self, X: Rows) -> np.ndarray:
        """Return the embeddings, N x D.

        Returns
        -------
        numpy.ndarray of shape (N, D)
            The features that the network's last layer sees.
        """
        check_is_fitted(self)
        self.check()
        embed = self._fast_network().embed
        if not CaptureFaces.accepts(X):
            return self._apply(embed, X, self.channels)
        captures = CaptureFaces(X)
        usable = captures.having(self.channels)
        faces: Rows = captures.array(usable, self.channels)
        if not usable.any():  # A blank face gives the embeddings' width.
            faces = np.zeros((1, sum(self.planes), *self.size_), np.uint8)
        embeddings = self._apply(embed, faces, self.channels)[: usable.sum()]
        return for_caller(X, captures.means(usable, embeddings))

    def _fast_network(self) -> Any:
        return self.inference_.get(self.network_, self.runtime())

    def _apply(self, function: Any, X: Rows, channels: Sequence[str]) -> np.ndarray:
        faces = self._faces(X, channels)
        _check_size(faces, self.size_)
        return np.concatenate(list(map_batches(function, faces, self.runtime())))

    def _faces(self, X: Rows, channels: Sequence[str]) -> Selection:
        if not len(X):
            raise PadError("X holds no faces.")
        first, planes = np.asarray(X[0]), count_planes(channels)
        # A colour method takes the usual R, G, B, depth arrays too.
        accepted = (3, 4) if tuple(channels) == (COLOUR,) else (planes,)
        if first.dtype != np.uint8 or first.ndim != 3 or len(first) not in accepted:
            raise PadError(
                f"{type(self).__name__} needs uint8 faces, N x {planes} x H x W "
                f"({', '.join(channels)}), but got {first.dtype} of shape "
                f"{(len(X), *first.shape)}."
            )
        self.check_side(min(first.shape[1:]))
        return Selection(X, range(len(X)), planes)

    def check_side(self, side: int) -> None:
        """Refuse faces that are too small for the network."""
        if side < self.min_size:
            raise PadError(
                f"{type(self).__name__} needs faces of at least {self.min_size} pixels "
                f"a side, not {side}. Raise cropper__size."
            )

    def _labels(self, y: Any, count: int) -> np.ndarray:
        labels = np.ones(count) if y is None and self.one_class else np.asarray(y)
        if labels.shape != (count,) or not np.isin(labels, (0, 1)).all():
            raise PadError(
                f"y must hold one label for each of the {count} faces: 1 for bona "
                "fide, 0 for an attack."
            )
        self.check_classes(labels)
        return labels.astype(int)

    def check_classes(self, labels: Sequence[Any] | np.ndarray) -> None:
        """Refuse training labels that lack a class that the method needs."""
        name = type(self).__name__
        if not any(labels):
            raise PadError(f"{name} has no bona fide face to train on. Add some.")
        if all(labels) and not self.one_class:
            raise PadError(
                f"{name} learns from two classes, but has no attack to train on. Add "
                "attacks, or use a one-class method such as dino-oc."
            )

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "network_" in state and any(t.is_cuda for t in self.network_.parameters()):
            state["network_"] = deepcopy(self.network_).cpu()  # Others may have no GPU.
        return state

    def _more_tags(self) -> dict[str, Any]:
        return {
            "X_types": ["4darray"],
            "binary_only": True,
            "requires_y": not self.one_class,
            "bob_fit_extra_input": (("y", "is_bonafide"), ("subjects", "subject")),
        }


def _check_size(faces: Selection, size: Sequence[int]) -> None:
    if faces[0].shape[1:] != tuple(size):
        raise PadError(
            f"The model was trained on faces of {tuple(size)} pixels, not "
            f"{faces[0].shape[1:]}. Crop them with FaceCropper(size={size[0]})."
        )
