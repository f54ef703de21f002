"""``bob pad report``: error rates, intervals and plots on one page."""

import os
import re
from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.parsing import Command
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.ownership import FIGURES, PAGE

EXAMPLES = """\b
Examples:
  bob pad report results/cmfl
  bob pad report results/cmfl results/hyp-oc --criterion apcer100 -o compared.html
  bob pad report CMFL=results/cmfl Hyp-OC=results/hyp-oc --by subject --parts paper/
  bob pad report results/cmfl results/hyp-oc --fuse results/fused
"""


@click.command("report", cls=Command, epilog=EXAMPLES)
@click.argument("runs", metavar="[LABEL=]RUN...", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The HTML file to write. The same figures are saved beside it as JSON.",
)
@click.option(
    "--criterion",
    "-c",
    metavar="NAME",
    help="How dev sets the threshold, as for vanilla-pad.  [default: each run's own]",
)
@click.option(
    "--faces", is_flag=True, help="Show the faces of the worst errors in the page."
)
@click.option(
    "--by", metavar="COLUMN", help="Give the rates for each value of a column."
)
@click.option("--embeddings", is_flag=True, help="Plot each model's embeddings.")
@click.option(
    "--parts",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also save the plots as PDF, and the tables as LaTeX and CSV, in this folder.",
)
@click.option("--maths", is_flag=True, help="Typeset $...$ in a label as mathematics.")
@click.option(
    "--fuse",
    "fused",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Fuse the runs into this new run folder, and report on that too.",
)
def report(runs: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write a self-contained page on folders of Bob PAD score files.

    Runs with the same label, such as the seeds of one method, are averaged.
    """
    from bob_fas_cmfl.evaluation.report import Report
    from bob_fas_cmfl.evaluation.tables import one_line
    from bob_fas_cmfl.results.crop_index import find_embeddings, find_faces

    figures = output.with_suffix(".json")
    if output.suffix.lower() not in (".html", ".htm"):
        raise PadError(f"The report {output} is a web page. End its name in .html.")
    PAGE.check(output)
    FIGURES.check(figures)
    labelled = list(map(_labelled, runs))
    if options["fused"]:
        from bob_fas_cmfl.results.fusion import fuse

        fuse([path for path, _ in labelled], options["fused"], options["criterion"])
        labelled.append((options["fused"], "Fused"))
    embed = find_embeddings if options["embeddings"] else None
    made = Report(
        labelled, options["criterion"], options["by"], options["maths"], embed
    )
    made.save(output, find_faces if options["faces"] else None)
    if options["parts"]:
        made.save_parts(options["parts"])
    click.echo(made.text())
    for note in made.notes():
        click.echo(one_line(note), err=True)
    click.echo(f"\nThe report is {output}, and its figures are in {figures}.", err=True)


def _labelled(text: str) -> tuple[Path, str | None]:
    """Split ``LABEL=RUN`` where a folder follows, since both can hold ``=``."""
    starts = [0, *(match.end() for match in re.finditer("=", text))]
    start = next((at for at in starts if os.path.isdir(text[at:])), 0)
    return Path(text[start:]), text[: max(start - 1, 0)] or None
