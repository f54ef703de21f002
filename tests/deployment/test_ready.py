"""The shipped head, on a generated backbone, since tests download nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from bob_fas_cmfl import (
    Detector,
    PadError,
    load_model,
    open_capture,
    save_model,
    score,
)
from bob_fas_cmfl.estimators import earlier
from bob_fas_cmfl.estimators.included import READY
from bob_fas_cmfl.networks import weights

from helpers import bob_pad, draw, shared


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    state = timm.create_model("vit_small_patch14_dinov2", init_values=1.0).state_dict()
    save_file(state, path := tmp_path / "backbone.safetensors")
    monkeypatch.setattr(earlier, "locate", lambda *names: path)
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


def test_depth_must_have_the_shape_of_a_face(backbone):
    (colour, depth), (_, flat) = draw(30), draw(30, flat=True)
    sparse = depth * (np.indices(depth.shape).sum(axis=0) % 5 == 0)
    given = [{"rgb": colour, "depth": own} for own in (depth, flat, sparse, 0 * depth)]
    save_model(load_model("ready"), "whole.safetensors")
    for model in ("ready", "whole.safetensors"):
        found = score(model, [colour, *given], threshold=-1e9, colour_order="rgb")
        assert [own.decision for own in found] == [
            *("bonafide", "bonafide", "attack", "retake", "error")
        ]
    assert ["depth" in own.heads for own in found[:3]] == [False, True, True]
    assert "shape" in found[2].reason
    options = {"threshold": -1e9, "colour_order": "rgb"}
    assert score("ready", given[1], "rgb", **options)[0].decision == "bonafide"
    options["threshold"] = 1e9
    assert score("ready", given[0], **options)[0].decision == "attack"


def test_a_known_camera_shows_a_face_of_an_impossible_size(backbone):
    Image.fromarray(draw()[1]).save("depth.png")
    lens = {"width": 112, "height": 112, "cx": 56, "cy": 56}
    for focal_length, decision in ((250, "bonafide"), (1000, "attack")):
        colour = {**lens, "fx": focal_length, "fy": focal_length}
        Path("a.json").write_text(json.dumps({"depth_unit": 0.001, "rgb": colour}))
        options = ["--depth=depth.png", "--calibration=a.json", "--threshold=-1e9"]
        output = bob_pad("score", "ready", "face.png", *options, "--explain=why").stdout
        assert f",{decision}," in output


def test_frames_without_depth_do_not_vouch_for_a_streams_depth(backbone):
    colour, depth = draw(30)
    stream = Detector("ready", threshold=-1e9, colour_order="rgb").stream(window=3)
    frames = [colour] * 2 + [{"rgb": colour, "depth": depth}] * 2
    assert [stream.update(f).decision for f in frames] == ["retake", "bonafide"] * 2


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


def test_the_small_model_needs_no_download_and_exports_small(monkeypatch, tmp_path):
    monkeypatch.setattr(weights, "_obtain", None)
    stream = Detector("ready-small", threshold=-1e9, colour_order="rgb").stream(3)
    decisions = [stream.update(draw(30)[0]).decision for _ in range(3)]
    assert decisions == ["retake", "bonafide", "bonafide"]
    bob_pad("export", "ready-small", "-o", tmp_path / "small.onnx")
    assert (tmp_path / "small.onnx").stat().st_size < 10**7


@pytest.mark.slow
def test_with_the_real_backbone_it_tells_a_face_from_its_replay():
    photos = [shared(f"data/photos/{name}.jpg") for name in ("bonafide", "replay")]
    assert [d.decision for d in score("ready", photos)] == ["bonafide", "attack"]


@pytest.mark.slow
def test_with_the_real_backbone_an_iphone_selfie_needs_its_depth():
    folder = shared("data/depth-cameras")
    (frame,) = open_capture(selfie := folder / "iphone-front.heic").frames()
    flat = {"rgb": selfie, "depth": np.full_like(frame.images["depth"], 350)}
    mannequin = {
        "rgb": folder / "mannequin/frame-056.png",
        "depth": folder / "mannequin/frame-056_depth.png",
    }
    found = score("ready", [selfie, flat, mannequin])
    assert [own.decision for own in found] == ["bonafide", "attack", "attack"]
