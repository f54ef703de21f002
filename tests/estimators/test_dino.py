import json

import h5py
import numpy as np
import pytest
import timm
import torch
from clapper.config import load
from safetensors.torch import save_file
from scipy.spatial.distance import mahalanobis
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from timm.models.vision_transformer import checkpoint_filter_fn
from torch.nn.functional import conv2d, gelu, layer_norm, linear

from bob_fas_cmfl import (
    DinoCMFL,
    DinoOC,
    PadDatabase,
    PadError,
    Record,
    load_model,
    score,
)
from bob_fas_cmfl.captures.containers import CropFile, Crops
from bob_fas_cmfl.evaluation.rates import criterion_from_simulation
from bob_fas_cmfl.networks.dinov2 import Dinov2
from bob_fas_cmfl.networks.recapture import family_loss
from bob_fas_cmfl.networks.tensor_files import TensorFile
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training import batches
from bob_fas_cmfl.training.runtime import Runtime

from helpers import edit_manifest, random_faces, read_scores, small_run

X, Y = random_faces(8, side=42)
SMALL = {"weights": None, "precision": "float32", "verbose": False}


def published_layout():
    """Return random tensors with the names and shapes of facebook/dinov2-small."""
    shapes = {
        "embeddings.cls_token": (1, 1, 384),
        "embeddings.mask_token": (1, 384),
        "embeddings.position_embeddings": (1, 1370, 384),
    }
    layers = {"embeddings.patch_embeddings.projection": (384, 3, 14, 14)}
    layers["layernorm"] = (384,)
    for block in (f"encoder.layer.{number}" for number in range(12)):
        for name in (
            "attention.query",
            "attention.key",
            "attention.value",
            "output.dense",
        ):
            layers[f"{block}.attention.{name}"] = (384, 384)
        layers |= {f"{block}.mlp.fc1": (1536, 384), f"{block}.mlp.fc2": (384, 1536)}
        for n in "12":
            layers[f"{block}.norm{n}"] = shapes[f"{block}.layer_scale{n}.lambda1"] = (
                384,
            )
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    state = {
        k: torch.randn(s) * (0.5 if len(s) == 1 else 0.05) for k, s in shapes.items()
    }
    # Equal for all patches, so that no way of resizing them matters.
    state["embeddings.position_embeddings"][:, 2:] = state[
        "embeddings.position_embeddings"
    ][:, 1:2]
    return state


