import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
from bob.pipelines import DelayedSample
from distributed import Client, LocalCluster
from PIL import Image
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from bob_fas_cmfl import CMFL, HypOC, Manifest, PadPipeline
from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.executor import Executor, Task, Work, _attempt
from bob_fas_cmfl.pipeline.settings import resolve

from helpers import SMALL, TRIVIAL, bob_pad, draw, read_scores, small_run
from trivial import Trivial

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


@pytest.mark.parametrize("copied", [lambda pipeline: pipeline, clone, deepcopy])
def test_settings_yield_to_whatever_the_user_wrote(manifest, copied):
    pipeline = PadPipeline.around(CMFL(weights="imagenet"), ["cmfl"], cropper__size=128)
    pipeline.set_params(classifier__epochs=25)
    pipeline["classifier"].batch_size = 64
    offered = {f"classifier__{name}": 2 for name in ("epochs", "batch_size", "x")}
    settings = {
        "*": {"classifier__gamma": 1, "classifier__weights": None, "cropper__size": 64},
        "cmfl": {**offered, "classifier__gamma": 2},
        "hyp-oc": {"cropper__size": 48},
    }
    samples = Manifest(manifest, settings=settings).fit_samples()
    resolved, changes = resolve(copied(pipeline), samples[:3] + samples[5:])
    assert changes == {"the database": {"classifier__gamma": 2, "cropper__size": 64}}
    assert (resolved["classifier"].gamma, pipeline["classifier"].gamma) == (2, 3)


def test_settings_do_not_stick_and_a_pickle_holds_no_face(manifest):
    settings = {"*": {"cropper__size": 40, "classifier__epochs": 1}}
    samples = Manifest(manifest, settings=settings).fit_samples()
    pipeline = PadPipeline.around(Trivial())
    before = {k: v for k, v in pipeline.get_params().items() if "__" in k}
    scores = [s.data for s in pipeline.fit(samples).decision_function(samples)]
    assert pipeline["classifier"].size_ == (40, 40)
    assert before.items() <= pipeline.get_params().items()

    pickled = pickle.dumps(pipeline)
    assert len(pickled) < 2 * 3 * 40 * 40 + 5000
    assert [s.data for s in pickle.loads(pickled).decision_function(samples)] == scores
    assert pipeline[:-1].transform([samples[0].data])[0].shape == (1, 3, 224, 224)
    assert pipeline.fit(Manifest(manifest).fit_samples())["classifier"].size_[0] == 224


def test_a_mixture_scores_by_its_density(manifest):
    samples = Manifest(manifest).fit_samples()
    mixture = make_pipeline(Trivial(), GaussianMixture())
    pipeline = small(mixture).fit(samples)
    assert len({sample.data for sample in pipeline.decision_function(samples)}) == 8
    with pytest.raises(ValueError, match="Unknown decision function"):
        pipeline.check(samples, "predict_proba")


def test_work_in_progress_is_not_counted_as_a_crash(tmp_path):
    together = threading.Barrier(5)
    work = Work(lambda item: [together.wait(10), item][1], if_deadly=lambda _: "deadly")
    with ThreadPoolExecutor(5) as pool:
        names = [Task(["same"]).name for _ in range(5)]
        results = pool.map(partial(_attempt, work, "same", tmp_path), names)
    assert list(results) == ["same"] * 5


@pytest.mark.parametrize("options", [[], ["--no-dask", "--memory"], ["-s", "1"]])
def test_run_pipeline_gives_vanilla_pads_scores_and_readable_failures(
    manifest, tmp_path, options
):
    (manifest.parent / "2-0.png").write_bytes(b"")
    small_run(manifest, TRIVIAL, "-o", tmp_path / "ours")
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
        TRIVIAL,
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
        context = Context(Executor(client), Cache(tmp_path / "cache"))
        pipeline = small(build()).fit(samples, context=context)
        # Only a worker's epochs are announced, since nobody sees its bar.
        assert "Training: epoch 1/1" in str(client.get_events("print"))
        scores = [sample.data for sample in pipeline.decision_function(samples)]
    assert scores == pytest.approx(expected, abs=1e-4)
    assert len(pipeline.classifier_.losses["loss"]) == 1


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
