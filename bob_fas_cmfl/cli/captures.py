"""The arguments of the commands that give captures to a trained model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.options import together

_OTHER_CHANNELS = ("depth", "infrared", "thermal")

head_option = click.option(
    "--head",
    metavar="NAME",
    help="Which of the model's scores (heads) decides. With rgb, an RGB-D model needs "
    "no depth.",
)
capture_options = together(
    click.argument("model", type=click.Path(path_type=Path)),
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True),
    *(
        click.option(
            f"--{name}",
            metavar="PATH",
            multiple=True,
            help=f"The {name} file, or folder, of each INPUT in turn.",
        )
        for name in _OTHER_CHANNELS
    ),
    click.option(
        "--calibration",
        metavar="FILE",
        help="The depth camera's JSON file, by which depth is registered to colour.",
    ),
    head_option,
    click.option(
        "--directory",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The folder that a manifest's paths are relative to.  [default: its own "
        "folder]",
    ),
    click.option(
        "--group",
        "-g",
        type=click.Choice(["train", "dev", "eval"]),
        help="Take only this group of a manifest.",
    ),
)


def given_inputs(options: dict[str, Any], labelled: bool = False) -> Iterator[Any]:
    """Return the captures that these options name."""
    from bob_fas_cmfl.deployment.inputs import Manifests, list_inputs

    paths = {name: options[name] for name in _OTHER_CHANNELS if options[name]}
    for name, files in paths.items():
        if len(files) != len(options["inputs"]):
            raise click.UsageError(
                f"Give --{name} once for each INPUT, or list the files in a manifest."
            )
    paths = {"rgb": options["inputs"], **paths}
    if options["calibration"]:
        paths["calibration"] = [options["calibration"]] * len(options["inputs"])
    captures = (
        dict(zip(paths, row, strict=True)) for row in zip(*paths.values(), strict=True)
    )
    manifests = Manifests(options["directory"], options["group"], labelled)
    return list_inputs(captures, manifests=manifests)
