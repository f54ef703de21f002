"""The options that say where work runs, and what they start."""

import errno
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

import click

from bob_fas_cmfl.cli.options import option, together
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.runs import resources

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
        default="auto",
        show_default=True,
        help="auto (this machine's cores), sge-cluster, slurm-cluster, a client of "
        "Bob's such as local-parallel, a Dask scheduler's name or address, or a file.",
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
        help="The number of workers to start, or the most jobs on our clusters.",
    ),
    option("--no-dask", is_flag=True, help="Run without Dask."),
)


@contextmanager
def open_context(
    options: dict[str, Any], folder: Any, cache: Any, model_cache: Any = None
) -> Iterator[Any]:
    """Take the run folder and start the client. Call it once the run is checked."""
    from bob_fas_cmfl.clusters.client import ClusterClient
    from bob_fas_cmfl.pipeline.context import Context
    from bob_fas_cmfl.pipeline.executor import Executor

    with ExitStack() as stack:
        stack.enter_context(_ending_tidily())
        given = None if options["no_dask"] else options["dask_client"]
        start_client = _client_starter(given)
        stack.enter_context(folder.occupied())
        client = start_client()
        cluster = getattr(client, "cluster", None)
        if client is not given:
            for part in (cluster, client):
                stack.callback(getattr(part, "close", lambda: None))
        if count := options["dask_n_workers"]:
            if isinstance(client, ClusterClient):
                client.limit_workers(count)
            elif cluster is not None:
                cluster.scale(count)
        executor = Executor(client, options["dask_partition_size"])
        try:
            yield stack.enter_context(closing(Context(executor, cache, model_cache)))
        except OSError as error:  # A full disk also refuses folders and locks.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise PadError(f"{error}. Free some space, and run this again.") from error


def _client_starter(given: Any) -> Callable[[], Any]:
    """Check the name now, but start nothing: loading a client can submit jobs."""
    from dask.base import named_schedulers

    from bob_fas_cmfl.clusters.local import local_parallel
    from bob_fas_cmfl.pipeline.executor import AUTO

    builtin = [AUTO, *named_schedulers]
    if not isinstance(given, str) or given in builtin:
        return lambda: given
    if re.fullmatch(r"(\w+://)?[\w.:\[\]-]+:\d+", given):
        return partial(_connect, given)
    if given == "local-parallel":
        return local_parallel
    resources.check_name(given, "dask.client", "dask client", builtin)
    return partial(resources.resource, given, "dask.client", "dask_client", builtin)


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address)
    except OSError as error:
        raise PadError(
            f"No Dask scheduler answers at {address}. Start it, or check the address."
        ) from error


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """Treat ``kill`` and a closed terminal as Ctrl-C, so that no job is left behind."""
    in_main = threading.current_thread() is threading.main_thread()
    caught = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and in_main
        and signal.getsignal(number) == signal.SIG_DFL  # Not under nohup.
    ]
    for number in caught:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
