"""The shipped head, on a generated backbone, since tests download nothing."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from bob_fas_cmfl import DinoOC, PadError, load_model, save_model, score
from bob_fas_cmfl.estimators.model_file import READY
from bob_fas_cmfl.networks import weights

from helpers import bob_pad, draw, shared


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    state = timm.create_model("vit_small_patch14_dinov2", init_values=1.0).state_dict()
    save_file(state, path := tmp_path / "backbone.safetensors")
    monkeypatch.setattr(DinoOC, "weights_file", lambda self: path)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(draw()[0]).save("face.png")
    return path


def test_a_model_saved_from_it_is_complete(backbone):
    random_state = torch.get_rng_state()
    save_model(load_model("ready"), "whole.safetensors")
    assert torch.equal(torch.get_rng_state(), random_state)
    whole, name = load_file("whole.safetensors"), "blocks.11.mlp.fc2.weight"
    assert torch.equal(whole[f"encoder.model.{name}"], load_file(backbone)[name])
    assert all(torch.equal(whole[k], own) for k, own in load_file(READY).items())
    expected = bob_pad("score", "ready", "face.png").stdout
    assert np.isfinite(float(expected.splitlines()[1].split(",")[1]))
    backbone.unlink()
    assert bob_pad("score", "whole.safetensors", "face.png").stdout == expected
    assert READY.stat().st_size < 1_000_000


def test_depth_is_not_ignored_in_silence(backbone):
    colour, depth = draw()
    capture = {"rgb": colour.transpose(2, 0, 1), "depth": depth}
    (refused,), (judged,) = (score("ready", capture, head) for head in (None, "rgb"))
    assert (refused.decision, judged.frames) == ("error", 1)
    assert "--head rgb" in refused.reason


def test_a_users_file_of_that_name_comes_first(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ready").symlink_to(model)
    assert load_model("ready").channels == ("rgb", "depth")


def test_without_a_network_it_says_where_to_put_the_backbone(monkeypatch):
    def offline(*place):
        raise ConnectionError

    monkeypatch.setattr(weights, "_from_hub", offline)
    with pytest.raises(PadError, match=r"(?s)ready: Cannot download.*put it at"):
        load_model("ready")


@pytest.mark.slow
def test_with_the_real_backbone_it_tells_a_face_from_its_replay():
    photos = [shared(f"data/photos/{name}.jpg") for name in ("bonafide", "replay")]
    assert [d.decision for d in score("ready", photos)] == ["bonafide", "attack"]
