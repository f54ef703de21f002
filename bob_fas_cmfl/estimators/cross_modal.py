"""The base of the methods that have a branch and a head for each channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from bob_fas_cmfl.estimators.trained import JOINT, TrainedEstimator, channel_names
from bob_fas_cmfl.networks.multi_stream import cross_modal_focal_loss
from bob_fas_cmfl.networks.objectives import Loss, cross_entropy
from bob_fas_cmfl.parameters import FLAG, FRACTION, NOT_NEGATIVE, POSITIVE


@dataclass(kw_only=True, repr=False, eq=False)
class CrossModalEstimator(TrainedEstimator):
    """Branches that learn under the cross-modal focal loss, and a joint head.

    Parameters
    ----------
    channels
        Of ``rgb``, ``depth``, ``infrared`` and ``thermal``, in the order of the planes
        of ``X``. Each gets a branch.
    head
        Which head scores: ``"joint"``, or a channel, which then needs no other.
        It can be changed after fitting.
    alpha, gamma
        The scale and the focusing power of the branches' losses.
    branch_weight
        The paper's λ: the branches' share of the loss.
    average_branches
        Whether the branches' losses are averaged instead of summed.
    """

    channels: Sequence[str] = ("rgb", "depth")
    head: str = JOINT
    alpha: float = 1.0
    gamma: float = 3.0
    branch_weight: float = 0.5
    average_branches: bool = False

    rules = {
        **TrainedEstimator.rules,
        "channels": channel_names(2),
        "alpha": POSITIVE,
        "gamma": NOT_NEGATIVE,
        "branch_weight": FRACTION,
        "average_branches": FLAG,
    }

    @property
    def heads(self) -> tuple[str, ...]:
        """The joint head, then one for each channel if there are several."""
        return (JOINT, *self.channels) if len(self.channels) > 1 else (JOINT,)

    def build_loss(self) -> Loss:
        """Return the paper's loss. A single channel has no other to rely on."""
        if len(self.channels) == 1:
            return cross_entropy
        return partial(
            cross_modal_focal_loss,
            alpha=self.alpha,
            gamma=self.gamma,
            branch_weight=self.branch_weight,
            average_branches=self.average_branches,
        )
