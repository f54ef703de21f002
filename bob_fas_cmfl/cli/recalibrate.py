"""``bob pad recalibrate``: thresholds for a new camera, from bona fide captures."""

from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.captures import capture_options, given_inputs
from bob_fas_cmfl.cli.parsing import Command
from bob_fas_cmfl.util.ownership import MODEL

EXAMPLES = """\b
Examples:
  bob pad recalibrate out/model.safetensors people/ --bpcer 5% -o door.safetensors
  bob pad recalibrate out/model.safetensors door.csv -g dev -o door.safetensors
"""


def _share(text: str) -> float:
    share = float(text.rstrip("% ")) / (100 if text.endswith("%") else 1)
    if not 0 < share <= 0.5:
        raise click.BadParameter("Give a share up to a half, as in 0.05 or 5%.")
    return share


@click.command("recalibrate", cls=Command, epilog=EXAMPLES)
@capture_options
@click.option(
    "--bpcer",
    type=_share,
    metavar="SHARE",
    default="5%",
    show_default=True,
    help="The share of bona fide captures to reject.",
)
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The new model file.",
)
def recalibrate(bpcer: float, output: Path, **options: Any) -> None:
    """Write a copy of a model, with thresholds set on these bona fide captures.

    Each person needs a folder of their own, or a name in a manifest's subject column.
    """
    from bob_fas_cmfl.deployment import recalibration
    from bob_fas_cmfl.deployment.detector import Detector
    from bob_fas_cmfl.estimators.model_file import save_model

    MODEL.check(output, [options["model"], *map(Path, options["inputs"])])
    detector = Detector(options["model"], options["head"])
    inputs = given_inputs(options, labelled=True)
    result = recalibration.recalibrate(detector, inputs, bpcer)
    save_model(result.model, output)
    click.echo(f"{result.report()}\nThe new model is {output}.")
