import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from bob_fas_cmfl import CMFL, OCSVM, HypOC, load_model, save_model
from bob_fas_cmfl.deployment.heat_maps import heat_maps
from bob_fas_cmfl.networks.timm_encoder import TimmEncoder

from helpers import random_faces

X, Y = random_faces(side=64)
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CLIP = ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711))
VIT = "vit_base_patch32_clip_quickgelu_224.openai"


@pytest.mark.parametrize(
    ("name", "scaling", "trained"),
    [
        ("resnet50", IMAGENET, {"layer4"}),
        ("seresnet50", IMAGENET, {"layer4"}),
        (VIT, CLIP, {"blocks.11", "norm"}),
    ],
)
def test_the_papers_other_encoders(tmp_path, name, scaling, trained):
    original = timm.create_model(
        name, **({"img_size": 64} if name == VIT else {})
    ).eval()
    save_file(original.state_dict(), path := tmp_path / "model.safetensors")
    model = HypOC(backbone=name, weights=path, layer_widths=(4,), epochs=0).fit(X, Y)

    mean, deviation = (torch.tensor(values)[:, None, None] for values in scaling)
    inputs = (torch.from_numpy(X[:, :3]) / 255 - mean) / deviation
    expected = original.forward_head(original.forward_features(inputs), pre_logits=True)
    np.testing.assert_allclose(model.transform(X), expected.detach(), atol=1e-4)
    parameters = model.network_.encoder.model.named_parameters()
    names = [key for key, parameter in parameters if parameter.requires_grad]
    assert {next(t for t in trained if key.startswith(t)) for key in names} == trained


@pytest.mark.parametrize("kind", [CMFL, HypOC, OCSVM])
@pytest.mark.parametrize("name", ["mobilenetv3_small_100", "vit_tiny_patch16_224"])
def test_any_backbone_trains_and_reloads(tmp_path, kind, name):
    estimator = kind(backbone=name, weights=None, verbose=False)
    short = {"epochs": 1, "layer_widths": (8,)}
    estimator.set_params(**{k: v for k, v in short.items() if hasattr(estimator, k)})
    save_model(estimator.fit(X, Y), tmp_path / "model.safetensors")
    scores = load_model(tmp_path / "model.safetensors").decision_function(X)
    assert scores == pytest.approx(estimator.decision_function(X), abs=1e-5)


def test_another_models_weights_are_refused(tmp_path):
    save_file(
        TimmEncoder("resnet18", (64, 64)).model.state_dict(), tmp_path / "a.safetensors"
    )
    with pytest.raises(ValueError, match="does not fit"):
        OCSVM(backbone="resnet34", weights=tmp_path / "a.safetensors").fit(X, Y)


def test_buffers_that_no_file_holds_are_rebuilt(tmp_path):
    model = CMFL(backbone="swin_tiny_patch4_window7_224", weights=None, epochs=0)
    save_model(model.fit(X, Y), tmp_path / "model.safetensors")
    scores = load_model(tmp_path / "model.safetensors").decision_function(X)
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "side"),
    [("vit_tiny_patch16_224", 4), ("swin_tiny_patch4_window7_224", 2), ("resnet18", 2)],
)
def test_a_heat_map_has_the_places_of_the_face(name, side):
    model = CMFL(backbone=name, weights=None, epochs=0).fit(X, Y)
    assert [heat.shape for heat in heat_maps(model, X[0])] == [(side, side)] * 2
