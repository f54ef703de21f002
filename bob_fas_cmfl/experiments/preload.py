"""Imported by each worker before it connects.

A broken installation then ends the job, with the cause in its log.
"""

import bob_fas_cmfl.experiments.pipeline  # noqa: F401
