"""A linear layer for Hyp-OC's matrices, which have up to 100 million weights.

A batch's gradient of such a matrix is the product of two thin ones. Writing it out,
measuring it and scaling it would take half of a training step on a CPU, so the layer
can keep the two factors instead.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_WIDE = 2**20


class Factors(NamedTuple):
    """A weight's gradient, which is ``gradients.T @ inputs``."""

    gradients: Tensor
    inputs: Tensor

    def norm(self) -> Tensor:
        """Return the gradient's length, from the two N x N Gram matrices."""
        gradients, inputs = self.gradients.double(), self.inputs.double()
        squared = ((gradients @ gradients.T) * (inputs @ inputs.T)).sum()
        return squared.clamp_min(0).sqrt().float()


class WideLinear(nn.Linear):
    """On a CPU it multiplies with oneDNN, which is twice as fast on AMD's.

    Attributes
    ----------
    factored
        Whether a backward pass may leave ``factors`` in place of ``weight.grad``. Only
        an optimiser that knows them sets this.
    """

    factored = False
    factors: Factors | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if not (
            self.weight.numel() >= _WIDE
            and torch.backends.mkldnn.is_available()
            and not torch.compiler.is_compiling()
            and inputs.is_cpu
            and inputs.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
        ):
            return super().forward(inputs)
        if not (self.factored and torch.is_grad_enabled()):
            return linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()
        products = linear(inputs.to_mkldnn(), self.weight.detach()).to_dense()
        outputs = products + self.bias
        outputs.register_hook(partial(self._keep, inputs.detach()))
        return outputs

    def _keep(self, inputs: Tensor, gradients: Tensor) -> None:
        """Add this pass's factors to those of any earlier one, as gradients add up."""
        parts = [*filter(None, [self.factors]), Factors(gradients, inputs)]
        self.factors = Factors(*map(torch.cat, zip(*parts, strict=True)))


def wide_layers(module: nn.Module) -> list[WideLinear]:
    """Return the wide layers in ``module`` that are trained."""
    layers = (part for part in module.modules() if isinstance(part, WideLinear))
    return [layer for layer in layers if layer.weight.requires_grad]


def merge_gradients(layers: Sequence[WideLinear]) -> None:
    """Add its factors to any weight that also got a plain gradient, as by a penalty."""
    for layer in layers:
        if layer.factors and layer.weight.grad is not None:
            layer.weight.grad.addmm_(layer.factors.gradients.T, layer.factors.inputs)
            layer.factors = None


def clip_gradients(modules: Sequence[nn.Module], max_norm: float) -> None:
    """Do what torch's ``clip_grad_norm_`` does, to factored gradients too."""
    for module in modules:
        merge_gradients(wide_layers(module))
    plain = [p.grad for m in modules for p in m.parameters() if p.grad is not None]
    factored = [w.factors for m in modules for w in wide_layers(m) if w.factors]
    norm = nn.utils.get_total_norm([*plain, *(f.norm() for f in factored)])
    scale = (max_norm / (norm + 1e-6)).clamp_max(1)
    for tensor in (*plain, *(factors.gradients for factors in factored)):
        tensor.mul_(scale)
