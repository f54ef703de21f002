"""Imported by each worker before it connects.

A broken installation then ends the job, with the cause in its log.
"""

from importlib import import_module

from bob_fas_cmfl.process import set_up_process


def dask_setup(worker: object) -> None:
    """Set the process up, and load all that a task needs."""
    set_up_process()
    import_module("bob_fas_cmfl.experiments.pipeline")
