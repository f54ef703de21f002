"""CMFL: a multi-stream network trained with the cross-modal focal loss."""

from collections.abc import Sequence

import numpy as np

from bob_fas_cmfl.channels import PLANES
from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.networks.multi_stream import CrossModalObjective, MultiStreamNetwork
from bob_fas_cmfl.networks.weights import Weights
from bob_fas_cmfl.parameters import FRACTION, NOT_NEGATIVE, POSITIVE, one_of, several
from bob_fas_cmfl.training.batches import Rows

JOINT = "joint"


class CMFL(NeuralEstimator):
    """The method of George and Marcel (CVPR 2021), with the paper's defaults.

    Parameters
    ----------
    channels
        Two or more of ``rgb``, ``depth``, ``infrared`` and ``thermal``, in the order
        of the planes of ``X``. Each gets a branch.
    head
        Which head scores: ``"joint"``, or a channel, which then needs no other.
        It can be changed after fitting.
    alpha, gamma
        The scale and the focusing power of the branches' losses.
    branch_weight
        The paper's λ: the branches' share of the loss.
    backbone
        The branches' network.
    weights
        ``"imagenet"``, a file, or ``None`` for a random start.
    epochs, batch_size, learning_rate, weight_decay
        Adam's schedule. The last epoch is kept.
    random_state
        The seed of the start, the order of the faces and their mirroring.
    precision, device
        ``"auto"``, ``"float32"`` or ``"bfloat16"``; ``"auto"``, ``"cpu"`` or
        ``"cuda"``. Both can be changed after fitting.
    verbose
        Whether training shows a progress bar.
    """

    rules = {
        **NeuralEstimator.rules,
        "channels": several(one_of(*PLANES)),
        "alpha": POSITIVE,
        "gamma": NOT_NEGATIVE,
        "branch_weight": FRACTION,
        "backbone": one_of("densenet161"),
    }

    def __init__(
        self,
        *,
        channels: Sequence[str] = ("rgb", "depth"),
        head: str = JOINT,
        alpha: float = 1.0,
        gamma: float = 3.0,
        branch_weight: float = 0.5,
        backbone: str = "densenet161",
        weights: Weights = "imagenet",
        epochs: int = 25,
        batch_size: int = 64,
        learning_rate: float = 1e-4,
        weight_decay: float = 1e-5,
        random_state: int = 0,
        precision: str = "auto",
        device: str = "auto",
        verbose: bool = True,
    ) -> None:
        self.channels = channels
        self.head = head
        self.alpha = alpha
        self.gamma = gamma
        self.branch_weight = branch_weight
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

    @property
    def heads(self) -> tuple[str, ...]:
        """The joint head, then one for each channel."""
        return (JOINT, *self.channels)

    @property
    def head_channels(self) -> Sequence[str]:
        """All channels for the joint head; its own for any other."""
        return self.channels if self.head == JOINT else (self.head,)

    def check(self) -> None:
        """Refuse bad parameters."""
        super().check()
        if not 2 <= len(set(self.channels)) == len(self.channels):
            raise PadError(
                f"CMFL needs two or more different channels, not {self.channels!r}."
            )
        if self.head not in self.heads:
            raise unknown_name("head", self.head, self.heads)

    def build_network(self, size: tuple[int, int]) -> MultiStreamNetwork:
        """Return the untrained network."""
        return MultiStreamNetwork(self.channels)

    def build_objective(self, network: MultiStreamNetwork) -> CrossModalObjective:
        """Return the cross-modal focal loss on ``network``."""
        return CrossModalObjective(network, self.alpha, self.gamma, self.branch_weight)

    def decision_function(self, X: Rows) -> np.ndarray:
        """Return the chosen head's log-odds. A channel's head takes it alone too."""
        if not len(X) or len(X[0]) != PLANES.get(self.head):
            return super().decision_function(X)
        scores = self._apply(
            lambda images: self.network_.branches[self.channels.index(self.head)](
                images
            ),
            X,
            self.head_channels,
        )
        return scores[:, 0].astype(np.float64)
