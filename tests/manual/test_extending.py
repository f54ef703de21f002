"""Each example of the manual runs by the command in its first line."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bob_fas_cmfl import PadError, TorchEstimator, load_model
from bob_fas_cmfl.simulation.scenes import KINDS

from helpers import (
    EXAMPLES,
    SMALL,
    bob_pad,
    edit_manifest,
    random_faces,
    read_scores,
    run_example,
    sets,
)


@pytest.fixture(autouse=True)
def beside_the_captures(manifest, monkeypatch):
    monkeypatch.chdir(manifest.parent)


def auc(folder):
    scores = read_scores(folder)
    return roc_auc_score(scores.is_bonafide, scores.score)


def test_another_classifier():
    result = run_example("other_classifier.py")
    assert "There is no model file, because its classifier" in result.stdout
    assert auc("svm") > 0.6


def test_colour_and_infrared(manifest):
    edit_manifest(manifest, lambda table: table.rename(columns={"depth": "infrared"}))
    run_example("infrared.py", *sets(*SMALL))
    assert read_scores("infrared").score_infrared.nunique() == 8
    assert load_model("infrared/model.safetensors").channels == ("rgb", "infrared")


def test_an_own_network_and_loss():
    run_example("own_network.py")
    assert auc("own") > 0.9


def test_an_own_loss_is_the_one_that_counts():
    class Constant(TorchEstimator):
        def build_module(self, planes):
            return torch.nn.Sequential(
                torch.nn.Flatten(), torch.nn.Linear(3072, self.n)
            )

        def loss(self, logits, labels):
            return 7 + 0 * logits.sum()

    Constant.n = 1
    assert Constant(epochs=1).fit(*random_faces()).history_ == [7]
    Constant.n = 2
    with pytest.raises(PadError, match="End it in one logit"):
        Constant(epochs=1).fit(*random_faces())


def test_an_own_database(manifest):
    for row in pd.read_csv(manifest, dtype=str).fillna("real").itertuples():
        folder = Path("captures", row.group, row.subject, row.attack_type)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.filename, folder)
    run_example("own_database.py", *sets(*SMALL))
    assert (
        sorted(read_scores("folders").pai) == [""] * 4 + ["paint"] * 2 + ["print"] * 2
    )

    Path("captures/eval").rename("captures/test")
    output = run_example("own_database.py", *sets(*SMALL), fails=True).output
    assert "'test'. Choose from: train, dev, eval" in output


def test_a_package_registers_a_method(tmp_path, monkeypatch):
    package = shutil.copytree(EXAMPLES / "my_method", tmp_path / "my_method")
    install = "-m pip install --quiet --no-deps --no-build-isolation --target"
    site = tmp_path / "site"
    subprocess.run([sys.executable, *install.split(), site, package], check=True)

    def bob(command):
        words = [Path(sys.executable).with_name("bob"), "pad", *shlex.split(command)]
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(words, env=environment, text=True)

    assert "linear" not in bob_pad("benchmark", "--help").output
    grid = "benchmark demo --method linear --keep-weights --set frames__count=1"
    assert "linear    HTER" in bob(grid)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(site)
        assert " linear," in bob_pad("benchmark", "--help").output
    shutil.copy("2-0.png", "selfie.png")
    model = "benchmark/runs/linear/demo,LOO_photo,eer/seed-0/model.safetensors"
    monkeypatch.syspath_prepend(site)
    assert bob_pad("score", model, "selfie.png").stdout.split(",")[-3] in (
        "attack",
        "bonafide",
    )


def test_the_comparison_has_intervals_and_times(manifest):
    people = pd.read_csv(manifest, dtype=str, keep_default_na=False)
    people.loc[people.subject == "004", "group"] = "eval"
    people.drop(columns="depth").to_csv("nuaa.csv", index=False)
    one = people[people.subject == "005"]
    one.drop(columns="depth").to_csv("webcams.csv", index=False)
    Path("everyday").mkdir()
    one.to_csv("phones.csv", index=False)
    others = people[(people.group != "eval") & (people.attack_type == "")]
    others = others.drop(columns="depth").assign(filename="../" + others.filename)
    others.to_csv("everyday/manifest.csv", index=False)
    shutil.copy(EXAMPLES / "everyday.py", ".")
    run_example("compare.py", *sets(*SMALL), "--seed", 0, "--seed", 1)
    assert "webcams,phones,nuaa" in Path("benchmark/everyday.csv").read_text()
    table = pd.read_csv("benchmark/compare.csv", index_col=[0, 1], dtype=str)
    runs = sorted(Path("benchmark/runs/dino-oc").glob("nuaa.csv/seed-*"))
    aucs = sorted(map(auc, runs))
    many, one = table.loc["dino-oc", "AUC"]
    assert many.startswith(f"{np.mean(aucs):.3f} (")
    assert many.endswith(f") [{aucs[0]:.3f} to {aucs[1]:.3f}]")
    assert "(" not in one
    assert table.loc["dino-oc", "Training, s"].nunique() == 1
    assert float(table.loc["dino-oc", "Scoring, ms a frame"].iloc[0]) > 0


def test_the_picture_of_simulated_attacks_has_every_kind(manifest, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "0-0.png", "1-0.png", "attacks.png"])
    names = runpy.run_path(str(EXAMPLES / "draw_attacks.py"))
    assert set(names["axes"]) == set(KINDS)
    assert Path("attacks.png").stat().st_size > 100_000
