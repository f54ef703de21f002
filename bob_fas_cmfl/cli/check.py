"""``bob pad check``: find in seconds what would spoil a run of hours."""

import json
from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.options import database_options, open_task
from bob_fas_cmfl.cli.parsing import PadCommand
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.ownership import PICTURE

EXAMPLES = """\b
Examples:
  bob pad check wmca --directory /data/wmca --protocol LOO_glasses
  bob pad check faces.csv --sheet crops.png
"""


@click.command("check", cls=PadCommand, epilog=EXAMPLES)
@database_options
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@click.option(
    "--sheet",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a picture (.png or .jpg) of some face crops of each kind.",
)
def check(as_json: bool, sheet: Path | None, **options: Any) -> None:
    """Count a database's captures, and open each file. Exits with 1 on any fault."""
    from bob_fas_cmfl.checks.inspection import Inspection

    if sheet and sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise PadError(f"The sheet {sheet} must be a picture. End its name in .png.")
    if sheet:
        PICTURE.check(sheet)
    try:
        inspection = Inspection.of(open_task(options))
    except PadError as error:
        if not as_json:
            raise
        inspection = Inspection()
        inspection.faults["unusable"].append(str(error))
    as_text = json.dumps(inspection.as_json(), indent=2) if as_json else None
    click.echo(as_text or inspection.report())
    if sheet and inspection.samples:
        from bob_fas_cmfl.captures.opening import capture_of
        from bob_fas_cmfl.checks.contact_sheet import write_contact_sheet

        listed = (sample for group in inspection.samples.values() for sample in group)
        PICTURE.check(sheet, (f for s in listed for f in capture_of(s).source.files))
        write_contact_sheet(inspection.samples, sheet)
        click.echo(f"The crops are in {sheet}.", err=True)
    if not inspection.ok:
        raise SystemExit(1)
