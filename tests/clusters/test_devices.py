"""Where the work runs, and that it never waits in vain. No GPU is needed."""

import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import dask
import pytest
from distributed import Client, LocalCluster
from filelock import Timeout

from bob_fas_cmfl import CMFL, PadError
from bob_fas_cmfl.clusters import local
from bob_fas_cmfl.pipeline import executor
from bob_fas_cmfl.util import locks

from helpers import SMALL, bob_pad, read_scores, sets, wait_for


def test_a_job_without_a_gpu_scores_but_does_not_train_in_its_place(monkeypatch):
    monkeypatch.setenv("BOB_FAS_CMFL_DEVICE", "cpu")
    assert CMFL(device="cuda:99").runtime("scoring").device.type == "cpu"
    with pytest.raises(PadError, match="cannot be used"):
        CMFL(device="cuda:99").runtime("training")


def test_local_workers_fit_into_the_memory(monkeypatch):
    monkeypatch.setattr(local, "CPU_COUNT", 16)
    monkeypatch.setattr(local, "MEMORY_LIMIT", 5 * 10**9)
    with local.local_parallel() as client, client.cluster:
        assert list(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == [""]


@pytest.mark.slow
def test_a_grid_gives_each_gpu_a_trainer(monkeypatch, manifest, tmp_path):
    (grid := tmp_path / "grid.py").write_text(
        "from bob_fas_cmfl import Grid\n"
        f"grid = Grid('2', methods=['cmfl'], targets=[{str(manifest)!r}], seeds=[0, 1])"
    )
    bob_pad("benchmark", grid, *sets(*SMALL), "-o", tmp_path / "one")
    seen = []

    def watched(gpus):
        client = local.local_parallel(gpus)
        seen.extend(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values())
        return client

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "97,98")
    monkeypatch.setattr("bob_fas_cmfl.grids.execute._usable_gpus", lambda: 2)
    monkeypatch.setattr("bob_fas_cmfl.grids.execute.local_parallel", watched)
    bob_pad("benchmark", grid, *sets(*SMALL), "-o", tmp_path / "two")
    assert sorted(seen) == ["97", "98"]
    one, two = (sorted((tmp_path / n).rglob("seed-*")) for n in ("one", "two"))
    assert len(one) == 2
    for first, second in zip(one, two, strict=True):
        expected = pytest.approx(list(read_scores(first).score), abs=1e-4)
        assert list(read_scores(second).score) == expected


def test_training_asks_for_the_gpu_queue_of_bobs_client():
    from bob.pipelines.distributed.sge_queues import QUEUE_DEFAULT

    cluster = SimpleNamespace(sge_job_spec=QUEUE_DEFAULT)
    client = SimpleNamespace(cluster=cluster, scheduler_info=lambda: {"workers": {}})
    assert executor._gpu_resources(client) == QUEUE_DEFAULT["q_gpu"]["resources"]


def test_paused_workers_end_the_run(monkeypatch):
    monkeypatch.setattr(executor, "_LOOK_SECONDS", 0.2)
    options = {"n_workers": 1, "processes": False, "dashboard_address": "127.0.0.1:0"}
    options |= {"memory_limit": "50MB", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.worker.memory.spill": False}),
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        wait_for(lambda: "paused" in str(client.scheduler_info()), 20)
        with pytest.raises(PadError, match="paused every worker"):
            executor.Executor(client).map(executor.Work(abs), [executor.Task([1])], len)


def test_without_flock_a_lock_lasts_as_long_as_its_holder(monkeypatch, tmp_path):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 2.0)
    # The holder seems to be on another node, where its process cannot be looked up.
    code = (
        "import socket; socket.gethostname = lambda: 'another-node'\n"
        "from filelock import SoftFileLease\n"
        f"with SoftFileLease({f'{tmp_path}/lock.lease'!r}, lease_duration=2.0):\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(Timeout):
            locks.acquire_lock(tmp_path / "lock")
        holder.kill()
    locks.acquire_lock(tmp_path / "lock").release()
