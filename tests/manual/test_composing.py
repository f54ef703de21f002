"""The steps compose, in scikit-learn and in Bob, and give PadPipeline's scores."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from bob.pipelines import DelayedSample, Sample, wrap
from PIL import Image
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import (
    CMFL,
    FaceAnnotator,
    FaceCropper,
    Frames,
    MADNormalizer,
    Manifest,
    PadPipeline,
)

from helpers import EXAMPLES, bob_pad, draw, read_scores, write_manifest

COLOUR, DEPTH = draw()
PLANES = COLOUR.transpose(2, 0, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One training capture and one of eval show no face."""
    folder = write_manifest(tmp_path_factory.mktemp("compose") / "faces").parent
    for name, level in (("0-1.png", 0), ("2-1.png", 9)):
        Image.new("RGB", (112, 112), (level,) * 3).save(folder / name)
    (folder / "database.py").write_text(
        "from bob_fas_cmfl import Manifest\ndatabase = Manifest('faces.csv')"
    )
    return folder


@pytest.fixture(autouse=True)
def beside_the_captures(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def expected(folder):
    database = Manifest(folder / "faces.csv")
    pipeline = PadPipeline.around(CMFL(weights=None, epochs=1), cropper__size=32)
    pipeline.fit(database.fit_samples())
    return {
        group: [
            float(s.data) for s in pipeline.decision_function(database.samples(group))
        ]
        for group in ("train", "eval")
    }


def test_in_scikit_learn(expected):
    example = runpy.run_path(EXAMPLES / "in_scikit_learn.py")
    assert np.isnan(example["scores"]).tolist() == [False, True] + [False] * 6
    np.testing.assert_allclose(example["scores"], expected["train"], atol=1e-4)
    assert np.isfinite(example["search"].cv_results_["mean_test_score"]).all()

    pipeline, X = example["pipeline"], example["X"]
    sliced = pipeline[-1].decision_function(pipeline[:-1].transform(X))
    np.testing.assert_array_equal(sliced, example["scores"])
    assert pipeline.predict(X)[1] == 0
    assert np.isnan(pipeline.transform(X)).all(axis=1).tolist()[:3] == [0, 1, 0]
    tiny = clone(pipeline).set_params(cmfl__backbone="test_resnet")
    assert len(cross_val_score(tiny, X, example["y"], cv=2, error_score="raise")) == 2


@pytest.mark.parametrize("command", ["run-pipeline", "vanilla-pad"])
@pytest.mark.parametrize("cache", ["--checkpoint", "--memory"])
@pytest.mark.parametrize("client", [["--no-dask"], ["-l", "single-threaded"]])
def test_in_bob(expected, tmp_path, command, cache, client):
    chain = ["database.py", EXAMPLES / "in_bob.py"]
    bob_pad(command, *chain, cache, *client, "-o", tmp_path)
    np.testing.assert_allclose(read_scores(tmp_path).score, expected["eval"], atol=1e-4)
    assert ",nan," in Path(tmp_path, "scores-eval.csv").read_text()  # As Bob needs it.


def test_a_samples_own_annotations_stay_with_it_after_a_failed_sample():
    eyes = {"reye": (30, 30), "leye": (30, 60)}
    labels = {"attack_type": None, "subject": "a"}
    samples = [
        Sample(None, key="failed", annotations=None, **labels),
        DelayedSample(lambda: PLANES, key="annotated", annotations=eyes, **labels),
    ]
    steps = make_pipeline(wrap(["sample"], FaceCropper(32)), Frames())
    failed, found = (frame.data for frame in steps.transform(samples))
    assert failed.failure(["rgb"])
    assert np.array_equal(found.load(["rgb"]), FaceCropper(32).crop(PLANES, eyes))


def test_an_extractor_in_bob_drops_the_faces_that_failed():
    steps = [FaceAnnotator(), MADNormalizer(), FaceCropper(32)]
    extractor = CMFL(weights=None, epochs=1, backbone="test_resnet")
    labels = {"fit_extra_arguments": [("y", "is_bonafide")]}
    pipeline = make_pipeline(
        *(wrap(["sample"], step) for step in steps),
        Frames(),
        wrap(["sample"], extractor),
        wrap(["sample"], LogisticRegression(), **labels),
    )
    samples = Manifest("faces.csv").fit_samples()
    scored = pipeline.fit(samples).decision_function(samples)
    assert [sample.data is None for sample in scored] == [False, True] + [False] * 6


def test_each_step_works_alone_on_plain_arrays():
    landmarks = FaceAnnotator().annotate(PLANES)
    depth = MADNormalizer().normalize(DEPTH, landmarks)
    alone = FaceCropper(32).crop(np.vstack([PLANES, [depth]]), landmarks)
    steps = make_pipeline(FaceAnnotator(), MADNormalizer(), FaceCropper(32))
    (capture,) = steps.transform([{"rgb": PLANES, "depth": DEPTH}])
    assert np.array_equal(capture.stack(["rgb", "depth"]), [alone])

    image = np.array([[400, 500, 600], [0, 500, 900]], np.uint16)
    scaled = [[85, 127, 170], [0, 127, 255]]  # The median is 500, and the MAD 100.
    assert MADNormalizer().transform(image).tolist() == scaled
    assert MADNormalizer().transform([image])[0].tolist() == scaled
