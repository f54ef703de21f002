"""``bob pad export``: a model as ONNX."""

from pathlib import Path

import click

from bob_fas_cmfl.cli.captures import head_option
from bob_fas_cmfl.cli.parsing import Command
from bob_fas_cmfl.util.ownership import ONNX

EXAMPLES = """\b
Examples:
  bob pad export out/model.safetensors -o model.onnx
  bob pad export out/model.safetensors --head rgb -o colour-only.onnx
"""


@click.command("export", cls=Command, epilog=EXAMPLES)
@click.argument("model", type=click.Path(path_type=Path))
@head_option
@click.option(
    "--output",
    "-o",
    default="model.onnx",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.",
)
def export(model: Path, head: str | None, output: Path) -> None:
    """Write a model as ONNX, once its scores are shown to be the model's own."""
    from bob_fas_cmfl.deployment.detector import Detector
    from bob_fas_cmfl.deployment.onnx_export import export_onnx

    ONNX.check(output, [model])
    detector = Detector(model, head)
    click.echo("Converting and checking. This can take a minute.", err=True)
    gap = export_onnx(detector, output)
    click.echo(f"{output} gives the model's float32 scores, within {gap:.0e}.")
    if licence := detector.model.licence_:
        click.echo(f"It keeps the terms of its starting weights ({licence}).")
