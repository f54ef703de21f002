from copy import deepcopy

import pytest
import torch
from torch import nn

from bob_fas_cmfl.networks.base import Objective
from bob_fas_cmfl.networks.pseudo_negatives import dense_layers
from bob_fas_cmfl.networks.wide_linear import clip_gradients, wide_layers
from bob_fas_cmfl.training.optimiser import Optimiser


class Squares(Objective):
    allows_factors = True

    def __init__(self):
        super().__init__()
        # Two wide matrices, each of one block and a part, and a narrow one.
        self.layers = dense_layers([1100, 1300, 900, 4])

    def forward(self, inputs, labels):
        return (self.layers(inputs) - 1).square().sum()


class TwoPassesAndAPenalty(Squares):
    def forward(self, inputs, labels):
        passes = (Squares.forward(self, half, labels) for half in inputs.chunk(2))
        return sum(passes) + self.layers[0].weight.square().sum() / 1000


@pytest.mark.parametrize("kind", [Squares, TwoPassesAndAPenalty])
@pytest.mark.parametrize("max_norm", [0.01, 1e6])
def test_factored_steps_are_those_of_torchs_adam_and_clipping(kind, max_norm):
    ours = kind()
    plain, start = deepcopy(ours), deepcopy(ours)
    optimiser = Optimiser(ours, (0.5, 0.99), weight_decay=0.01)
    theirs = torch.optim.Adam(plain.parameters(), betas=(0.5, 0.99), weight_decay=0.01)
    with optimiser.factoring():
        for batch in torch.randn(3, 8, 1100):
            ours(batch, None).backward()
            assert [w.factors is not None for w in wide_layers(ours)] == [1, 1, 0]
            clip_gradients([ours], max_norm)
            optimiser.advance()

            plain(batch, None).backward()
            nn.utils.clip_grad_norm_(plain.parameters(), max_norm)
            theirs.step()
            theirs.zero_grad()
    for found, due, first in zip(
        *(objective.parameters() for objective in (ours, plain, start)), strict=True
    ):
        assert (found - due).norm() < 1e-3 * (due - first).norm()

    ours(batch, None).backward()
    assert all(parameter.grad is not None for parameter in ours.parameters())
