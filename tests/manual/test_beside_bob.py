"""Bob's other packages, and what was written for Bob 4."""

import json
from collections import Counter
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bob.bio.base import load_resource
from bob.bio.base.annotator import FailSafe
from bob.bio.base.script.annotate import annotate
from click.testing import CliRunner
from PIL import Image

from bob_fas_cmfl import FaceAnnotator, open_capture

from helpers import EXAMPLES, bob_pad, draw, read_scores, run_example, write_video

needs_face = pytest.mark.skipif(
    not find_spec("bob.pad.face"), reason="bob.pad.face is not installed"
)
FACE = draw()[0].transpose(2, 0, 1)
ITS_DATABASE = """
from bob.pad.base.database import FileListPadDatabase
from bob.pad.face.database import VideoPadSample

database = FileListPadDatabase(
    "videos", "lists", "all", transformer=VideoPadSample("videos", "annotations")
)
"""
SMALL_HYP_OC = """
pipeline.set_params(
    cropper__size=32, classifier__weights=None, classifier__epochs=1,
    classifier__layer_widths=(16, 8),
)
"""
BOB_4_DATABASE = """
import numpy as np
from bob.pad.base.pipelines import Database
from bob.pipelines import Sample

class Numbers(Database):
    def fit_samples(self):
        return self.predict_samples("train")

    def predict_samples(self, group="dev"):
        return [
            Sample(
                np.array([n % 2 + n / 100, 1]), key=f"{group}/{n}", subject=group,
                is_bonafide=bool(n % 2), attack_type=None if n % 2 else "print",
            )
            for n in range(8)
        ]

database = Numbers()
"""
BOB_4_PIPELINE = """
import bob.pipelines as mario
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

class Doubled(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return [2 * x for x in X]

svm = mario.wrap(["sample"], SVC(), fit_extra_arguments=[("y", "is_bonafide")])
pipeline = Pipeline([("doubled", mario.wrap(["sample"], Doubled())), ("svm", svm)])
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@needs_face
@pytest.mark.parametrize(
    "group",
    [
        *(f"bob.pad.{kind}" for kind in ("cli", "config", "database", "pipeline")),
        "dask.client",
        "bob.bio.annotator",
    ],
)
def test_no_name_collides(group):
    names = Counter(entry.name for entry in entry_points(group=group))
    assert max(names.values()) == 1


@needs_face
def test_its_pipeline_runs_on_our_database(manifest):
    run_example("no_tensorflow.py", "-g", "dev", "--protocol", "LOO_photo")
    ours = read_scores("lbp", "dev").set_index("test_label").score
    assert ours.nunique() > 0.9 * len(ours)

    chain = ["lbp-svm", EXAMPLES / "no_tensorflow.py"]
    Path("database.py").write_text(
        f"from bob_fas_cmfl import Manifest\ndatabase = Manifest({str(manifest)!r})",
        "utf-8",
    )
    bob_pad("run-pipeline", "database.py", *chain, "-o", "bobs")
    bob_pad("vanilla-pad", manifest, *chain, "-o", "ours")
    np.testing.assert_allclose(read_scores("bobs").score, read_scores("ours").score)
    output = bob_pad("vanilla-pad", "lbp-svm", "-d", "demo", fails=True).output
    assert "needs the database before it" in output


@needs_face
def test_hyp_oc_runs_on_its_kind_of_database(manifest):
    table = pd.read_csv(manifest, dtype=str)
    for folder in ("lists/all", "videos", "annotations"):
        Path(folder).mkdir(parents=True)
    eyes = {"reye": [45, 40], "leye": [45, 72]}
    for name in table.filename:
        photo = np.array(Image.open(manifest.with_name(name)))
        write_video(Path("videos", name).with_suffix(".mp4"), [photo] * 2)
        Path("annotations", name).with_suffix(".json").write_text(json.dumps({0: eyes}))
    table["filename"] = table.filename.str.replace(".png", ".mp4")
    for group, rows in table.groupby("group"):
        rows.drop(columns="depth").to_csv(f"lists/all/{group}.csv", index=False)
    Path("database.py").write_text(ITS_DATABASE)
    Path("small.py").write_text(SMALL_HYP_OC)
    for command in ("run-pipeline", "vanilla-pad"):
        bob_pad(command, "database.py", "hyp-oc", "small.py", "-o", command)
    bobs, ours = read_scores("run-pipeline").score, read_scores("vanilla-pad").score
    assert ours.notna().sum() == 16
    np.testing.assert_allclose(bobs, ours, atol=1e-4)


@needs_face
def test_bobs_cropper_takes_our_annotator():
    from bob.bio.face.preprocessor import FaceCrop

    places = {"reye": (16, 15), "leye": (16, 48)}
    (eyes,) = FaceAnnotator()([FACE])
    (expected,) = FaceCrop((64, 64), places, color_channel="rgb").transform(
        [FACE], [eyes]
    )
    for annotator in (FaceAnnotator(), "mtcnn-torch"):
        cropper = FaceCrop((64, 64), places, color_channel="rgb", annotator=annotator)
        found, absent = cropper.transform([FACE, 0 * FACE], [None, None])
        assert np.array_equal(found, expected)
        assert absent is None


def test_the_annotator_gives_bob_what_our_own_steps_get():
    (frame,) = FaceAnnotator().transform([open_capture(FACE)])[0].frames()
    safe = FailSafe([load_resource("mtcnn-torch", "annotator")], ["reye", "leye"])
    assert safe.transform([FACE.astype(float)]) == [frame.landmarks]
    assert FaceAnnotator()([FACE[1], 0 * FACE])[1] is None


def test_bobs_annotate_command():
    np.save("face.npy", FACE)
    Path("database.py").write_text(
        "import numpy, types\nfrom bob.pipelines import Sample\n"
        "samples = [Sample(numpy.load('face.npy'), key='face')]\n"
        "database = types.SimpleNamespace(all_samples=lambda groups: samples)"
    )
    arguments = "-d database.py -a mtcnn-torch -o out".split()  # noqa: SIM905
    CliRunner().invoke(annotate, arguments, catch_exceptions=False)
    saved = json.loads(Path("out/face.json").read_text())
    assert saved["reye"] == list(FaceAnnotator().annotate(FACE)["reye"])


@pytest.mark.parametrize(
    "options", ["", "-c -vv -l single-threaded -s 3 -n 2 -g dev -g eval --lst-scores"]
)
def test_bob_4s_configs_and_command_line(options):
    Path("database.py").write_text(BOB_4_DATABASE)
    Path("pipeline.py").write_text(BOB_4_PIPELINE)
    bob_pad("vanilla-pad", *f"-d database.py -p pipeline.py -o out {options}".split())
    scores = read_scores("out")
    assert list(scores.score > 0) == list(scores.is_bonafide) == [False, True] * 4
    assert len(Path("out/scores-eval").read_text().splitlines()) == 8
