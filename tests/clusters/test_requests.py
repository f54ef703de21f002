import os
import time
from datetime import UTC, datetime, timedelta

import dask
import pytest
from cryptography import x509

from bob_fas_cmfl import ClusterClient, PadError
from bob_fas_cmfl.clusters.jobs import SYSTEMS
from bob_fas_cmfl.clusters.requests import CORES_VARIABLE, Settings
from bob_fas_cmfl.pipeline.executor import Executor, Work
from bob_fas_cmfl.util.tls import private_security

from helpers import bob_pad, wait_for

WORKER, TRAINER = False, True


def script(system, training, tmp_path, **arguments):
    request = SYSTEMS[system].fitted(Settings(system, arguments).request(training))
    options = {"security": private_security(tmp_path / "key"), "job_name": "run"}
    options["processes"] = request.processes
    return SYSTEMS[system](
        "tls://a:1", "job", request, tmp_path, **options
    ).job_script()


def install(commands, folder, monkeypatch):
    for name, body in commands.items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


@pytest.mark.parametrize(
    ("arguments", "worker", "trainer"),
    [
        ({}, (1, 4), (4, 16)),
        ({"cores": 4}, (4, 10), (4, 16)),
        ({"memory": "8GB"}, (1, 8), (4, 16)),
        ({"memory": "32GB", "training_cores": 2}, (1, 32), (2, 32)),
    ],
)
def test_cores_and_gigabytes(arguments, worker, trainer):
    requests = map(Settings("slurm", arguments).request, (WORKER, TRAINER))
    assert [(r.cores, r.memory / 1e9) for r in requests] == [worker, trainer]


def test_the_certificate_suits_a_slow_clock(tmp_path):
    private_security(tmp_path / "key")
    certificate = x509.load_pem_x509_certificate((tmp_path / "key").read_bytes())
    assert certificate.not_valid_before_utc < datetime.now(UTC) - timedelta(hours=12)


def test_arguments_win_over_bob_and_bob_over_dask(private_bob_settings, tmp_path):
    private_bob_settings.write_text(
        '[bob_fas_cmfl.cluster]\nqueue = "bobs"\nwalltime = "2h"\ntraining-gpus = "1"\n'
        'training_queue = "gpu"\ndirectives = "--qos=long -C fast"\n'
        '[slurm]\naccount = "lab"\n'
    )
    of_dask = {"queue": "dasks", "memory": "8GiB", "job_script_prologue": ["ml x"]}
    with dask.config.set({f"jobqueue.slurm.{k}": v for k, v in of_dask.items()}):
        worker = script("slurm", WORKER, tmp_path, walltime="1-00:00:00")
        trainer = script("slurm", TRAINER, tmp_path, training_cores=6)
    for line in (
        "-p bobs",
        "-A lab",
        "--mem=8G",
        "-t 24:00:00",
        "--qos=long",
        "-C fast",
    ):
        assert f"#SBATCH {line}\n" in worker
    for line in ("-p gpu", "--gres=gpu:1", "--cpus-per-task=6", "-t 02:00:00"):
        assert f"#SBATCH {line}\n" in trainer
    assert "gres" not in worker
    assert "\nml x\n" in worker
    assert "--lifetime 6900s" in trainer


@pytest.mark.parametrize(
    ("consumable", "gpus", "lines"),
    [
        ("JOB", 1, ["-pe smp 4", "-l mem_free=4096M", "-l gpu=1", "-V"]),
        ("YES", 2, ["-pe smp 2", "-l mem_free=8192M", "-l gpu=1"]),
        ("YES", 1, ["-l mem_free=16384M", "-l gpu=1"]),
    ],
)
def test_sge_asks_for_each_slot(consumable, gpus, lines, tmp_path, monkeypatch):
    install(
        {"qconf": f"echo 'gpu g INT <= YES {consumable} 0 0'"}, tmp_path, monkeypatch
    )
    wanted = {"training_cores": 4, "training_memory": "16GiB", "training_gpus": gpus}
    text = script("sge", TRAINER, tmp_path, parallel_environment="smp", **wanted)
    assert all(f"#$ {line}\n" in text for line in lines)
    assert text.count("-pe ") == str(lines).count("-pe ")
    assert "export BOB_FAS_CMFL_DEVICE=cuda" in text
    with pytest.raises(PadError, match="parallel_environment"):
        script("sge", TRAINER, tmp_path, **wanted)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qeue": "a"}, "Did you mean 'queue'"),
        ({"walltime": "30"}, "cluster.walltime 04:00:00"),
        ({"training_memory": "16"}, "cluster.training_memory 8GB"),
        ({"training_memory": "1GB"}, "cluster.training_memory 2GB"),
        ({"jobs": "many"}, "jobs cannot be 'many'"),
    ],
)
def test_bad_settings_are_explained(tmp_path, arguments, message):
    with pytest.raises(PadError, match=message):
        script("slurm", TRAINER, tmp_path, **arguments)


def test_a_machine_without_the_batch_system(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(PadError, match="has no qstat"):
        ClusterClient("sge")


def test_a_rejected_submission_ends_the_run(monkeypatch, tmp_path):
    commands = {"squeue": "", "sbatch": "echo invalid partition >&2; exit 1"}
    install(commands, tmp_path, monkeypatch)
    (tmp_path / "client.py").write_text(
        "from bob_fas_cmfl import ClusterClient\n"
        f"dask_client = ClusterClient('slurm', host='127.0.0.1', folder='{tmp_path}')"
    )
    options = ["-l", tmp_path / "client.py", "-o", tmp_path / "out"]
    output = bob_pad("vanilla-pad", "demo", "cmfl", *options, fails=True).output
    assert "A job was not accepted. invalid partition" in output
    assert not list(tmp_path.glob("cluster-*"))


@pytest.fixture
def mock_slurm(monkeypatch, tmp_path):
    """Jobs are process groups. The first is refused, and the second ends at once."""
    (queue := tmp_path / "queue").mkdir()
    commands = {
        "sbatch": f"""
            mkdir {tmp_path}/refused 2>/dev/null && exit 1
            script=$(cat "${{@: -1}}")
            mkdir {tmp_path}/ended 2>/dev/null && script=true
            setsid bash -c "$script" >"$2" 2>&1 &
            touch {queue}/$!; echo Submitted batch job $!""",
        "squeue": f"""for job in $(ls {queue}); do
            if grep -qs '^State.*[RSD] (' /proc/$job/status
            then echo $job RUNNING None; fi; done""",
        "scancel": 'for job in "$@"; do kill -9 -- -$job; done; true',
    }
    install(commands, tmp_path, monkeypatch)
    return lambda: SYSTEMS["slurm"].listings("")


@pytest.mark.parametrize("cores", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_jobs_follow_the_work_past_failures(cores, mock_slurm, tmp_path):
    with ClusterClient(
        "slurm", host="127.0.0.1", folder=tmp_path, cores=cores, training_cores=3
    ) as client:
        time.sleep(2)
        assert not (tmp_path / "refused").exists()  # No work, no job.
        assert client.submit(os.getenv, "BOB_FAS_CMFL_DEVICE").result(200) == "cpu"
        assert len(list((tmp_path / "queue").iterdir())) == 2
        assert len(mock_slurm()) == 1
        if cores == 1:
            given = Executor(client).call("trainer", Work(os.getenv), CORES_VARIABLE)
            assert given == "3"
    wait_for(lambda: not mock_slurm(), 20)
