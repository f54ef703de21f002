"""Generated checkpoints in both authors' layouts, against plain forward passes."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torchvision.models import densenet161

from bob_fas_cmfl import CMFL, OCSVM, HypOC, MCPixBiS, load_model, save_model

from helpers import bob_pad, edit_manifest, random_faces, read_scores, sets

X, Y = random_faces(2, side=224)
DEPTHS = (2, 2, 3, 3, 3)


@pytest.fixture(scope="module")
def cmfl(tmp_path_factory):
    torch.manual_seed(0)
    model = nn.Module()
    model.enc_rgb, model.enc_d = (
        nn.Sequential(*list(densenet161().features)[:8]) for _ in range(2)
    )
    model.enc_d[0] = nn.Conv2d(1, 96, 7, 2, 3, bias=False)
    model.linear_rgb, model.linear_d = nn.Linear(384, 1), nn.Linear(384, 1)
    model.linear = nn.Linear(768, 1)
    path = tmp_path_factory.mktemp("cmfl") / "model_0_0.pth"
    saved = {
        "epoch": 0,
        "iteration": 0,
        "loss": [0.3],
        "state_dict": model.state_dict(),
    }
    torch.save(saved, path, _use_new_zipfile_serialization=False)

    with torch.no_grad():
        images = torch.from_numpy(X) / 255
        colour = model.eval().enc_rgb(images[:, :3]).mean(dim=(2, 3)).sigmoid()
        depth = model.enc_d(images[:, 3:]).mean(dim=(2, 3)).sigmoid()
        joint = model.linear(torch.cat([colour, depth], dim=1))
        heads = {
            "joint": joint,
            "rgb": model.linear_rgb(colour),
            "depth": model.linear_d(depth),
        }
    return path, {head: logits[:, 0].numpy() for head, logits in heads.items()}


def mobius(u, v):
    uv, uu, vv = ((a * b).sum(-1, keepdim=True) for a, b in ((u, v), (u, u), (v, v)))
    return ((1 + 0.2 * uv + 0.1 * vv) * u + (1 - 0.1 * uu) * v) / (
        1 + 0.2 * uv + 0.01 * uu * vv
    )


def expmap0(u):
    length = 0.1**0.5 * u.norm(dim=-1, keepdim=True)
    return length.tanh() * u / length


@pytest.fixture(scope="module")
def hyp_oc(tmp_path_factory):
    torch.manual_seed(0)
    encoder, head = {"fc8.bias": torch.zeros(2622)}, {}

    def layer(state, name, *shape):
        state[f"{name}.weight"] = torch.randn(shape) * (2 / np.prod(shape[1:])) ** 0.5
        state[f"{name}.bias"] = torch.randn(shape[0]) / 10
        return state[f"{name}.weight"], state[f"{name}.bias"]

    mean = torch.tensor([129.186279, 104.762383, 93.593964])[:, None, None]
    x = torch.from_numpy(X[:, :3]) / 255 - mean
    for stage, width in enumerate((64, 128, 256, 512, 512), 1):
        for number in range(1, DEPTHS[stage - 1] + 1):
            weights = layer(encoder, f"conv{stage}_{number}", width, x.shape[1], 3, 3)
            x = functional.conv2d(x, *weights, padding=1).relu()
        x = functional.max_pool2d(x, 2)
    x = functional.linear(x.flatten(1), *layer(encoder, "fc6", 4096, 25088)).relu()
    for number, width in enumerate((8192, 1000, 512, 128)):
        x = functional.linear(
            x, *layer(head, f"model.{2 * number}", width, x.shape[1])
        ).relu()
    head["topoincare.xp"] = torch.randn(128) / 20
    normals = head["last_layer.a_vals"] = torch.randn(2, 128) / 5
    offsets = head["last_layer.p_vals"] = torch.randn(2, 128) / 20

    x = x * (2 / (x.norm(dim=1, keepdim=True) + 1e-5)).clamp(max=1)
    base = expmap0(head["topoincare.xp"])
    z = mobius(
        -expmap0(offsets), mobius(base, expmap0(x / (1 - 0.1 * base @ base)))[:, None]
    )
    along = (z * normals).sum(-1) / ((1 - 0.1 * (z * z).sum(-1)) * normals.norm(dim=1))
    logits = 2 * normals.norm(dim=1) / 0.1**0.5 * torch.asinh(2 * 0.1**0.5 * along)

    path = tmp_path_factory.mktemp("hyp-oc") / "best_epoch.pth"
    saved = {"encoder_state_dict": encoder, "classifier_state_dict": head}
    torch.save({"epoch": 3, "metrics": {"HTER": np.float64(0.3)}, **saved}, path)
    yield path, (logits[:, 0] - logits[:, 1]).numpy()
    path.unlink()


def test_cmfl_opens_with_the_reference_settings(cmfl):
    model = load_model(cmfl[0])
    assert model.get_params().items() >= CMFL.reference.parameters.items()
    for head, scores in model.head_scores(X).items():
        assert scores == pytest.approx(cmfl[1][head], abs=1e-4)


def test_hyp_oc_opens_with_the_reference_settings_and_its_licence(hyp_oc):
    model = load_model(hyp_oc[0])
    assert model.decision_function(X) == pytest.approx(hyp_oc[1], abs=1e-4)
    assert model.get_params().items() >= HypOC.reference.parameters.items()
    assert "non-commercial" in model.licence_


@pytest.mark.parametrize("kind", [CMFL, HypOC])
def test_the_papers_settings_cannot_make_them_score_wrongly(
    cmfl, hyp_oc, kind, tmp_path
):
    path, expected = (cmfl[0], cmfl[1]["joint"]) if kind is CMFL else hyp_oc
    save_model(kind(weights=path, epochs=0).fit(X, Y), tmp_path / "a.safetensors")
    model = load_model(tmp_path / "a.safetensors")
    # Hyp-OC's must keep float32 by itself: its input is nearly constant.
    model.set_params(precision="float32" if kind is CMFL else "bfloat16")
    assert model.decision_function(X) == pytest.approx(expected, abs=1e-4)
    assert model.licence_ == load_model(path).licence_
    (tmp_path / "a.safetensors").unlink()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CMFL(channels=("rgb", "infrared")), "needs channels="),
        (CMFL(channels=("depth", "rgb")), "needs channels="),
        (CMFL(epochs=1), r"FaceCropper\(size=224\)"),
        (MCPixBiS(), "Use it with cmfl"),
        (HypOC(curvature=1), "needs curvature=0.1"),
        (HypOC(clip_radius=None), "needs clip_radius=2"),
        (OCSVM(), "Use it with hyp-oc"),
    ],
)
def test_other_settings_are_refused(cmfl, hyp_oc, estimator, message):
    path = (hyp_oc if estimator.one_class else cmfl)[0]
    with pytest.raises(ValueError, match=message):
        estimator.set_params(weights=path).fit(*random_faces())


def test_a_copy_with_more_layers_is_refused(cmfl, tmp_path):
    state = torch.load(cmfl[0], weights_only=False)["state_dict"]
    torch.save({**state, "dense.weight": torch.zeros(1)}, tmp_path / "a.pth")
    with pytest.raises(ValueError, match=r"layers that CMFL lacks \(dense\)"):
        load_model(tmp_path / "a.pth")


def test_a_run_scores_one_without_a_training_group(cmfl, manifest, tmp_path):
    edit_manifest(manifest, lambda table: table[table.group != "train"])
    options = [
        manifest,
        "cmfl",
        *sets(f"classifier__weights={cmfl[0]}"),
        "-o",
        tmp_path,
    ]
    result = bob_pad("vanilla-pad", *options)
    assert "from the checkpoint: " in result.stderr
    assert read_scores(tmp_path).score.notna().all()
    scores = load_model(tmp_path / "model.safetensors").decision_function(X)
    assert scores == pytest.approx(cmfl[1]["joint"], abs=1e-4)

    result = bob_pad("vanilla-pad", *options, *sets("cropper__size=112"), fails=True)
    assert "trained with cropper__size=224" in result.output
