"""``bob pad report``: error rates, intervals and plots on one page."""

from pathlib import Path

import click

from bob_fas_cmfl.cli.parsing import Command
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.ownership import FIGURES, PAGE

EXAMPLES = """\b
Examples:
  bob pad report results/cmfl
  bob pad report results/cmfl results/hyp-oc --criterion apcer100 -o compared.html
"""


@click.command("report", cls=Command, epilog=EXAMPLES)
@click.argument(
    "runs", metavar="RUN...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page. The same figures go beside it, as .json.",
)
@click.option(
    "--criterion",
    "-c",
    metavar="NAME",
    help="How dev sets the threshold, as for vanilla-pad.  [default: each run's own]",
)
@click.option(
    "--faces", is_flag=True, help="Put the worst errors' faces into the page."
)
def report(
    runs: tuple[Path, ...], output: Path, criterion: str | None, faces: bool
) -> None:
    """Write a self-contained page on folders of Bob PAD score files."""
    from bob_fas_cmfl.evaluation.report import Report
    from bob_fas_cmfl.evaluation.tables import one_line
    from bob_fas_cmfl.results.crop_index import find_faces

    figures = output.with_suffix(".json")
    if output.suffix.lower() not in (".html", ".htm"):
        raise PadError(f"The report {output} is a web page. End its name in .html.")
    PAGE.check(output)
    FIGURES.check(figures)
    made = Report(runs, criterion)
    made.save(output, find_faces if faces else None)
    click.echo(made.text())
    for note in made.notes():
        click.echo(one_line(note), err=True)
    click.echo(f"\nThe report is {output}, and its figures are in {figures}.", err=True)
