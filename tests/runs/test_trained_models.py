"""Measuring a trained model, training one further, and following the training."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from bob_fas_cmfl import (
    CMFL,
    DinoOC,
    HypOC,
    Mahalanobis,
    Manifest,
    PadError,
    PadPipeline,
    TorchEstimator,
    load_model,
    save_model,
)

from helpers import (
    bob_pad,
    edit_manifest,
    random_faces,
    read_scores,
    run_example,
    sets,
    small_run,
    write_manifest,
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("trained")
    small_run(write_manifest(root / "faces"), "cmfl", "-o", root / "run")
    return root / "run"


def record(folder):
    return json.loads((folder / "run.json").read_text())


def test_a_model_keeps_its_scores_and_thresholds(run, manifest, tmp_path):
    edit_manifest(manifest, lambda table: table.drop(columns="group"))
    model = run / "model.safetensors"
    output = bob_pad("vanilla-pad", manifest, model, "--seed=3", "-o", tmp_path).output
    assert "already trained" in output
    assert "Training" not in output
    assert record(tmp_path)["threshold"] == record(run)["threshold"]
    assert not (tmp_path / "scores-dev.csv").exists()
    found, expected = (read_scores(f).set_index("video_key") for f in (tmp_path, run))
    assert len(found) == 24
    assert list(found.score[expected.index]) == pytest.approx(
        list(expected.score), abs=1e-4
    )
    bob_pad("report", tmp_path, "-o", tmp_path / "r.html")
    (figures,) = json.loads((tmp_path / "r.json").read_text())["runs"]
    assert figures["frame"]["threshold"] == record(run)["threshold"]
    assert figures["frame"]["eval"]["hter"]["threshold_from"] == "model"


def test_dev_sets_its_thresholds_only_on_request(run, tmp_path):
    others, model = write_manifest(tmp_path / "others", 20), run / "model.safetensors"
    bob_pad("vanilla-pad", others, "-p", model, "--criterion=eer", "-o", tmp_path / "o")
    new = load_model(tmp_path / "o/model.safetensors")
    assert new.thresholds_["joint"]["frame"] == record(tmp_path / "o")["threshold"]
    assert record(tmp_path / "o")["threshold"] != record(run)["threshold"]


def test_a_loaded_model_is_not_trained_again_from_python(run, manifest):
    model, samples = load_model(run / "model.safetensors"), Manifest(manifest)
    pipeline = PadPipeline.around(model).fit(samples.fit_samples())
    found = [
        s.data for s in pipeline.decision_function(samples.predict_samples("eval"))
    ]
    assert sorted(found) == pytest.approx(sorted(read_scores(run).score), abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["{list}", "{model}", "--set=classifier__epochs=2"],
            "classifier__weights=FILE",
        ),
        (["{list}", "{model}", "cmfl"], "one method or one trained model"),
        (["{list}", "{run}"], "is a run's folder"),
        (["{photo}", "cmfl"], "is a capture"),
        (["cmfl", "-d", "{model}"], "is a trained model"),
        (["demo", "-p", "{list}"], "is a table"),
        (["demo", "{run}/scores-dev"], "not a readable config"),
    ],
)
def test_the_wrong_kind_of_argument_is_named(run, manifest, arguments, message):
    names = {"list": manifest, "photo": manifest.with_name("0-0.png"), "run": run}
    words = [a.format(**names, model=run / "model.safetensors") for a in arguments]
    assert message in bob_pad("vanilla-pad", *words, fails=True).output


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (CMFL, {"backbone": "test_resnet", "epochs": 2}),
        (HypOC, {"backbone": "test_resnet", "epochs": 2, "layer_widths": (16, 8)}),
        (DinoOC, {"epochs": 2, "channels": ("scene",)}),
    ],
)
def test_training_goes_on_from_a_model_file(tmp_path, kind, options):
    (X, y), path = random_faces(side=42), tmp_path / "a.safetensors"
    options = {**options, "verbose": False, "precision": "float32"}
    first = kind(weights=None, **options).fit(X, y)
    save_model(first, path)
    kept = kind(weights=path, **{**options, "epochs": 0}).fit(X[:4], y[:4])
    assert kept.decision_function(X) == pytest.approx(
        first.decision_function(X), abs=1e-5
    )
    further = kind(weights=path, **options).fit(X, y)
    assert not np.allclose(further.decision_function(X), first.decision_function(X))
    with pytest.raises(PadError, match="To train it further"):
        Mahalanobis(weights=path).fit(X, y)


@pytest.mark.parametrize("method", ["cmfl", "dino-oc"])
def test_each_epochs_losses_are_logged(manifest, tmp_path, method):
    options = sets("classifier__epochs=3", "classifier__held_out_share=0.5")
    options += sets("classifier__channels=scene") * (method == "dino-oc")
    for _ in ("trained", "cached"):
        small_run(manifest, method, *options, "-o", tmp_path)
        log = pd.read_csv(tmp_path / "training.csv")
        assert list(log.epoch) == [1, 2, 3]
        assert list(log.loss) == pytest.approx(record(tmp_path)["training_loss"])
        assert list(log.held_out_loss) == pytest.approx(
            record(tmp_path)["held_out_loss"]
        )


def test_tensorboard_gets_each_epoch_once(manifest, tmp_path):
    events = pytest.importorskip(
        "tensorboard.backend.event_processing.event_accumulator"
    )
    small_run(
        manifest, "cmfl", "--set=classifier__epochs=3", "--tensorboard", "-o", tmp_path
    )
    found = (
        events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    )
    assert [e.value for e in found] == pytest.approx(record(tmp_path)["training_loss"])


@pytest.mark.slow
def test_the_manuals_own_cmfl_learns_and_keeps_its_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_example("own_cmfl.py")
    trained = read_scores("own-cmfl")
    assert record(Path("own-cmfl"))["rates"]["eval"]["auc"] > 0.9
    assert {"score_joint", "score_rgb", "score_depth"} < set(trained)
    again = sets(
        "classifier__weights=own-cmfl/weights.safetensors", "classifier__epochs=0"
    )
    run_example("own_cmfl.py", *again, "-o", "again")
    assert list(read_scores("again").score) == pytest.approx(
        list(trained.score), abs=1e-4
    )


def test_a_users_optimiser_augmentation_and_embedding_are_used():
    class Module(nn.Linear):
        def forward(self, faces):
            means = faces.mean(dim=(2, 3))
            return {"logits": super().forward(means), "embedding": means}

    class Own(TorchEstimator):
        def build_module(self, planes):
            return Module(planes, 1)

        def augment(self, faces):
            return 0 * faces

        def loss(self, outputs, labels):
            return outputs["logits"].mean()

        def build_optimiser(self, module):
            return torch.optim.SGD(module.parameters(), 0.25)

    X, y = random_faces(planes=3)
    before, after = (Own(epochs=n, verbose=False).fit(X, y) for n in (0, 2))
    assert after.transform(X) == pytest.approx(X.mean(axis=(2, 3)) / 255, abs=1e-5)
    change = after.decision_function(X) - before.decision_function(X)
    assert change == pytest.approx([-0.5] * 8, abs=1e-5)
