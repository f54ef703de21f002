"""``bob pad recalibrate``: fitting a model to a new camera."""

from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.captures import capture_options, given_inputs
from bob_fas_cmfl.cli.parsing import Command, verbose_option
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.ownership import MODEL

EXAMPLES = """\b
Examples:
  bob pad recalibrate out/model.safetensors people/ --bpcer 5% -o door.safetensors
  bob pad recalibrate out/model.safetensors door.csv -g dev -o door.safetensors
  bob pad recalibrate ready people/ --adapt -o door.safetensors
"""


def _share(text: str) -> float:
    share = float(text.rstrip("% ")) / (100 if text.endswith("%") else 1)
    if not 0 < share <= 0.5:
        raise click.BadParameter(
            "Give a share of at most one half, such as 0.05 or 5%."
        )
    return share


@click.command("recalibrate", cls=Command, epilog=EXAMPLES)
@capture_options
@click.option(
    "--bpcer",
    type=_share,
    metavar="SHARE",
    help="The share of bona fide captures to reject.  [default: 5%]",
)
@click.option(
    "--adapt",
    is_flag=True,
    help="Train a DINO model's head on the captures, and keep its thresholds.",
)
@click.option(
    "--force", is_flag=True, help="Write the new model even if most attacks would pass."
)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The new model file.",
)
@verbose_option(expose_value=False)
def recalibrate(
    bpcer: float | None, adapt: bool, force: bool, output: Path, **options: Any
) -> None:
    """Write a copy of a model, with thresholds that are set on these captures.

    Each person needs a folder of their own, or a name in a manifest's subject column.
    Files and folders count as bona fide. Attacks go in a manifest, with attack_type;
    without any, they are simulated.
    """
    from bob_fas_cmfl.deployment import recalibration
    from bob_fas_cmfl.deployment.detector import Detector
    from bob_fas_cmfl.estimators.model_file import save_model

    if adapt and bpcer:
        raise click.UsageError(
            "Give either --adapt or --bpcer. A threshold cannot be set on the same "
            "captures that the model has learned from."
        )
    MODEL.check(output, [options["model"], *map(Path, options["inputs"])])
    detector = Detector(options["model"], options["head"])
    inputs = given_inputs(options, labelled=True)
    result = (
        recalibration.adapt(detector, inputs)
        if adapt
        else recalibration.recalibrate(detector, inputs, bpcer or 0.05)
    )
    click.echo(result.report())
    if result.is_unsafe and not force:
        raise PadError(
            f"Most attacks would pass, so {output} was not written. Raise --bpcer, try "
            "--adapt, or train on this camera. To write it anyway, add --force."
        )
    save_model(result.model, output)
    click.echo(f"The new model is {output}.")
