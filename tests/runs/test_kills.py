"""Runs that are killed, and workers that die, end with an undisturbed run's scores."""

import multiprocessing
import os
import random
import signal
import time

import dask
import pytest
from distributed import Client
from PIL import Image

from bob_fas_cmfl.cli.vanilla_pad import vanilla_pad
from bob_fas_cmfl.clusters.local import _LastingCluster, _OwnNanny, local_parallel

from helpers import bob_pad, read_scores, sets, wait_for

RUN = ["demo", "cmfl", "-s", "2", *sets("classifier__backbone=test_resnet")]
RUN += sets("classifier__epochs=12", "classifier__validation_share=0.2")
RUN += sets("frames__count=1")
#: What shows that a stage has begun, and how many of those files there will be.
STAGES = {
    "crop train": ("cache/crops/*/*.safetensors", range(1, 100)),
    "train": ("cache/models/*.checkpoint", [1]),
    "crop dev": ("cache/crops/*/*.safetensors", range(121, 170)),
    "score": ("cache/scores/*/*.safetensors", range(1, 45)),
    "write": ("scores-dev.csv", [1]),
}
HEAVY = ["bob_fas_cmfl.runs.run", "bob_fas_cmfl.cli.vanilla_pad", "timm"]


def start(out, *options):
    """Start a run on one core. It is forked from a server, which saves the imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*HEAVY, "bob_fas_cmfl.preprocessing.mtcnn"])
    code = "import torch; torch.set_num_threads(1); command(arguments)"
    arguments = [*RUN, "-o", str(out), *options]
    code = (
        f"from {vanilla_pad.callback.__module__} import vanilla_pad as command; {code}"
    )
    process = context.Process(target=exec, args=(code, {"arguments": arguments}))
    process.start()
    return process


def finish(process):
    process.join(200)
    process.kill()
    assert process.exitcode == 0


def score_files(out):
    return {file.name: file.read_text() for file in out.glob("*scores*.csv")}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    finish(start(out := tmp_path_factory.mktemp("undisturbed")))
    return score_files(out)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "worker_class": _OwnNanny,
        "gpus": [],
    }
    options["dashboard_address"] = "127.0.0.1:0"
    with (
        _LastingCluster(**options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def reach(stage, out, seed):
    rng, (pattern, counts) = random.Random(seed), STAGES[stage]
    count = rng.choice(counts)
    wait_for(lambda: len(list(out.glob(pattern))) >= count, 100, pause=0.003)
    time.sleep(rng.uniform(0, 0.3 if stage == "train" else 0.005))


def seeds(stages, count, quick):
    return [
        pytest.param(
            stages[seed % len(stages)],
            seed,
            marks=[pytest.mark.slow] * (seed not in quick),
        )
        for seed in range(count)
    ]


@pytest.mark.parametrize(("stage", "seed"), seeds(list(STAGES), 15, quick=(1,)))
def test_a_killed_command(stage, seed, undisturbed, tmp_path):
    process = start(tmp_path)
    reach(stage, tmp_path, seed)
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert score_files(tmp_path).items() <= undisturbed.items()
    kept = {f: f.stat().st_mtime_ns for f in tmp_path.glob("cache/**/*.safetensors")}
    finish(start(tmp_path))
    assert score_files(tmp_path) == undisturbed
    assert kept == {file: file.stat().st_mtime_ns for file in kept}


@pytest.mark.parametrize(("stage", "seed"), seeds(list(STAGES)[:4], 8, quick=()))
def test_a_killed_worker(stage, seed, cluster, undisturbed, tmp_path):
    cluster.wait_for_workers(1)
    (worker,) = cluster.run(os.getpid).values()
    process = start(tmp_path, "-l", cluster.scheduler.address)
    reach(stage, tmp_path, seed)
    os.kill(worker, signal.SIGKILL)
    assert not score_files(tmp_path)
    finish(process)
    assert score_files(tmp_path) == undisturbed


def test_a_local_worker_that_is_slow_to_come_back_is_kept(monkeypatch):
    monkeypatch.setattr("bob_fas_cmfl.clusters.local.CPU_COUNT", 1)
    impatient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"})
    with impatient, local_parallel() as client, client.cluster:
        first = client.submit(os.getpid, pure=False).result(60)
        os.kill(first, signal.SIGKILL)
        assert client.submit(os.getpid, pure=False).result(20) != first


def test_two_runs_share_a_cache_but_no_folder(undisturbed, tmp_path):
    cache = ["--cache", str(tmp_path / "cache")]
    processes = [start(tmp_path / name, *cache) for name in "ab"]
    wait_for(lambda: len(list(tmp_path.glob("cache/runs/*/lock"))) == 2, 100)
    output = bob_pad("vanilla-pad", *RUN, "-o", tmp_path / "a", fails=True).output
    assert "Another run is writing" in output
    assert "A run is using" in bob_pad("cache", cache[1], "--clear", fails=True).output
    for process, name in zip(processes, "ab", strict=True):
        finish(process)
        assert score_files(tmp_path / name) == undisturbed


DEADLY = """
import os
from bob_fas_cmfl import FaceAnnotator

class Deadly(FaceAnnotator):
    def transform_frame(self, frame):
        if frame.images["rgb"].shape == (50, 50, 3):
            os.kill(os.getpid(), 9)
        return super().transform_frame(frame)

pipeline.set_params(annotator=Deadly())
"""


@pytest.mark.slow
def test_a_file_that_crashes_its_worker_fails_alone(cluster, manifest, tmp_path):
    Image.new("RGB", (50, 50)).save(manifest.with_name("2-1.png"))
    (tmp_path / "deadly.py").write_text(DEADLY)
    options = [
        *sets("classifier__weights=None", "cropper__size=32"),
        *RUN[4:8],
        "-s",
        8,
    ]
    place = ["-l", cluster.scheduler.address, "-o", tmp_path / "out"]
    bob_pad("vanilla-pad", manifest, "cmfl", tmp_path / "deadly.py", *options, *place)
    scores = read_scores(tmp_path / "out")
    assert list(scores.video_key[scores.score.isna()]) == ["2-1.png"]
    assert "crashed 3 workers" in (tmp_path / "out" / "failures.csv").read_text()
