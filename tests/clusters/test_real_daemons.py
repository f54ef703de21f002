"""Runs through real SGE and SLURM daemons. See ``with-daemons``."""

import os
import re
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path
from shutil import which

import psutil
import pytest
from distributed import Client
from distributed.security import Security

from bob_fas_cmfl import ClusterClient
from bob_fas_cmfl.clusters.jobs import SYSTEMS

from helpers import read_scores, sets, wait_for

pytestmark = pytest.mark.cluster
BOB = [str(Path(sys.executable).with_name("bob")), "pad"]
DEMO = ["vanilla-pad", "demo", "cmfl", *sets("classifier__backbone=test_resnet")]
LONG = [*DEMO, *sets("classifier__epochs=40")]
QUEUES = {"sge": ["qstat"], "slurm": ["squeue", "--noheader"]}


@pytest.fixture(params=list(SYSTEMS))
def system(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # As many as a job has.
    yield request.param
    wait_for(lambda: not jobs(request.param), seconds=30)
    assert not list(tmp_path.glob("home/*/cluster-*"))


def jobs(system):
    lines = subprocess.check_output(QUEUES[system], text=True).splitlines()
    return [line.split()[0] for line in lines if line.split()[0].isdigit()]


def start(system, *arguments, **settings):
    settings = {"host": "127.0.0.1", "jobs": 2, "training_cores": 1, **settings}
    settings = {"training_memory": "4GB", "parallel_environment": "smp", **settings}
    lines = [f'{name} = "{value}"' for name, value in settings.items()]
    bobrc = Path(os.environ["XDG_CONFIG_HOME"], "bobrc.toml")
    bobrc.write_text("\n".join(["[bob_fas_cmfl.cluster]", *lines]))
    with open("log", "w") as log:
        command = [*BOB, *arguments, "-l", f"{system}-cluster", "-o", "out"]
        return subprocess.Popen(command, stdout=log, stderr=log)


def finish(process, code=0, seconds=400):
    try:
        assert process.wait(seconds) == code, Path("log").read_text()
    finally:
        process.terminate()
    print(log := Path("log").read_text())
    assert "Traceback (most" not in log or code
    return log


@pytest.fixture(scope="module")
def local_scores(tmp_path_factory):
    found = {}

    def scores(*arguments):
        if arguments not in found:
            out = tmp_path_factory.mktemp("local")
            subprocess.run([*BOB, *arguments, "-o", out], check=True)
            found[arguments] = pytest.approx(list(read_scores(out).score), abs=1e-4)
        return found[arguments]

    return scores


def test_the_demo_gives_the_local_scores(system, local_scores):
    finish(start(system, *DEMO))
    assert list(read_scores("out").score) == local_scores(*DEMO)


def test_training_outlives_a_deleted_job(system, local_scores):
    process = start(system, *LONG)
    wait_for(lambda: list(Path("out/cache/models").glob("*.checkpoint")), 200)
    SYSTEMS[system].delete(*jobs(system))
    assert "Training goes on after epoch" in finish(process)
    assert list(read_scores("out").score) == local_scores(*LONG)


def test_training_outlives_its_wall_time(system):
    """This training has no end, so every machine reaches the wall time."""
    endless = sets("classifier__epochs=1000000")
    process = start(system, *LONG, *endless, training_walltime="00:01:00")
    wait_for(lambda: "Training goes on after epoch" in Path("log").read_text(), 400)
    process.send_signal(signal.SIGINT)
    finish(process, code=1, seconds=60)


def test_four_cores_a_job(system, local_scores):
    log = finish(start(system, *DEMO, cores=4, jobs=1))
    assert "2 running" not in log
    assert list(read_scores("out").score) == local_scores(*DEMO)


def test_too_little_memory(system):
    log = finish(start(system, *DEMO, cores=4, memory="4GB"), code=1, seconds=90)
    assert "cluster.memory 8GB" in log


def test_one_failed_submission(system, monkeypatch):
    name = SYSTEMS[system].submit_command
    Path("bin").mkdir()
    script = f'mkdir {Path("refused").absolute()} && exit 1\nexec {which(name)} "$@"'
    Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
    Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=":")
    with ClusterClient(system, host="127.0.0.1", jobs=2) as client:
        tasks = client.map(time.sleep, [1000] * 100, pure=False)
        wait_for(lambda: len(jobs(system)) == 2, 100)
        assert not any(task.done() for task in tasks)
    assert Path("refused").exists()


def test_a_gpu_complex_that_counts_for_each_slot(tmp_path):
    """The queue has one GPU, so a job that asked for four would never start."""
    wanted = {"training_gpus": 1, "training_cores": 4, "parallel_environment": "smp"}
    wanted |= {"host": "127.0.0.1", "training_memory": "4GB", "folder": tmp_path}
    with ClusterClient("sge", **wanted) as client:
        device = client.trainers.submit(os.getenv, "BOB_FAS_CMFL_DEVICE")
        assert device.result(200) == "cuda"


def test_a_request_that_no_queue_can_serve(system):
    process = start(system, *DEMO, cores=50)
    wait_for(
        lambda: re.search(
            "no suitable|cannot start|not accepted", Path("log").read_text()
        ),
        100,
    )
    if system == "sge":  # SLURM's reason is final, so that run ends by itself.
        process.send_signal(signal.SIGINT)
    assert "Adaptive" not in finish(process, code=1, seconds=60)


