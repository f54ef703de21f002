"""``bob pad vanilla-pad``: train a method, and score a database."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from clapper.click import verbosity_option

from bob_fas_cmfl.cli import resources
from bob_fas_cmfl.cli.options import Option, database_options, open_task, option

EXAMPLES = """\b
Examples:
  bob pad vanilla-pad demo cmfl -o results
  bob pad vanilla-pad hyp-oc -d faces.csv --set classifier__epochs=20 -o out
  bob pad vanilla-pad wmca cmfl --protocol LOO_glasses -l local-parallel
"""


@click.command("vanilla-pad", cls=resources.PadCommand, epilog=EXAMPLES)
@option(
    "--pipeline",
    "-p",
    metavar="NAME|FILE",
    help="A registered method, such as cmfl or hyp-oc, or a config file.",
)
@database_options
@option(
    "--set",
    "overrides",
    metavar="STEP__PARAM=VALUE",
    multiple=True,
    help="Change a parameter, as in classifier__epochs=20. Can be repeated.",
)
@option(
    "--criterion",
    metavar="NAME",
    help="How dev sets the threshold: eer, min-hter, far=X, apcerN (BPCER is 1/N) or "
    "bpcerN (APCER is 1/N).  [default: eer, or apcer100 if dev has no attacks]",
)
@option(
    "--group",
    "-g",
    "groups",
    type=click.Choice(["train", "dev", "eval"]),
    multiple=True,
    default=("dev", "eval"),
    show_default=True,
    help="A group to score. Can be repeated.",
)
@option(
    "--decision_function",
    "-f",
    default="decision_function",
    show_default=True,
    help="The pipeline's scoring method, such as predict_proba.",
)
@option("--output", "-o", default="results", show_default=True, help="The run folder.")
@option(
    "--csv-scores/--lst-scores",
    "write_metadata_scores",
    default=True,
    help="With --lst-scores, also write Bob's four-column score files.",
)
@option(
    "--checkpoint/--memory",
    "-c",
    default=True,
    help="Cache crops and models on disk (the default), or keep them in memory.",
)
@option(
    "--cache",
    metavar="DIR",
    help="A cache that runs share.  [default: Bob's setting bob_fas_cmfl.cache, or "
    "else OUTPUT/cache]",
)
@option(
    "--dask-client",
    "-l",
    metavar="NAME|FILE",
    type=click.UNPROCESSED,
    default="single-threaded",
    show_default=True,
    help="A Dask scheduler, a registered client such as local-parallel, or a file.",
)
@option(
    "--dask-partition-size",
    "-s",
    type=click.IntRange(1),
    help="The number of samples in each Dask task.",
)
@option(
    "--dask-n-workers",
    "-n",
    type=click.IntRange(1),
    help="The number of workers that the client's cluster starts with.",
)
@option("--no-dask", is_flag=True, help="Run without Dask.")
@verbosity_option(cls=Option, logger=logging.getLogger("bob"))
def vanilla_pad(**options: Any) -> None:
    """Train a PAD method and write score files that Bob's commands read."""
    from bob_fas_cmfl.experiments.pipeline import Workplace
    from bob_fas_cmfl.experiments.run import Experiment
    from bob_fas_cmfl.experiments.run_folder import RunFolder
    from bob_fas_cmfl.experiments.scheduling import Scheduler

    if options["pipeline"] is None:
        raise click.UsageError("Name a method, such as cmfl or hyp-oc.")
    experiment = Experiment(
        open_task(options),
        resources.resource(options["pipeline"], "bob.pad.pipeline", "pipeline"),
        groups=[g for g in ("train", "dev", "eval") if g in options["groups"]],
        overrides=resources.parse_overrides(options["overrides"] or ()),
        seed=options["seed"],
        criterion=options["criterion"],
        method=options["decision_function"],
    )
    folder = RunFolder(options["output"])
    cache = folder.choose_cache(options["cache"]) if options["checkpoint"] else None
    with _dask_client(options) as client:
        scheduler = Scheduler(client, options["dask_partition_size"])
        outcome = experiment.run(
            folder, Workplace(scheduler, cache), not options["write_metadata_scores"]
        )
    click.echo(f"\n{outcome.report()}")


@contextmanager
def _dask_client(options: dict[str, Any]) -> Iterator[Any]:
    """Start the client only once the run is known to be sound, and close it after."""
    from dask.base import named_schedulers

    if options["no_dask"]:
        yield None
        return
    given = options["dask_client"]
    client = resources.resource(
        given, "dask.client", "dask_client", list(named_schedulers)
    )
    cluster = getattr(client, "cluster", None)
    if cluster is not None and options["dask_n_workers"]:
        cluster.scale(options["dask_n_workers"])
    try:
        yield client
    finally:
        if client is not given and hasattr(client, "close"):
            client.close()
            if cluster is not None:
                cluster.close()
