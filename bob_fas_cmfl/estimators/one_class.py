"""What Hyp-OC shares with its baselines: the encoder, and the schedule."""

from dataclasses import dataclass

from bob_fas_cmfl.estimators.base import NeuralEstimator
from bob_fas_cmfl.estimators.trained import TrainedEstimator
from bob_fas_cmfl.networks.base import Encoder
from bob_fas_cmfl.networks.timm_encoder import TimmEncoder
from bob_fas_cmfl.networks.vgg import VGG16
from bob_fas_cmfl.networks.weights import Weights


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassEstimator(NeuralEstimator):
    """A method on colour that never sees an attack. ``fit`` needs no ``y``.

    Parameters
    ----------
    weights
        For VGG-16: ``"vggface"`` (**non-commercial research only**), ``"imagenet"``, a
        file of either, or ``None``.
    """

    backbone: str = "vgg16"
    weights: Weights = "vggface"

    one_class = True
    vggface_unit_range = False

    def build_encoder(self, size: tuple[int, int]) -> Encoder:
        """Return the untrained encoder."""
        if self.uses_timm:
            return TimmEncoder(self.backbone, size)
        # From a random start, small faces need not pay for a full-sized fc6.
        grid = min(7, min(size) // 32) if self.weights is None else 7
        return VGG16(grid, self.vggface_unit_range)


@dataclass(kw_only=True, repr=False, eq=False)
class TrainedOneClassEstimator(OneClassEstimator, TrainedEstimator):
    """With the one schedule that the Hyp-OC paper gives for all of its models."""

    epochs: int = 60
    batch_size: int = 8
    learning_rate: float = 1e-6
    weight_decay: float = 1e-6