def test_a_trainer_killed_while_it_holds_a_lock(system, local_scores):
    process = start(system, *LONG)
    wait_for(lambda: list(Path("out/cache/models").glob("*.checkpoint")), 200)
    (lock,) = Path("out/cache/models").absolute().glob("*.lock")
    (holder,) = [
        own
        for own in psutil.process_iter(["open_files"])
        if str(lock) in [file.path for file in own.info["open_files"] or ()]
    ]
    holder.kill()
    assert "Training goes on after epoch" in finish(process)
    assert list(read_scores("out").score) == local_scores(*LONG)


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """Run SLURM's jobs on four hosts in turn, which are namespaces on one bridge."""

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    ip("link add hub up type bridge")
    ip("address add 10.9.0.1/24 dev hub")
    (up := tmp_path / "up").mkdir()
    for number in range(4):
        ip(f"netns add host{number}")
        peer = f"peer eth0 netns host{number}"
        ip(f"link add link{number} up master hub type veth {peer}")
        ip(f"-n host{number} address add 10.9.0.{10 + number}/24 dev eth0")
        for device in ("lo", "eth0"):
            ip(f"-n host{number} link set {device} up")
        (up / f"host{number}").touch()
    prologue = [
        f"hosts=($(ls {up})); host=${{hosts[SLURM_JOB_ID % ${{#hosts[@]}}]}}",
        f"echo $host >> {tmp_path}/used",
        "exec ip netns exec $host \\",
    ]
    monkeypatch.setenv("DASK_JOBQUEUE__SLURM__JOB_SCRIPT_PROLOGUE", str(prologue))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    yield ip
    ip("-all netns delete")
    ip("link delete hub")


def test_a_grid_outlives_a_lost_host_and_a_cut_link(hosts):
    grid = ["benchmark", "demo", "-m", "CMFL", *LONG[3:]]
    process = start("slurm", *grid, host="10.9.0.1", jobs=1, training_jobs=3)
    wait_for(lambda: len(list(Path("out").rglob("*.checkpoint"))) == 3, 400)
    used = Path("used").read_text().split()
    assert len(set(used)) == 4
    lost, cut = used[-2:]
    for host in (lost, cut):
        Path("up", host).unlink()
        hosts(f"link set link{host[-1]} down")
    for number in subprocess.check_output(["ip", "netns", "pids", lost]).split():
        os.kill(int(number), signal.SIGKILL)
    assert "Training goes on after epoch" in finish(process, seconds=900)

    subprocess.run([*BOB, *grid, "-o", "local"], check=True)
    runs = [file.parent for file in Path("local").rglob("scores-eval.csv")]
    assert len(runs) >= 3
    for run in runs:
        theirs = read_scores(Path("out", *run.parts[1:])).score
        assert list(theirs) == pytest.approx(list(read_scores(run).score), abs=1e-4)


def test_a_grids_models_train_side_by_side(system):
    options = ["-m", "CMFL", *LONG[3:]]
    process = start(system, "benchmark", "demo", *options, jobs=1, training_jobs=2)
    checkpoints = Path("out/cache/models")
    wait_for(lambda: len(list(checkpoints.glob("*.checkpoint"))) == 2, 200)
    process.send_signal(signal.SIGINT)
    assert "failed" not in finish(process, code=1, seconds=60)


def test_a_rejected_queue(system):
    log = finish(start(system, *DEMO, queue="nowhere"), code=1, seconds=40)
    assert {"sge": "unknown queue", "slurm": "invalid partition"}[system] in log


def test_a_worker_that_cannot_import_the_package(system, monkeypatch):
    Path("broken").mkdir()
    Path("broken/torch.py").write_text("raise ImportError('no torch on this node')")
    prologue = ["export PYTHONPATH=" + str(Path("broken").absolute())]
    monkeypatch.setenv(
        f"DASK_JOBQUEUE__{system.upper()}__JOB_SCRIPT_PROLOGUE", str(prologue)
    )
    assert "no torch on this node" in finish(start(system, *DEMO), code=1, seconds=90)


def test_a_folder_that_workers_cannot_see(system, monkeypatch):
    hide = "exec unshare --mount sh -c 'mount -t tmpfs none out; exec \"$@\"' - \\"
    monkeypatch.setenv(
        f"DASK_JOBQUEUE__{system.upper()}__JOB_SCRIPT_PROLOGUE", str([hide])
    )
    assert "cannot see" in finish(start(system, *DEMO), code=1, seconds=90)


def test_queued_jobs_show_and_ctrl_c_deletes_them(system):
    process = start(system, *DEMO, directives={"sge": "-h", "slurm": "--hold"}[system])
    wait_for(lambda: " queued " in Path("log").read_text(), 60)
    process.send_signal(signal.SIGINT)
    finish(process, code=1, seconds=30)


def test_nobody_else_can_connect(system):
    with ClusterClient(system, host="127.0.0.1") as client:
        assert client.submit(pow, 2, 5).result() == 32
        address = client.scheduler.address
        for security in (Security.temporary(), None):
            other = address if security else address.replace("tls:", "tcp:")
            with pytest.raises(OSError, match=r"(?i)tls|timed out|connect"):
                Client(other, security=security, timeout=3, set_as_default=False)
        for path in (client.folder, client.folder / "key.pem"):
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077
        pythons = [p for p in psutil.process_iter(["name"]) if "pyt" in p.info["name"]]
        (worker,) = client.scheduler_info()["workers"]
        exposed = {
            connection.laddr.port
            for process in pythons
            for connection in process.net_connections()
            if connection.status == "LISTEN" and connection.laddr.ip != "127.0.0.1"
        }
        assert exposed <= {int(worker.rpartition(":")[2])}
        with pytest.raises(OSError, match=r"(?i)tls|timed out|connect"):
            Client(worker, security=Security.temporary(), timeout=3)
        wait_for(lambda: not jobs(system), 60)  # An idle worker gives its job back.
