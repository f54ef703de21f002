import math
import re

import pytest
import torch
from torchvision.models import densenet161

from bob_fas_cmfl import CMFL
from bob_fas_cmfl.networks.multi_stream import (
    cross_modal_focal_loss,
)
from bob_fas_cmfl.networks.objectives import MirroredObjective
from bob_fas_cmfl.networks.tensor_files import TensorFile

PRECISIONS = [torch.float32, torch.float64]


def loss(probabilities, label=1, dtype=torch.float64, **parameters):
    logits = torch.tensor([probabilities], dtype=dtype).logit()
    return cross_modal_focal_loss(logits, torch.tensor([label]), **parameters).item()


def test_the_published_number_of_parameters():
    network = CMFL().build_network((224, 224))
    assert sum(parameter.numel() for parameter in network.parameters()) == 6_388_419


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_the_worked_example_for_both_classes(dtype):
    assert loss([0.8, 0.6, 0.9], 1, dtype) == pytest.approx(0.1323651, abs=1e-6)
    assert loss([0.2, 0.4, 0.1], 0, dtype) == pytest.approx(0.1323651, abs=1e-6)


def test_the_worked_example_of_the_authors_code():
    assert loss([0.8, 0.6, 0.9], average_branches=True) == pytest.approx(
        0.1219684, abs=1e-6
    )


def test_without_focusing_it_is_cross_entropy():
    expected = -0.7 * math.log(0.8) - 0.3 * 2 * math.log(0.6 * 0.9)
    value = loss([0.8, 0.6, 0.9], gamma=0, alpha=2, branch_weight=0.3)
    assert value == pytest.approx(expected)


def test_with_three_branches_q_is_the_most_confident_other():
    def term(p, q):
        return -((1 - q * 2 * p * q / (p + q)) ** 3) * math.log(p)

    expected = (-math.log(0.8) + term(0.6, 0.9) + term(0.9, 0.7) + term(0.7, 0.9)) / 2
    assert loss([0.8, 0.6, 0.9, 0.7]) == pytest.approx(expected)


def test_nothing_is_detached():
    logits = torch.tensor([[0.3, -0.4, 1.2], [1, 2, -1]], dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda x: cross_modal_focal_loss(x, torch.tensor([1, 0])),
        logits.requires_grad_(),
    )


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("gamma", [0, 0.5, 3])
def test_it_stays_finite_at_certainty(dtype, gamma):
    extremes = torch.tensor([-1e4, -40, 0, 40, 1e4], dtype=dtype)
    logits = torch.cartesian_prod(*[extremes] * 3).requires_grad_()
    value = cross_modal_focal_loss(logits, torch.ones(len(logits)), gamma=gamma)
    value.backward()
    assert value.isfinite()
    assert logits.grad.isfinite().all()


def test_all_channels_flip_together():
    torch.manual_seed(0)
    faces = torch.tensor([0, 1]).expand(200, 4, 1, 2)
    objective = MirroredObjective(None, None)
    flipped = objective.mirrored(faces)[:, :, 0, 0]
    assert (flipped == flipped[:, :1]).all()
    assert 70 < flipped[:, 0].sum() < 130
    assert torch.equal(objective.eval().mirrored(faces), faces)


@pytest.mark.parametrize("old_names", [False, True])
def test_torchvisions_weights_give_torchvisions_features(tmp_path, old_names):
    original = densenet161().eval()
    state = original.state_dict()
    if old_names:
        state = {
            re.sub(r"(denselayer\d+\.(?:norm|conv))(\d)", r"\1.\2", key): value
            for key, value in state.items()
            if "num_batches" not in key
        }
    torch.save(state, tmp_path / "densenet161.pth")
    network = CMFL().build_network((224, 224)).eval()
    network.load_pretrained(TensorFile.read(tmp_path / "densenet161.pth"))

    faces = torch.randint(256, (2, 4, 48, 48), dtype=torch.uint8)
    # The mean kernel on one plane equals the colour kernels on a third of it each.
    inputs = [faces[:, :3] / 255, faces[:, [3, 3, 3]] / 255 / 3]
    expected = torch.cat([original.features[:8](x).mean(dim=(2, 3)) for x in inputs], 1)
    torch.testing.assert_close(network.embed(faces), expected)
