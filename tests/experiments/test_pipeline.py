from functools import partial

import numpy as np
import pytest
import torch
from bob.pipelines import DelayedSample
from distributed import Client, LocalCluster
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from bob_fas_cmfl import CMFL, HypOC, Manifest, PadPipeline
from bob_fas_cmfl.experiments.scheduling import Scheduler
from bob_fas_cmfl.experiments.workplace import Workplace

from helpers import SMALL, bob_pad, draw, read_scores, small_run

PLAIN = """
import numpy as np
from bob.pipelines import wrap
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

def colours(videos):
    means = [np.mean(video[0], axis=(1, 2)) * {factor} for video in videos]
    return [None if mean.sum() == 0 else mean for mean in means]

classifier = wrap(
    ["sample"], LogisticRegression(), fit_extra_arguments=[("y", "is_bonafide")]
)
features = wrap(["sample"], FunctionTransformer(colours))
pipeline = Pipeline([("features", features), ("classifier", classifier)])
"""


def small(classifier):
    return PadPipeline.around(classifier).set_params(cropper__size=32)


def test_settings_yield_to_whatever_the_user_chose():
    pipeline = PadPipeline.around(CMFL(batch_size=5), profiles=["cmfl"])
    pipeline.set_params(classifier__epochs=25)
    offered = {"classifier__epochs": 2, "classifier__batch_size": 2, "classifier__x": 2}
    settings = {
        "*": {"classifier__gamma": 1, "cropper__size": 64},
        "cmfl": {**offered, "classifier__gamma": 2},
        "hyp-oc": {"cropper__size": 48},
    }
    assert pipeline.apply_settings(settings) == {
        "classifier__gamma": 2,
        "cropper__size": 64,
    }
    assert (pipeline["classifier"].epochs, pipeline["classifier"].batch_size) == (25, 5)


@pytest.mark.parametrize("options", [[], ["--no-dask", "--memory"], ["-s", "1"]])
def test_run_pipeline_gives_vanilla_pads_scores_and_readable_failures(
    manifest, tmp_path, options
):
    (manifest.parent / "2-0.png").write_bytes(b"")
    small_run(manifest, "cmfl", "-o", tmp_path / "ours")
    (tmp_path / "database.py").write_text(
        "from bob_fas_cmfl import Manifest\n"
        f"small = dict({', '.join(SMALL)})\n"
        f"database = Manifest({str(manifest)!r}, settings={{'*': small}})",
        "utf-8",
    )
    out = tmp_path / "bobs"
    bob_pad(
        "run-pipeline",
        "-p",
        "cmfl",
        "-d",
        tmp_path / "database.py",
        "-o",
        out,
        *options,
    )
    np.testing.assert_allclose(
        read_scores(out).score, read_scores(tmp_path / "ours").score, atol=1e-4
    )
    bob_pad("metrics", "-e", out / "scores-dev.csv", out / "scores-eval.csv")
    assert not list(out.rglob("*.pkl"))


def test_samples_of_bobs_kind_keep_their_own_annotations():
    def fail():
        raise OSError("damaged")

    def sample(key, load, eyes=None):
        annotations = {"annotations": lambda: eyes and {"1": eyes}}
        labels = {"key": key, "subject": key, "attack_type": None, "is_bonafide": True}
        return DelayedSample(load, delayed_attributes=annotations, **labels)

    face, blank = draw()[0].transpose(2, 0, 1), np.zeros((2, 3, 99, 99), np.uint8)
    samples = [
        sample("none", lambda: None),
        sample("damaged", fail),
        sample("annotated", lambda: blank, {"reye": (30, 30), "leye": (30, 60)}),
        sample("photo", lambda: face),
    ]
    pipeline = small(HypOC(weights=None, epochs=1, layer_widths=(4,))).fit(samples)
    failed = {s.key: s.data == "nan" for s in pipeline.decision_function(samples)}
    assert failed == {
        "none_0": True,
        "damaged_0": True,
        "annotated_0": True,
        "annotated_1": False,
        "photo_0": False,
    }


def test_a_one_class_classifier_behind_an_extractor_sees_no_attack(manifest):
    svm = OneClassSVM()
    samples = Manifest(manifest).fit_samples()
    small(make_pipeline(CMFL(weights=None, epochs=1), svm)).fit(samples)
    assert svm.shape_fit_ == (4, 768)


def test_a_remote_cluster_trains_on_a_worker(manifest, tmp_path):
    samples = Manifest(manifest).fit_samples()
    build = partial(CMFL, weights=None, epochs=1)
    expected = [s.data for s in small(build()).fit(samples).decision_function(samples)]
    options = {"processes": False, "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    options["threads_per_worker"] = torch.get_num_threads()
    with (
        LocalCluster(**options) as cluster,
        Client(cluster.scheduler_address) as client,
    ):
        workplace = Workplace(Scheduler(client), tmp_path / "cache")
        pipeline = small(build()).fit(samples, workplace=workplace)
        # Only a worker's epochs are announced, since nobody sees its bar.
        assert "Training: epoch 1/1" in str(client.get_events("print"))
        scores = [sample.data for sample in pipeline.decision_function(samples)]
    assert scores == pytest.approx(expected, abs=1e-4)
    assert len(pipeline["classifier"].history_) == 1


@pytest.mark.parametrize("options", [[], ["--no-dask", "--memory"]])
def test_a_plain_bob_pipeline_is_never_stale_and_loses_no_row(
    manifest, tmp_path, options
):
    Image.new("RGB", (112, 112)).save(manifest.parent / "2-0.png")
    runs = []
    for factor in (0.01, 0.1):
        (tmp_path / "plain.py").write_text(PLAIN.format(factor=factor))
        bob_pad(
            "vanilla-pad", manifest, tmp_path / "plain.py", "-o", tmp_path, *options
        )
        runs.append(read_scores(tmp_path).score)
        assert runs[-1].isna().tolist() == [True] + [False] * 7
    assert not np.allclose(runs[0][1:], runs[1][1:])
