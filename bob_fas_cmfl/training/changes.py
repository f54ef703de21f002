"""Training the changes to a network's weights, in place of the weights themselves."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.utils import parametrize


class _Change(nn.Module):
    old: Tensor

    def __init__(self, old: Tensor) -> None:
        super().__init__()
        self.register_buffer("old", old.detach().clone())

    def forward(self, change: Tensor) -> Tensor:
        return self.old + change

    def right_inverse(self, value: Tensor) -> Tensor:
        return value - self.old


@contextmanager
def as_changes(network: nn.Module, from_zero: bool = False) -> Iterator[None]:
    """In the block, weight decay pulls whatever is not frozen towards its start."""
    trained = [
        (layer, name, parameter)
        for layer in network.modules()
        for name, parameter in layer.named_parameters(recurse=False)
        if parameter.requires_grad
    ]
    for layer, name, parameter in trained:
        if from_zero:
            nn.init.zeros_(parameter)
        parametrize.register_parametrization(layer, name, _Change(parameter))
    yield
    for layer, name, _ in trained:
        parametrize.remove_parametrizations(layer, name)
