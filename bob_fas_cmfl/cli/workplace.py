"""The options that say where work runs, and what they start."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.options import option, together
from bob_fas_cmfl.experiments import resources

work_options = together(
    option(
        "--cache",
        metavar="DIR",
        help="A cache that runs share.  [default: Bob's setting bob_fas_cmfl.cache, or "
        "else OUTPUT/cache]",
    ),
    option(
        "--dask-client",
        "-l",
        metavar="NAME|FILE",
        type=click.UNPROCESSED,
        default="single-threaded",
        show_default=True,
        help="A Dask scheduler, a registered client such as local-parallel, or a file.",
    ),
    option(
        "--dask-partition-size",
        "-s",
        type=click.IntRange(1),
        help="The number of samples in each Dask task.",
    ),
    option(
        "--dask-n-workers",
        "-n",
        type=click.IntRange(1),
        help="The number of workers that the client's cluster starts with.",
    ),
    option("--no-dask", is_flag=True, help="Run without Dask."),
)


@contextmanager
def open_workplace(options: dict[str, Any], cache: Path | None) -> Iterator[Any]:
    """Start the client, and close it after. Call it once the run is checked."""
    from dask.base import named_schedulers

    from bob_fas_cmfl.experiments.pipeline import Workplace
    from bob_fas_cmfl.experiments.scheduling import Scheduler

    given = None if options["no_dask"] else options["dask_client"]
    client = resources.resource(
        given, "dask.client", "dask_client", list(named_schedulers)
    )
    cluster = getattr(client, "cluster", None)
    if cluster is not None and options["dask_n_workers"]:
        cluster.scale(options["dask_n_workers"])
    try:
        yield Workplace(Scheduler(client, options["dask_partition_size"]), cache)
    finally:
        if client is not given and hasattr(client, "close"):
            client.close()
            if cluster is not None:
                cluster.close()
