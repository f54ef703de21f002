"""A user's own torch module, as a network."""

from torch import Tensor, nn

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Network, widen
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import NO_LICENCE


class OwnNetwork(Network):
    """Scales the faces for the module. Its embedding is its logit."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def embed(self, faces: Tensor) -> Tensor:
        return self.forward(faces)

    def forward(self, faces: Tensor) -> Tensor:
        logits = self.module(faces.contiguous() / 255)
        if logits.shape[1:] != (1,):
            raise PadError(
                f"The module from build_module gives {tuple(logits.shape)} for "
                f"{len(faces)} faces. End it in one logit, as nn.Linear(width, 1) does."
            )
        return widen(logits)

    def load_pretrained(self, file: TensorFile) -> str:
        file.fill(self.module)
        return NO_LICENCE
