"""MC-PixBiS (Heusch et al., IEEE TBIOM 2020): stacked channels, and a map of scores."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from bob_fas_cmfl.networks.base import Network, Objective, full_precision
from bob_fas_cmfl.networks.densenet import DenseNet161Trunk
from bob_fas_cmfl.networks.tensor_files import TensorFile


class PixelWiseNetwork(Network):
    """One trunk, a probability for each place in its maps, and one for the whole."""

    def __init__(self, planes: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.trunk = DenseNet161Trunk(planes)
        self.decoder = nn.Conv2d(self.trunk.width, 1, 1)
        # The stem halves twice, rounding up, and each transition rounds down.
        rows, columns = ((side + 3) // self.trunk.stride for side in size)
        self.binary = nn.Linear(rows * columns, 1)

    def embed(self, faces: Tensor) -> Tensor:
        """Return the trunk's maps, averaged over space."""
        return self.trunk(faces)

    def place_logits(self, faces: Tensor) -> Tensor:
        """Return N x places logits."""
        maps = self.trunk.maps(faces)
        with full_precision(faces):
            return self.decoder(maps).flatten(1)

    def forward(self, faces: Tensor) -> Tensor:
        """Return the log-odds of the map's mean probability, N x 1."""
        logits = self.place_logits(faces)
        real, fake = (
            logsigmoid(x).logsumexp(1, keepdim=True) for x in (logits, -logits)
        )
        return real - fake

    def load_pretrained(self, file: TensorFile) -> str:
        return self.trunk.load_pretrained(file)


class PixelWiseObjective(Objective):
    """Cross-entropy on every place, with targets of 0.9 and 0.1, and on the whole."""

    def __init__(self, network: PixelWiseNetwork, map_weight: float) -> None:
        super().__init__()
        self.network = network
        self.map_weight = map_weight

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        logits = self.network.place_logits(self.mirrored(inputs))
        targets = labels.to(logits.dtype)[:, None]
        with full_precision(inputs):
            smoothed = (0.1 + 0.8 * targets).expand_as(logits)
            on_map = binary_cross_entropy_with_logits(logits, smoothed)
            whole = self.network.binary(torch.sigmoid(logits))
            on_whole = binary_cross_entropy_with_logits(whole, targets)
        return self.map_weight * on_map + (1 - self.map_weight) * on_whole
