"""Adam, which also takes the factored gradients of wide layers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim.adam import adam

from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.networks.wide_linear import Factors, merge_gradients, wide_layers

# This many values of a gradient are made at a time, so that they stay in the cache.
_BLOCK = 2**20


class Optimiser(torch.optim.Adam):
    """Trains every parameter of the objective that is not frozen."""

    def __init__(
        self, objective: Objective, betas: tuple[float, float], weight_decay: float
    ) -> None:
        trained = [p for p in objective.parameters() if p.requires_grad]
        super().__init__(trained, betas=betas, weight_decay=weight_decay, fused=True)
        self.layers = wide_layers(objective) if objective.allows_factors else []

    @contextmanager
    def factoring(self) -> Iterator[None]:
        """Let the wide layers keep their gradients as factors, in this block."""
        for layer in self.layers:
            layer.factored = True
        try:
            yield
        finally:
            for layer in self.layers:
                layer.factored, layer.factors = False, None

    @torch.no_grad()
    def advance(self) -> None:
        """Take a step, and forget the gradients."""
        merge_gradients(self.layers)
        self.step()
        self.zero_grad()
        for layer in self.layers:
            if layer.factors:
                self._step_in_blocks(layer.weight, layer.factors)
                layer.factors = None

    def _step_in_blocks(self, weight: Tensor, factors: Factors) -> None:
        state, settings = self.state[weight], self.param_groups[0]
        if not state:
            state.update(
                step=torch.zeros(()),
                exp_avg=torch.zeros_like(weight),
                exp_avg_sq=torch.zeros_like(weight),
            )
        rows = max(1, _BLOCK // weight.shape[1])
        scratch = weight.new_empty(rows, weight.shape[1])
        whole = (factors.gradients.T, weight, state["exp_avg"], state["exp_avg_sq"])
        for gradients, block, mean, square in zip(
            *(tensor.split(rows) for tensor in whole), strict=True
        ):
            gradient = torch.mm(gradients, factors.inputs, out=scratch[: len(block)])
            adam(
                [block],
                [gradient],
                [mean],
                [square],
                [],
                [state["step"].clone()],
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=settings["betas"][0],
                beta2=settings["betas"][1],
                **{name: settings[name] for name in ("lr", "weight_decay", "eps")},
            )
        state["step"] += 1
