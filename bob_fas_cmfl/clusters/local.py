"""Workers on this machine. Bob's own ``local-parallel`` listens on every interface."""

import logging
import os
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Nanny
from distributed.deploy import Cluster
from distributed.system import MEMORY_LIMIT

from bob_fas_cmfl.clusters.requests import CORES_VARIABLE, PROCESS_MEMORY
from bob_fas_cmfl.clusters.worker import ReachableWorker

_LOOPBACK = "127.0.0.1"


class _OwnNanny(Nanny):
    def __init__(
        self, *arguments: Any, name: int, gpus: list[str], **options: Any
    ) -> None:
        own = {"CUDA_VISIBLE_DEVICES": gpus[name] if gpus else ""}
        own[CORES_VARIABLE] = str(max(1, CPU_COUNT // len(gpus)) if gpus else 1)
        options |= {"name": name, "env": own, "worker_class": ReachableWorker}
        super().__init__(*arguments, **options)


class _LastingCluster(LocalCluster):
    """Dask closes a nanny whose worker died twice in 15 seconds. This keeps it."""

    def _update_worker_status(self, op: str, msg: Any) -> None:
        Cluster._update_worker_status(self, op, msg)


def local_parallel(gpus: int = 0) -> Client:
    """Return a process for each of the GPUs, or for each core that memory allows."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cluster = _LastingCluster(
        n_workers=gpus or max(1, min(CPU_COUNT, MEMORY_LIMIT // PROCESS_MEMORY - 1)),
        gpus=(visible.split(",") if visible else list(map(str, range(gpus))))[:gpus],
        threads_per_worker=1,
        memory_limit=None,  # Dask would pause a worker, which has nothing to free.
        worker_class=_OwnNanny,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        security=True,
        silence_logs=logging.ERROR,  # It warns of each worker that is slow to end.
    )
    return Client(cluster, set_as_default=not gpus)
