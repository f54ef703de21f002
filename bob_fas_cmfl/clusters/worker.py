"""The Dask worker of our clusters and of ``local-parallel``."""

from typing import Any

from distributed import Worker
from distributed.comm import get_address_host
from distributed.utils import get_ip

import bob_fas_cmfl
from bob_fas_cmfl.util.process import set_up_process


class ReachableWorker(Worker):
    """Listens only on the address that leads to the scheduler.

    Dask's own takes the address that leads to the internet. On a node without that
    route, it gives the scheduler an address that cannot be reached, and the run hangs.
    """

    def __init__(self, scheduler_ip: str, **options: Any) -> None:
        if not options.get("interface"):
            options["host"] = get_ip(get_address_host(scheduler_ip))
        super().__init__(scheduler_ip, **options)


def dask_setup(worker: object) -> None:
    """Load all that a task needs, so that a broken installation ends the job."""
    set_up_process()
    bob_fas_cmfl.PadPipeline  # noqa: B018  (Asking for the name imports it.)
