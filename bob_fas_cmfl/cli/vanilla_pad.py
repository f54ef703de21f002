"""``bob pad vanilla-pad``: train a method, and score a database."""

from typing import Any

import click

from bob_fas_cmfl.cli.clients import open_context, work_options
from bob_fas_cmfl.cli.options import (
    Option,
    database_options,
    open_task,
    option,
    set_option,
)
from bob_fas_cmfl.cli.parsing import PadCommand, parse_overrides, verbose_option
from bob_fas_cmfl.runs import resources

EXAMPLES = """\b
Examples:
  bob pad vanilla-pad demo cmfl -o results
  bob pad vanilla-pad hyp-oc -d faces.csv --set classifier__epochs=20 -o out
  bob pad vanilla-pad photos/ ready -o tested
  bob pad vanilla-pad wmca cmfl --protocol LOO_glasses -l local-parallel
"""


@click.command("vanilla-pad", cls=PadCommand, epilog=EXAMPLES)
@option(
    "--pipeline",
    "-p",
    metavar="NAME|FILE",
    help="A registered method, such as cmfl or hyp-oc, a config file, or a trained "
    "model, which is measured as it is.",
)
@database_options
@set_option
@option(
    "--criterion",
    metavar="NAME",
    help="How dev sets the threshold: eer, min-hter, far=X, apcerN (BPCER is 1/N) or "
    "bpcerN (APCER is 1/N).  [default: eer, or apcer100 if dev has no attacks; a "
    "trained model keeps its own thresholds]",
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
    help="This option of Bob 4 has no effect, since both kinds of score file are "
    "always written.",
)
@option(
    "--checkpoint/--memory",
    "-c",
    default=True,
    help="Cache crops and models on disk (the default), or keep them in memory.",
)
@option("--tensorboard", is_flag=True, help="Also log the losses for TensorBoard.")
@work_options
@verbose_option(cls=Option)
def vanilla_pad(**options: Any) -> None:
    """Train a PAD method and write score files that Bob's commands read."""
    from bob_fas_cmfl.cache.store import Cache
    from bob_fas_cmfl.results.folder import RunFolder
    from bob_fas_cmfl.runs.run import Experiment

    if options["pipeline"] is None:
        raise click.UsageError("Name a method, such as cmfl or hyp-oc.")
    experiment = Experiment(
        open_task(options),
        resources.open_pipeline(options["pipeline"]),
        groups=[g for g in ("train", "dev", "eval") if g in options["groups"]],
        overrides=parse_overrides(options["overrides"] or ()),
        seed=options["seed"],
        criterion=options["criterion"],
        method=options["decision_function"],
        tensorboard=options["tensorboard"],
    )
    folder = RunFolder(options["output"])
    cache = (
        Cache.of_run(folder.path, options["cache"]) if options["checkpoint"] else None
    )
    with open_context(options, folder, cache) as context:
        summary = experiment.run(folder, context)
    click.echo(f"\n{summary.report()}")
