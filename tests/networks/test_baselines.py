"""Each baseline's network and loss, against a count or a formula written out here."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional

from bob_fas_cmfl import ADFPAD, DROCC, MCCNNOCCLGMM, OCCNN, MCPixBiS, MCResNetDLAS
from bob_fas_cmfl.networks.drocc import Ascent, DroccObjective
from bob_fas_cmfl.networks.light_cnn import light_cnn_29, one_class_contrastive_loss
from bob_fas_cmfl.networks.tensor_files import TensorFile

LABELS = torch.tensor([1, 0, 1, 1])


def faces(side, planes=4):
    torch.manual_seed(0)
    return torch.randint(256, (4, planes, side, side), dtype=torch.uint8)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def entropy(probabilities, targets):
    return -(
        targets * probabilities.log() + (1 - targets) * (1 - probabilities).log()
    ).mean()


def build(estimator, side):
    network = estimator.build_network((side, side))
    return network, estimator.build_objective(network).eval()


def test_pixbis_has_half_of_cmfls_trunks_and_a_14_by_14_map():
    # CMFL's published count, less its three heads; then the stems evened out.
    trunk = (6_388_419 - 2 * 385 - 769) // 2 + 2 * 96 * 7 * 7
    assert count(MCPixBiS().build_network((224, 224))) == trunk + 385 + 197


@pytest.mark.parametrize("side", [32, 45, 47])
def test_pixbis_score_and_loss(side):
    network, objective = build(MCPixBiS(), side)
    places = (
        network.decoder(network.trunk.layers(faces(side) / 255)).flatten(1).sigmoid()
    )
    torch.testing.assert_close(network(faces(side))[:, 0].sigmoid(), places.mean(dim=1))
    targets = LABELS[:, None].float()
    on_map = entropy(places, torch.where(targets == 1, 0.9, 0.1))
    expected = (on_map + entropy(network.binary(places).sigmoid(), targets)) / 2
    torch.testing.assert_close(objective(faces(side), LABELS), expected)


def plain_lightcnn(state, maps):
    def mfm(name, inputs):
        weight, bias = (state[f"module.{name}.filter.{k}"] for k in ("weight", "bias"))
        if weight.ndim == 2:
            both = functional.linear(inputs, weight, bias)
        else:
            both = functional.conv2d(inputs, weight, bias, padding="same")
        return torch.maximum(both[:, : len(bias) // 2], both[:, len(bias) // 2 :])

    maps = functional.max_pool2d(mfm("conv1", maps), 2)
    for stage, pooled in enumerate([True, True, False, True], 1):
        for block in (f"block{stage}.{number}" for number in range(stage)):
            maps = maps + mfm(f"{block}.conv2", mfm(f"{block}.conv1", maps))
        maps = mfm(f"group{stage}.conv", mfm(f"group{stage}.conv_a", maps))
        maps = functional.max_pool2d(maps, 2) if pooled else maps
    return mfm("fc", maps.flatten(1))


def test_lightcnn_has_the_layers_of_its_table():
    layers = [(1 * 25, 48), (8192, 256)]  # Inputs to a unit, and units.
    for blocks, (a, b) in enumerate([(48, 96), (96, 192), (192, 128), (128, 128)], 1):
        layers += [(a * 9, a)] * 2 * blocks + [(a, a), (a * 9, b)]
    expected = sum(2 * units * (inputs + 1) for inputs, units in layers)
    assert count(light_cnn_29((128, 128))) == expected


def test_mccnn_starts_from_lightcnn_and_adapts_the_depth_branchs_first_layers(tmp_path):
    state = {f"module.{k}": v for k, v in light_cnn_29((32, 32)).state_dict().items()}
    state["module.fc2.weight"] = torch.zeros(7, 256)
    torch.save({"epoch": 80, "state_dict": state}, tmp_path / "a.pth.tar")
    network, _ = build(MCCNNOCCLGMM(), 32)
    network.load_pretrained(TensorFile.read(tmp_path / "a.pth.tar"))

    red, green, blue, depth = (faces(32) / 255).split(1, dim=1)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    joined = torch.cat([plain_lightcnn(state, image) for image in (grey, depth)], dim=1)
    torch.testing.assert_close(
        network.embed(faces(32)), network.joint(joined).sigmoid()
    )
    trained = [
        name for name, p in network.branches.named_parameters() if p.requires_grad
    ]
    assert {tuple(name.split(".")[:2]) for name in trained} == {
        ("1", layer) for layer in ("conv1", "block1", "group1")
    }


def test_the_one_class_contrastive_loss_worked_example():
    embeddings = torch.tensor([[1.0, 3], [2, 1], [5, 4]])
    value = one_class_contrastive_loss(
        embeddings, torch.tensor([1, 0, 0]), torch.ones(2), 3
    )
    assert value.item() == pytest.approx((2**2 + (3 - 1) ** 2 + 0) / 3)


def test_the_centre_moves_by_a_tenth_of_the_mean_bona_fide_offset():
    network, objective = build(MCCNNOCCLGMM(), 32)
    centre, symmetric = (
        objective.centre.clone(),
        faces(32)[..., :1].expand(-1, -1, -1, 32),
    )
    embeddings = network.embed(symmetric)
    objective.training = True  # Without dropout.
    value = objective(symmetric, LABELS)
    parts = (
        entropy(network.binary(embeddings)[:, 0].sigmoid(), LABELS),
        one_class_contrastive_loss(embeddings, LABELS, centre, 3),
    )
    torch.testing.assert_close(value, sum(parts) / 2)
    moved = centre + 0.1 * (embeddings[[0, 2, 3]].mean() - centre.mean())
    torch.testing.assert_close(objective.centre, moved)


def face_network_state():
    """Return random weights in the layout of the published single-stream network."""
    state = {}

    def unit(convolution, norm, activation, before, after):
        state[f"{convolution}.weight"] = (
            torch.randn(after, before, 3, 3) / (9 * before) ** 0.5
        )
        for kind in ("weight", "bias", "running_mean", "running_var"):
            state[f"{norm}.{kind}"] = torch.rand(after) / 2 + 0.4
        state[f"{activation}.weight"] = torch.rand(after)

    unit("conv1", "bn1", "relu", 3, 32)
    for n, blocks in enumerate([1, 2, 5, 3], 1):
        unit(f"layer{n}.0", f"layer{n}.1", f"layer{n}.2", 16 << n, 32 << n)
        for b, i in ((b, i) for b in range(4, 4 + blocks) for i in (1, 2)):
            names = (f"layer{n}.{b}.{kind}{i}" for kind in ("conv", "bn", "relu"))
            unit(*names, 32 << n, 32 << n)
    return state


def test_dlas_against_a_plain_forward_pass(tmp_path):
    torch.save(state := face_network_state(), tmp_path / "a.pth")
    network, objective = build(MCResNetDLAS(), 125)
    network.load_pretrained(TensorFile.read(tmp_path / "a.pth"))

    def unit(maps, convolution, norm, activation, padding):
        maps = functional.conv2d(maps, state[f"{convolution}.weight"], padding=padding)
        kinds = ("running_mean", "running_var", "weight", "bias")
        maps = functional.batch_norm(maps, *(state[f"{norm}.{kind}"] for kind in kinds))
        return functional.prelu(maps, state[f"{activation}.weight"])

    def stage(n, maps):
        maps = functional.max_pool2d(
            unit(maps, *(f"layer{n}.{i}" for i in range(3)), 0), 2
        )
        for b in range(4, 4 + [1, 2, 5, 3][n - 1]):
            inner = maps
            for i in (1, 2):
                inner = unit(
                    inner, *(f"layer{n}.{b}.{k}{i}" for k in ("conv", "bn", "relu")), 1
                )
            maps = maps + inner
        return maps

    window = faces(125)[:2, :, 6:118, 6:118] / 255
    mean = torch.tensor([0.4914, 0.4822, 0.4465])[:, None, None]
    deviation = torch.tensor([0.2023, 0.1994, 0.2010])[:, None, None]
    images = [window[:, :3], window[:, [3, 3, 3]]]
    streams = [unit((i - mean) / deviation, "conv1", "bn1", "relu", 0) for i in images]
    aggregate = 0
    for n, side in ((1, 54), (2, 26), (3, 12)):
        streams = [stage(n, maps) for maps in streams]
        assert streams[0].shape[-1] == side
        aggregate = stage(
            n + 1, network.mixers[n - 1](torch.cat(streams, 1)).relu() + aggregate
        )
    # A kernel repeated for each stream acts on the streams' sum.
    expected = (stage(4, sum(streams)) + aggregate).mean(dim=(2, 3))
    torch.testing.assert_close(
        network.embed(faces(125)[:2]), expected, rtol=1e-3, atol=1e-3
    )
    loss = functional.cross_entropy(network.classifier(expected), LABELS[:2])
    torch.testing.assert_close(
        objective(faces(125)[:2], LABELS[:2]), loss, rtol=1e-3, atol=1e-3
    )


def loss_and_noise(objective, network):
    inputs = network.encoder.frozen(faces(32, 3))
    torch.manual_seed(1)
    loss = objective(inputs, LABELS)
    torch.manual_seed(1)
    return loss, network.encoder.trained(inputs), torch.randn(4, 4096)


def against_noise(logits):
    return functional.cross_entropy(logits, torch.tensor([0] * 4 + [1] * 4))


def test_oc_cnn_loss():
    network, objective = build(OCCNN(weights=None), 32)
    loss, real, noise = loss_and_noise(objective, network)
    spread = (real.var(dim=1, keepdim=True, correction=0) + 1e-5).sqrt()
    both = torch.cat([(real - real.mean(dim=1, keepdim=True)) / spread, 0.01 * noise])
    torch.testing.assert_close(loss, against_noise(network.classifier(both.relu())))


def test_ad_fpad_head_and_loss():
    network, objective = build(ADFPAD(weights=None), 32)
    head = nn.Sequential(network.reduction, network.classifier)
    assert count(head) == 4097 * 8192 + 8193 * 1000 + 1001 * 500 + 501 * 2
    loss, real, noise = loss_and_noise(objective, network)
    confusion = (torch.dist(real[0], real[2]) + torch.dist(real[1], real[3])) / 4
    logits = head(torch.cat([real, 0.2 * real.mean(dim=0) + noise]))
    torch.testing.assert_close(loss, against_noise(logits) + 3 * confusion)


class FirstPixel(nn.Module):
    def __init__(self, slope):
        super().__init__()
        self.slope = slope

    def forward(self, inputs):
        return self.slope * inputs.flatten(1)[:, :1].float()


@pytest.mark.parametrize(("radius", "length"), [(None, 2), (0.5, 1), (1e3, 1e3)])
def test_droccs_search_climbs_the_score_and_ends_in_the_shell(radius, length):
    objective = DroccObjective(FirstPixel(1e-5), Ascent(radius, 2, 9, 20), weight=0.5)
    offsets = objective.search(torch.zeros(3, 1, 2, 2))
    assert offsets[:, 0].tolist() == pytest.approx([length] * 3, rel=0.01)
    logit = 1e-5 * 58 * length
    expected = math.log(2) + 0.5 * math.log(1 + math.exp(logit))
    assert objective(torch.zeros(3, 1, 2, 2), None).item() == pytest.approx(
        expected, rel=0.01
    )


def test_drocc_survives_a_zero_gradient_and_trains_the_whole_encoder():
    objective = DroccObjective(FirstPixel(0), Ascent(None, 2, 10, 0.001), weight=1)
    assert objective.search(torch.zeros(3, 1, 2, 2)).isfinite().all()
    network = DROCC(weights=None).build_network((32, 32))
    assert all(parameter.requires_grad for parameter in network.parameters())
