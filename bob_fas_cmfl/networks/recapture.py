"""The head of ``dino-oc``, which knows bona fide faces and their recaptures."""

from torch import Tensor, nn

from bob_fas_cmfl.networks.densities import Nearness


class RecaptureHead(nn.Module):
    """A linear score against recaptures, less a distance from the bona fide faces.

    The distance, on the first ``novelty_width`` features, is for all other attacks.
    """

    def __init__(self, width: int, novelty_width: int, novelty_weight: float) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)
        self.density = Nearness()
        self.novelty_width = novelty_width
        self.novelty_weight = novelty_weight

    def forward(self, features: Tensor) -> Tensor:
        nearness = self.density(features[:, : self.novelty_width])
        return self.linear(features) + self.novelty_weight * nearness
