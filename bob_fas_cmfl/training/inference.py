"""The one seam between a trained network and the faster copy that scores.

The copy has its encoders folded (see ``networks/folded.py``), and shares every other
weight with the network. Forward hooks on an encoder do not fire in it.
"""

from copy import deepcopy
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from bob_fas_cmfl.networks.base import Encoder
from bob_fas_cmfl.training.runtime import USE_THE_CPU, Runtime


def inference_copy(network: nn.Module, runtime: Runtime) -> Any:
    """Return a module that scores as ``network`` does now, on the runtime's device."""
    encoders = [module for module in network.modules() if isinstance(module, Encoder)]
    with runtime.working(USE_THE_CPU):
        network.to(runtime.device).eval()
        folded = {id(encoder): encoder.folded(runtime.dtype) for encoder in encoders}
    shared = {id(tensor): tensor for tensor in _tensors(network)}
    return deepcopy(network, {**shared, **folded}) if encoders else network


class InferenceCopies:
    """Keeps a network's copy for each runtime, until the network changes.

    A weight can be changed in ways that torch does not record, so the weights are
    compared with their old values. An owner that changes none can turn that off.
    """

    def __init__(self, compares_values: bool = True) -> None:
        self.compares_values = compares_values
        self._kept: dict[Runtime, tuple[Any, list[Any], list[Any]]] = {}

    def get(self, network: nn.Module, runtime: Runtime) -> Any:
        """Return the copy, which is made anew if it is out of date."""
        module, structure, values = self._kept.get(runtime, (None, [], []))
        if module is not None and not self.compares_values:
            return module
        if structure != _structure(network) or not all(torch.equal(*v) for v in values):
            module = inference_copy(network, runtime)
            shared = set(_tensors(module))
            copied = [t for t in _tensors(network) if t not in shared]
            values = [(t, t.detach().clone()) for t in copied if self.compares_values]
            self._kept[runtime] = module, _structure(network), values
        return module

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.compares_values,)


def _tensors(module: nn.Module) -> list[Tensor]:
    return list(chain(module.parameters(), module.buffers()))


def _structure(network: nn.Module) -> list[Any]:
    return [*network.modules(), *((id(t), t.device) for t in _tensors(network))]