def plain_tokens(state, faces):
    def of(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    scaled = (torch.from_numpy(faces) / 255 - mean[:, None, None]) / deviation[
        :, None, None
    ]
    patches = conv2d(scaled, *of("embeddings.patch_embeddings.projection"), 14)
    first = state["embeddings.cls_token"].expand(len(faces), 1, 384)
    x = torch.cat([first, patches.flatten(2).mT], dim=1)
    x = x + state["embeddings.position_embeddings"][:, : x.shape[1]]
    for block in (f"encoder.layer.{number}" for number in range(12)):
        normed = layer_norm(x, [384], *of(f"{block}.norm1"), 1e-6)
        q, k, v = (
            linear(normed, *of(f"{block}.attention.attention.{part}"))
            .unflatten(2, (6, 64))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = ((q @ k.mT / 8).softmax(dim=3) @ v).transpose(1, 2).flatten(2)
        mixed = linear(mixed, *of(f"{block}.attention.output.dense"))
        x = x + state[f"{block}.layer_scale1.lambda1"] * mixed
        normed = layer_norm(x, [384], *of(f"{block}.norm2"), 1e-6)
        mixed = linear(
            gelu(linear(normed, *of(f"{block}.mlp.fc1"))), *of(f"{block}.mlp.fc2")
        )
        x = x + state[f"{block}.layer_scale2.lambda1"] * mixed
        yield layer_norm(x, [384])


@pytest.mark.parametrize("size", [(42, 42), (70, 100)])
def test_the_transformer_is_timms(size, tmp_path):
    def timms(**options):
        return timm.create_model("vit_small_patch14_dinov2", init_values=0.5, **options)

    save_file(state := timms().state_dict(), tmp_path / "timm.safetensors")
    theirs, ours = timms(img_size=size), Dinov2(size)
    theirs.load_state_dict(checkpoint_filter_fn(state, theirs))
    ours.load_pretrained(TensorFile.read(tmp_path / "timm.safetensors"))
    images = torch.randn(2, 3, *size)
    *_, last = ours.model.after_each_block(images)
    torch.testing.assert_close(theirs.norm(last), theirs.forward_features(images))


def test_the_published_layout_gives_a_plain_transformers_features(tmp_path):
    save_file(state := published_layout(), path := tmp_path / "model.safetensors")
    model = DinoOC(**{**SMALL, "weights": path}, epochs=0).fit(X)
    tokens = list(plain_tokens(state, X[:, :3]))
    texture = tokens[3][:, 1:].std(dim=1, correction=0)
    expected = torch.cat([*(t[:, 0] for t in tokens[8:]), texture], dim=1)
    encoder = model.network_.encoder
    found = torch.from_numpy(model.transform(X)) * encoder.deviation + encoder.mean
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    assert "Apache-2.0" in model.licence_


def test_the_score_is_a_ridge_regression_less_a_mahalanobis_distance():
    model = DinoOC(**SMALL, epochs=400, random_state=3).fit(X)
    views = Views(X[:, :3], np.ones(8, int), ("rgb",), 2, seed=3)
    features = model.transform([views[i] for i in range(len(views))])
    assert features.mean(axis=0) == pytest.approx(0, abs=1e-3)
    with_bias = np.column_stack([features, np.ones(len(views))])
    ridge = Ridge(10 * len(views), fit_intercept=False)
    linear_part = ridge.fit(with_bias, 2 * views.labels - 1).predict(with_bias[:8])
    real = features[views.labels == 1, :384].astype(float)
    covariance = np.cov(real.T, bias=True) + 0.1 * real.var(axis=0).mean() * np.eye(384)
    inverse = np.linalg.inv(covariance)
    distances = np.array([mahalanobis(f, real.mean(axis=0), inverse) for f in real[:8]])
    expected = linear_part - 0.4 * distances / 384**0.5
    assert model.decision_function(X) == pytest.approx(expected, abs=0.01)


def test_each_head_scores_from_its_own_channel_alone():
    model = DinoCMFL(**SMALL, channels=("infrared", "rgb"), epochs=5).fit(X, Y)
    scores = model.head_scores(X)
    for head, planes in (("infrared", X[:, :1]), ("rgb", X[:, 1:])):
        alone = model.set_params(head=head).decision_function(planes)
        assert alone == pytest.approx(scores[head], abs=1e-4)
        assert alone[Y == 1].min() > alone[Y == 0].max()


def test_one_channel_has_one_head():
    model = DinoCMFL(**SMALL, channels=("depth",), epochs=1).fit(X[:, 3:], Y)
    assert list(model.head_scores(X[:, 3:])) == ["joint"]
    assert model.history_ == pytest.approx([np.log(2)])
    with pytest.raises(PadError, match="Choose from: joint"):
        model.set_params(head="depth").check()


def test_depth_is_dropped_only_where_training_has_none(manifest, tmp_path):
    def channels(*options):
        small_run(manifest, "dino-cmfl", *options, "-o", tmp_path / "out")
        return load_model(tmp_path / "out/model.safetensors").channels

    assert channels() == ("rgb", "depth", "scene")
    assert channels("--set", "classifier__channels=rgb") == ("rgb",)
    edit_manifest(manifest, lambda table: table.drop(columns="depth"))
    assert channels() == ("rgb", "scene")
    asked = ["--set", "classifier__channels=rgb,depth"]
    assert "needs depth" in small_run(manifest, "dino-cmfl", *asked, fails=True).output


def test_one_class_learns_depth_from_bona_fide_faces_alone(manifest, tmp_path):
    small_run(manifest, "dino-oc", "--set=classifier__epochs=2", "-o", tmp_path)
    table = read_scores(tmp_path)
    lower = table[["score_rgb", "score_depth"]].min(axis=1)
    assert list(table.score) == list(table.score_joint) == list(lower)
    flat = table.score_depth[table.pai == "print"]
    assert flat.max() < 0 < table.score_depth[table.pai != "print"].min()
    model, photo = tmp_path / "model.safetensors", manifest.with_name("2-0.png")
    assert score(model, photo)[0].decision == "error"
    capture = {"rgb": photo, "depth": manifest.with_name("2-0-depth.png")}
    for head in ("rgb", "depth"):
        expected = table.set_index("video_key")[f"score_{head}"]["2-0.png"]
        assert score(model, capture, head)[0].score == pytest.approx(expected, abs=1e-4)


def test_the_depth_network_follows_its_objective_to_a_device(monkeypatch):
    """The device "meta" stands in for a GPU."""
    devices = set()

    def move(objective, *_):
        shape = objective.to("meta").heads
        devices.update(t.device.type for t in shape.state_dict().values())
        objective.to_empty(device="cpu")

    monkeypatch.setattr("bob_fas_cmfl.estimators.dino.train", move)
    DinoOC(**SMALL, channels=("rgb", "depth"), epochs=1, views=1).fit(X[:2])
    assert devices == {"meta"}


def test_one_class_does_without_depth_that_most_captures_lack(manifest, tmp_path):
    edit_manifest(manifest, lambda t: t.assign(depth=t.depth.where(t.index == 0, "")))
    small_run(manifest, "dino-oc", "-o", tmp_path)
    assert load_model(tmp_path / "model.safetensors").channels == ("scene",)


def test_a_scene_gives_class_tokens_and_the_mean_token_in_the_box(tmp_path):
    save_file(state := published_layout(), path := tmp_path / "model.safetensors")
    scenes = X[:2].copy()
    scenes[:, 3] = 0
    scenes[:, 3, 14:28, 14:] = 255  # The fifth and the sixth of nine patches.
    options = {**SMALL, "weights": path, "channels": ("scene",), "epochs": 1}
    model = DinoOC(**options).fit(scenes)
    tokens = list(plain_tokens(state, scenes[:, :3]))[9:]
    expected = [part for t in tokens for part in (t[:, 0], t[:, 5:7].mean(dim=1))]
    encoder, features = model.network_.encoder, model.transform(scenes)
    found = torch.from_numpy(features) * encoder.deviation + encoder.mean
    torch.testing.assert_close(found, torch.cat(expected, 1), atol=1e-3, rtol=0)
    families = model.network_.head.linear(torch.from_numpy(features)).detach().numpy()
    assert model.decision_function(scenes) == pytest.approx(families.min(1), abs=1e-4)


def test_each_family_has_its_own_balanced_cross_entropy():
    families = np.array([0, 0, 0, 1, 2, 2, 0, 2])
    logits = torch.randn(8, 2)
    expected = 0
    for family in (1, 2):
        own = np.isin(families, [0, family])
        weights = 1 / np.bincount(families)[families[own]]
        predicted = logits[own, family - 1].sigmoid()
        expected += log_loss(families[own] == 0, predicted, sample_weight=weights)
    shares = torch.tensor(np.bincount(families) / 8)
    found = family_loss(logits, torch.from_numpy(families), shares)
    assert float(found) == pytest.approx(expected, rel=1e-5)


def test_features_go_on_from_their_checkpoint(tmp_path, monkeypatch):
    class Faces:
        def __init__(self, broken=None):
            self.broken, self.read = broken, set()

        def __len__(self):
            return 150

        def __getitem__(self, position):
            if position == self.broken:
                raise KeyboardInterrupt
            self.read.add(position)
            return np.full((3, 42, 42), position, np.uint8)

    monkeypatch.setattr(batches, "_SAVE_SECONDS", -1)
    network = DinoOC(**SMALL).build_network((42, 42)).eval()
    how = (Runtime.choose("cpu", "float32"), False)
    with pytest.raises(KeyboardInterrupt):
        batches.embed_all(network, Faces(broken=140), *how, tmp_path / "saved")
    resumed = batches.embed_all(network, faces := Faces(), *how, tmp_path / "saved")
    assert min(faces.read) >= 64
    assert np.array_equal(resumed, batches.embed_all(network, Faces(), *how))


@pytest.mark.parametrize(("shift", "number"), [(500, 100), (90, 20), (0, 10)])
def test_simulated_attacks_choose_a_bpcer_from_1_to_10_percent(shift, number):
    scores = np.arange(100.0)
    assert criterion_from_simulation(scores + shift, scores) == f"apcer{number}"


def test_simulated_attacks_stand_in_only_where_dev_has_none(manifest, tmp_path):
    def criterion(*options):
        options += ("--set=classifier__channels=scene",)
        output = small_run(manifest, "dino-oc", *options, "-o", tmp_path / "out").output
        record = json.loads((tmp_path / "out/run.json").read_text())
        return record["criterion"], "simulated ones chose" in output

    assert criterion() == ("eer", False)
    edit_manifest(manifest, lambda table: table[table.attack_type == ""])
    assert criterion() == ("apcer10", True)  # A random backbone cannot tell them apart.
    assert criterion("--criterion", "apcer50") == ("apcer50", False)


def test_cropped_faces_are_used_alone_and_the_run_says_so(tmp_path, capsys):
    class Cropped(PadDatabase):
        name = "cropped"

        def list_records(self):
            with h5py.File(tmp_path / "crops.h5", "w") as file:
                for number, face in enumerate(X):
                    file[f"Frame_{number}/array"] = face[:3]
            source = Crops((CropFile(tmp_path / "crops.h5", ("rgb",)),))
            yield Record("a", subject="1", attack_type="", group="train", source=source)

    pipeline = clone(load(["dino-oc"], entry_point_group="bob.pad.config").pipeline)
    pipeline.set_params(cropper__size=32, classifier__weights=None)
    pipeline.fit(Cropped(directory=tmp_path).fit_samples())
    assert "sees no scene" in capsys.readouterr().err
    assert pipeline.classifier_.network.channels == ("rgb",)
