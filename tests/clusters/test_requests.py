import dask
import pytest

from bob_fas_cmfl import ClusterClient, PadError
from bob_fas_cmfl.clusters.pool import TRAINER, WORKER, Pool
from bob_fas_cmfl.clusters.requests import Settings

from helpers import bob_pad


def script(system, kind, tmp_path, **arguments):
    shared = {"job_name": "run", "scheduler": "tls://a:1", "worker_extra_args": []}
    pool = Pool(kind, Settings(system, arguments), tmp_path, shared)
    return pool._script("job").job_script()


def test_arguments_win_over_bob_and_bob_over_dask(private_bob_settings, tmp_path):
    private_bob_settings.write_text(
        '[bob_fas_cmfl.cluster]\nqueue = "bobs"\nwalltime = "2h"\ntraining-gpus = "1"\n'
        'training_queue = "gpu"\ndirectives = "--qos=long -C fast"\n'
        '[slurm]\naccount = "lab"\n'
    )
    of_dask = {"queue": "dasks", "memory": "8GiB", "job-script-prologue": ["ml x"]}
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


def test_sge_asks_for_each_slot(tmp_path):
    wanted = {"training_cores": 4, "training_memory": "16GiB", "training_gpus": 1}
    text = script("sge", TRAINER, tmp_path, parallel_environment="smp", **wanted)
    for line in ("-pe smp 4", "-l mem_free=4096M", "-l gpu=1", "-V"):
        assert f"#$ {line}\n" in text
    with pytest.raises(PadError, match="parallel_environment"):
        script("sge", TRAINER, tmp_path, **wanted)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"qeue": "a"}, "Did you mean 'queue'"),
        ({"walltime": "30"}, "cluster.walltime 04:00:00"),
        ({"training_memory": "16"}, "cluster.training_memory 8GB"),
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
    for name, body in (
        ("squeue", ""),
        ("sbatch", "echo invalid partition >&2; exit 1"),
    ):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (tmp_path / "client.py").write_text(
        "from bob_fas_cmfl import ClusterClient\n"
        f"dask_client = ClusterClient('slurm', host='127.0.0.1', folder='{tmp_path}')"
    )
    options = ["-l", tmp_path / "client.py", "-o", tmp_path / "out"]
    output = bob_pad("vanilla-pad", "demo", "cmfl", *options, fails=True).output
    assert "sbatch says: invalid partition" in output
    assert not list(tmp_path.glob("cluster-*"))
