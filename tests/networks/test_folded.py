"""The fast paths give the plain networks' answers."""

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import DenseNet

from bob_fas_cmfl import CMFL, OCCNN, HypOC
from bob_fas_cmfl.networks import densenet
from bob_fas_cmfl.networks.densenet import DenseNet161Trunk
from bob_fas_cmfl.networks.vgg import VGG16
from bob_fas_cmfl.networks.wide_linear import WideLinear
from bob_fas_cmfl.networks.winograd import WinogradConvolution
from bob_fas_cmfl.training import runtime

from helpers import random_faces

FACES = torch.from_numpy(random_faces(5, planes=3, side=38)[0])


@pytest.mark.parametrize("saves_memory", [False, True])
def test_the_trunk_trains_as_torchvisions(saves_memory, monkeypatch):
    if saves_memory:
        monkeypatch.setattr(densenet, "_SMALL_BATCH", 0)
    trunk = DenseNet161Trunk(3).double()
    plain = DenseNet(48, (6, 12, 1), 96).features[:8].double()
    plain.load_state_dict(trunk.layers.state_dict())
    for maps in (trunk.maps(FACES), plain(FACES.double() / 255)):
        maps.square().mean().backward()
    assert trunk.layers.denseblock2.denselayer1.memory_efficient == saves_memory
    for ours, theirs in zip(trunk.parameters(), plain.parameters(), strict=True):
        assert torch.allclose(ours.grad, theirs.grad, atol=1e-9)
    for ours, theirs in zip(trunk.layers.buffers(), plain.buffers(), strict=True):
        assert not ours.ndim or torch.allclose(ours, theirs)


@pytest.mark.parametrize("make", [lambda: DenseNet161Trunk(3), lambda: VGG16(1)])
@pytest.mark.parametrize(
    ("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)]
)
@torch.no_grad()
def test_a_folded_encoder_is_the_same_function(make, dtype, error):
    encoder = make().eval()
    for norm in (m for m in encoder.modules() if isinstance(m, nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean):
            tensor.normal_()
        norm.running_var.uniform_(0.5, 2)
    expected = encoder(FACES)
    assert (encoder.folded(dtype)(FACES) - expected).norm() < error * expected.norm()
    assert torch.equal(encoder(FACES), expected)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 14, 9), (3, 8, 8), (5, 70, 61)])
@torch.no_grad()
def test_winograds_convolution_is_the_plain_one(shape):
    count, height, width = shape
    layer, maps = nn.Conv2d(6, 5, 3, padding=1), torch.randn(count, 6, height, width)
    assert torch.allclose(WinogradConvolution(layer)(maps), layer(maps), atol=3e-5)


def test_a_wide_layer_is_a_linear_one():
    layer, inputs = WideLinear(2048, 512), torch.randn(3, 2048, requires_grad=True)
    ours, plain = (
        torch.autograd.grad(output.square().sum(), [inputs, *layer.parameters()])
        for output in (layer(inputs), nn.Linear.forward(layer, inputs))
    )
    assert all(
        torch.allclose(*pair, atol=1e-4) for pair in zip(ours, plain, strict=True)
    )


def test_scores_follow_a_change_to_the_network():
    X, y = random_faces()
    model = CMFL(weights=None, epochs=0).fit(X, y)
    before = model.decision_function(X)
    weight = model.network_.branches[0].encoder.layers.conv0.weight
    weight.data.neg_()  # torch does not record this.
    assert not np.allclose(changed := model.decision_function(X), before)
    model.network_.joint_head = nn.Linear(768, 1)
    assert not np.allclose(model.decision_function(X), changed)


@pytest.mark.parametrize("has_instructions", [True, False])
def test_auto_reduces_only_where_it_was_measured(has_instructions, monkeypatch):
    monkeypatch.setattr(runtime, "_has_bfloat16", lambda _: has_instructions)
    reduced = [
        estimator.runtime(stage).precision == "bfloat16"
        for estimator in (CMFL(), HypOC(), OCCNN(), CMFL(backbone="resnet18"))
        for stage in ("training", "scoring")
    ]
    assert reduced == [has_instructions and r for r in (1, 1, 0, 1, 0, 0, 0, 0)]
