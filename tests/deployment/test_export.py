import json
import os
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import onnx
import pytest
from clapper.config import load
from PIL import Image

from bob_fas_cmfl import Detector, PadError
from bob_fas_cmfl.deployment import onnx_export
from bob_fas_cmfl.deployment.heat_maps import heat_maps

from helpers import bob_pad, draw, random_faces, small_run

EXAMPLE = Path(__file__).parents[2] / "doc" / "examples" / "score_onnx.py"
WITHOUT = "import sys; sys.modules.update(torch=None, bob=None, bob_fas_cmfl=None)\n"
QUICK = ("hyp-oc", "dino-oc")


def test_the_manuals_example_needs_neither_torch_nor_bob(model, tmp_path):
    bob_pad("export", model, "--head", "rgb", "-o", tmp_path / "model.onnx")
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
    Image.fromarray(draw(30)[0]).save(tmp_path / "face.png")
    detector = Detector(model, "rgb", "float32")
    (expected,) = detector.score(tmp_path / "face.png")
    eyes = [*expected.landmarks["reye"], *expected.landmarks["leye"]]
    code = WITHOUT + EXAMPLE.read_text()
    command = [sys.executable, "-c", code, "model.onnx", "face.png", *map(str, eyes)]
    home = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"]}
    (tmp_path / "home").mkdir()
    value, decision = subprocess.check_output(command, cwd=tmp_path, env=home).split()
    assert float(value) == pytest.approx(expected.score, abs=1e-4)
    assert decision.decode() == expected.decision
    # With its telemetry on, ONNX Runtime keeps an identifier there.
    assert not list((tmp_path / "home").iterdir())
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_the_manuals_example_for_a_scene_gives_our_score(manifest, tmp_path):
    small_run(
        manifest, "dino-oc", "--set=classifier__channels=scene", "-o", tmp_path / "out"
    )
    model, photo = tmp_path / "out/model.safetensors", manifest.with_name("2-0.png")
    bob_pad("export", model, "-o", tmp_path / "model.onnx")
    (expected,) = Detector(model, precision="float32").score(photo)
    script, box = EXAMPLE.with_name("score_scene_onnx.py"), expected.box.values()
    command = [sys.executable, script, "model.onnx", photo, *map(str, box)]
    value, _ = subprocess.check_output(command, cwd=tmp_path).split()
    assert float(value) == pytest.approx(expected.score, abs=1e-4)


def test_a_file_that_scores_otherwise_is_not_kept(model, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export._Graph, "forward", lambda s, x: s.network(x) + 1e-2)
    with pytest.raises(PadError, match="was not written"):
        onnx_export.export_onnx(Detector(model, "rgb"), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(entry.name, marks=[pytest.mark.slow] * (entry.name not in QUICK))
        for entry in entry_points(group="bob.pad.pipeline")
        if entry.module.startswith("bob_fas_cmfl") and entry.name != "distilled"
    ],
)
def test_every_method_exports_and_explains(name, tmp_path):
    estimator = load([name], entry_point_group="bob.pad.config").pipeline["classifier"]
    small = {"weights": None, "epochs": 1, "ascent_steps": 1, "learning_rate": 1e-6}
    small |= {"layer_widths": (16, 8), "verbose": False}
    estimator.set_params(**{k: v for k, v in small.items() if hasattr(estimator, k)})
    X, y = random_faces(16, planes=sum(estimator.planes), side=72)
    estimator.fit(X, y)
    assert onnx_export.export_onnx(Detector(estimator), tmp_path / "m.onnx") <= 1e-4
    (entry,) = onnx.load(tmp_path / "m.onnx").metadata_props
    assert json.loads(entry.value)["crop"] == {"reye": [18, 17.5], "leye": [18, 54]}
    (tmp_path / "m.onnx").unlink()
    heats = heat_maps(estimator, X[0])
    assert all(np.isfinite(heat).all() for heat in heats)
    # dino-oc's score is that of one branch alone: the lower one.
    assert sum(heat.any() for heat in heats) == (1 if name == "dino-oc" else len(heats))
