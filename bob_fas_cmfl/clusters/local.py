"""A private ``local-parallel``. Bob's own listens on every network interface."""

import logging
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Nanny, Worker
from distributed.deploy import Cluster

_LOOPBACK = "127.0.0.1"


class _LoopbackWorker(Worker):
    """A nanny does not pass its own host on to its worker."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{**options, "host": _LOOPBACK})


class _LoopbackNanny(Nanny):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{**options, "worker_class": _LoopbackWorker})


class _LastingCluster(LocalCluster):
    """Keeps every nanny.

    Dask closes one whose worker is absent 15 seconds after a death, even if only
    because it died again. With none left, the run would wait for ever.
    """

    def _update_worker_status(self, op: str, msg: Any) -> None:
        Cluster._update_worker_status(self, op, msg)


def local_parallel() -> Client:
    """Return a process for each core, on loopback, and closed to other users by TLS."""
    cluster = _LastingCluster(
        n_workers=CPU_COUNT,
        threads_per_worker=1,
        worker_class=_LoopbackNanny,
        host=_LOOPBACK,
        dashboard_address=f"{_LOOPBACK}:0",
        worker_dashboard_address=f"{_LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        security=True,
        silence_logs=logging.ERROR,  # It warns of each worker that is slow to end.
    )
    return Client(cluster)
