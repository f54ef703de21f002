"""``bob pad benchmark``: a paper's table from one command."""

from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from textwrap import wrap
from typing import Any

import click

from bob_fas_cmfl.cli.clients import open_context, work_options
from bob_fas_cmfl.cli.options import (
    allow_missing_option,
    directory_option,
    option,
    set_option,
)
from bob_fas_cmfl.cli.parsing import (
    Command,
    parse_directories,
    parse_overrides,
    verbose_option,
)
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.runs import resources

EXAMPLES = """\b
Examples:
  bob pad benchmark demo -o results/grid
  bob pad benchmark cmfl-table-2 cmfl-table-4 --directory /data/hq -l slurm-cluster
  bob pad benchmark my_grid.py --method hyp-oc --seed 0
"""


class _Command(Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Also list what is installed, which other packages can add to."""
        with formatter.section("Installed"):
            groups = {"Grids": "bob.pad.benchmark", "Methods": "bob.pad.pipeline"}
            for title, group in groups.items():
                names = sorted(entry_points(group=group).names)
                lines = wrap(f"{title}: {', '.join(names)}", 76, break_on_hyphens=False)
                formatter.write("".join(f"  {line}\n" for line in lines))
        super().format_epilog(ctx, formatter)


@click.command("benchmark", cls=_Command, epilog=EXAMPLES)
@click.argument("grids", metavar="GRID...", nargs=-1, required=True)
@option(
    "--method",
    "-m",
    "methods",
    metavar="NAME",
    multiple=True,
    help="Run only this method. If the grid lacks it, it becomes a new row. Can be "
    "repeated.",
)
@option(
    "--seed",
    "seeds",
    type=click.IntRange(0, 2**32 - 1),
    multiple=True,
    help="Use this seed in place of the grid's. Can be repeated.",
)
@directory_option
@allow_missing_option
@set_option
@option(
    "--output",
    "-o",
    default="benchmark",
    show_default=True,
    help="The folder for the tables and the runs.",
)
@option("--keep-weights", is_flag=True, help="Leave a model file in each run's folder.")
@option("--dry-run", is_flag=True, help="Show the plan, and stop.")
@work_options
@verbose_option(expose_value=False)
def benchmark(grids: tuple[str, ...], **options: Any) -> None:
    """Run grids of methods, protocols and seeds, and print their tables.

    A GRID is a config file or a name. A second run does only what is missing.
    Exits with 1 if any run failed.
    """
    from bob_fas_cmfl.cache.store import Cache
    from bob_fas_cmfl.evaluation.tables import Table
    from bob_fas_cmfl.grids.execute import carry_out
    from bob_fas_cmfl.grids.plan import Plan
    from bob_fas_cmfl.grids.table import grid_tables
    from bob_fas_cmfl.results.folder import RunFolder
    from bob_fas_cmfl.util.progress import briefly, say

    by_name = {Path(name).stem: _load_grid(name, options) for name in grids}
    if len(by_name) < len(set(grids)):
        raise PadError(
            "Two grid files have the same name, so one table would replace the other. "
            "Rename one of them."
        )
    folder = RunFolder(options["output"])
    for name, grid in by_name.items():
        for ending in ("", "-dev")[: 1 + grid.tune]:
            Table.check_place(folder.path, name + ending)
    with briefly():
        plan = Plan(
            list(by_name.values()),
            folder.path,
            parse_overrides(options["overrides"] or ()),
            parse_directories(options["directory"] or ()),
            options["allow_missing"],
            options["keep_weights"],
        )
        say(plan.describe())
        if options["dry_run"] or all(cell.failure for cell in plan.cells.values()):
            raise SystemExit(bool(plan.failures()))
        if plan.jobs() or any(grid.tune for grid in plan.grids):
            # Its models stay out of a shared cache, since it deletes them.
            own = Cache.of_run(folder.path, folder.path / "cache")
            places = Cache.of_run(folder.path, options["cache"]), own
            with open_context(options, folder, *places) as context:
                carry_out(plan, context)
    for name, grid in by_name.items():
        for ending, table in grid_tables(plan, grid).items():
            table.save(folder.path, name + ending)
            click.echo(f"\n{table.text()}")
    say(f"\nThe tables (.txt, .csv, .tex, .rst) and runs are in {folder.path}.")
    if failures := plan.failures():
        raise PadError(f"Some runs have no scores.\n{failures}")


def _load_grid(name: str, options: dict[str, Any]) -> Any:
    from bob_fas_cmfl.grids.grid import Grid

    grid = resources.resource(name, "bob.pad.benchmark", "grid")
    if not isinstance(grid, Grid):
        raise PadError(f"In {name}, the variable grid must be a bob_fas_cmfl.Grid.")
    if options["methods"]:
        grid = grid.with_methods(options["methods"])
    return replace(grid, seeds=options["seeds"] or grid.seeds)
