"""A user's own torch module, as a network, and its training."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.base import Network, Objective, widen
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.networks.weights import NO_LICENCE


def logits_of(outputs: Any) -> Any:
    """Return a module's logits: its output, or that entry of its dict."""
    return outputs.get("logits") if isinstance(outputs, Mapping) else outputs


class OwnNetwork(Network):
    """Scales the faces for the module. Without an embedding, its logits are that."""

    def __init__(self, module: nn.Module, heads: int = 1) -> None:
        super().__init__()
        self.module = module
        self.heads = heads

    def embed(self, faces: Tensor) -> Tensor:
        outputs = self.module(faces.contiguous() / 255)
        has_own = isinstance(outputs, Mapping) and "embedding" in outputs
        return outputs["embedding"].flatten(1) if has_own else self.checked(outputs)

    def forward(self, faces: Tensor) -> Tensor:
        return self.checked(self.module(faces.contiguous() / 255))

    def checked(self, outputs: Any) -> Tensor:
        """Return the logits, if there is one for each head."""
        logits = logits_of(outputs)
        if not isinstance(logits, Tensor) or logits.shape[1:] != (self.heads,):
            found = tuple(logits.shape) if isinstance(logits, Tensor) else type(outputs)
            raise PadError(
                f"The module from build_module gives {found}. End it in one logit for "
                f"each head, as nn.Linear(width, {self.heads}) does, or return a dict "
                'with those under "logits".'
            )
        return widen(logits)

    def load_pretrained(self, file: TensorFile) -> str:
        file.fill(self.module)
        return NO_LICENCE


class OwnObjective(Objective):
    """A user's own augmentation, loss and optimiser."""

    def __init__(
        self,
        network: OwnNetwork,
        augment: Callable[[Tensor], Tensor],
        loss: Callable[[Any, Tensor], Tensor],
        build_optimiser: Callable[[nn.Module], torch.optim.Optimizer | None],
    ) -> None:
        super().__init__()
        self.network = network
        self.augment, self.loss, self.build_optimiser = augment, loss, build_optimiser

    def optimiser(self) -> torch.optim.Optimizer | None:
        return self.build_optimiser(self.network.module)

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        faces = inputs.contiguous() / 255
        outputs = self.network.module(self.augment(faces) if self.training else faces)
        logits = self.network.checked(outputs)
        return self.loss(outputs if isinstance(outputs, Mapping) else logits, labels)
