"""A user's own torch module and loss, as a method."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import Optimizer

from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.estimators.trained import JOINT, TrainedEstimator, channel_names
from bob_fas_cmfl.networks.base import mirror_half
from bob_fas_cmfl.networks.own import OwnNetwork, OwnObjective, logits_of
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import one_of
from bob_fas_cmfl.util.files import whole_file
from bob_fas_cmfl.util.ownership import Proof


@dataclass(kw_only=True, repr=False, eq=False)
class TorchEstimator(TrainedEstimator):
    """Subclass it, and write :meth:`build_module`. The other methods are optional.

    For several scores, name them in the class attribute ``heads``. The first decides.

    Parameters
    ----------
    channels
        Of ``rgb``, ``depth``, ``infrared`` and ``thermal``; they are stacked in order.
    weights
        A file with the module's starting state, or ``None``.
    head
        Which of ``heads`` decides, if not the first. Every head needs all channels.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from bob_fas_cmfl import TorchEstimator
    >>> class Linear(TorchEstimator):
    ...     def build_module(self, planes):
    ...         return nn.Sequential(nn.Flatten(), nn.Linear(planes, 1))
    >>> X = np.array([0, 255] * 4, np.uint8).repeat(3).reshape(8, 3, 1, 1)
    >>> model = Linear(learning_rate=0.1, verbose=False).fit(X, [0, 1] * 4)
    >>> model.predict(X[:2]).tolist()
    [0, 1]
    """

    channels: Sequence[str] = (COLOUR,)
    backbone: str = "own"
    weights: Weights = None
    epochs: int = 25
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 1e-5

    head: str | None = None  # type: ignore[assignment]

    heads: ClassVar[tuple[str, ...]] = (JOINT,)  # type: ignore[assignment]
    min_size = 1
    rules = {
        **TrainedEstimator.rules,
        "channels": channel_names(1),
        "backbone": one_of(backbone),
    }

    @abstractmethod
    def build_module(self, planes: int) -> nn.Module:
        """Return a module from N x planes x H x W, in 0 to 1, to N x heads logits.

        They are higher for bona fide. It can also return a dict, with the ``"logits"``,
        an ``"embedding"`` for ``transform``, and anything else that its loss needs.
        """

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        """Return a batch's loss, by default the cross-entropy. Bona fide is 1."""
        logits = logits_of(outputs)
        return binary_cross_entropy_with_logits(
            logits, labels[:, None].expand_as(logits).to(logits.dtype)
        )

    def augment(self, faces: Tensor) -> Tensor:
        """Alter a training batch with torch's randomness. This mirrors half of it."""
        return mirror_half(faces)

    def build_optimiser(self, module: nn.Module) -> Optimizer | None:
        """Return an optimiser of your own, or by default ``None`` for Adam."""
        return None

    @property
    def head_channels(self) -> Sequence[str]:
        """All channels, since nothing tells which of them a head looks at."""
        return self.channels

    def build_network(self, size: tuple[int, int]) -> OwnNetwork:
        return OwnNetwork(self.build_module(sum(self.planes)), len(self.heads))

    def build_objective(self, network: Any) -> OwnObjective:
        return OwnObjective(network, self.augment, self.loss, self.build_optimiser)

    def save_weights(self, path: Path, proof: Proof) -> None:
        """Write the module's state, as a file for ``weights``."""
        state = self.network_.module.state_dict()
        with whole_file(path, proof) as draft:
            save_file(
                {k: own.cpu().contiguous().clone() for k, own in state.items()}, draft
            )
