"""Imported by each worker before it connects.

A broken installation then ends the job, with the cause in its log.
"""

import bob_fas_cmfl
from bob_fas_cmfl.util.process import set_up_process


def dask_setup(worker: object) -> None:
    """Set the process up, and load all that a task needs."""
    set_up_process()
    bob_fas_cmfl.PadPipeline  # noqa: B018  (Asking for the name imports it.)
