"""``bob pad cache``: the cache's size, and moving or clearing it."""

from pathlib import Path

import click

from bob_fas_cmfl.cli.parsing import Command
from bob_fas_cmfl.errors import PadError, first_few

EXAMPLES = """\b
Examples:
  bob pad cache results/cmfl
  bob pad cache --move /scratch/me/pad-cache
  bob pad cache results/cmfl --clear
"""


@click.command("cache", cls=Command, epilog=EXAMPLES)
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option(
    "--clear",
    is_flag=True,
    help="Delete the cached faces, features, models and scores.",
)
@click.option(
    "--move",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Move the cache to this folder, and leave a link in its place.",
)
def cache(folder: Path | None, clear: bool, move: Path | None) -> None:
    """Show the size of a cache, or of a run's own.

    Without FOLDER, it is the one in Bob's setting bob_fas_cmfl.cache.
    """
    from dask.utils import format_bytes

    from bob_fas_cmfl.cache.store import Cache
    from bob_fas_cmfl.util.settings import configured_folder

    if clear and move:
        raise click.UsageError("Choose either --clear or --move.")
    if (folder := folder or configured_folder("bob_fas_cmfl.cache")) is None:
        raise click.UsageError("No shared cache is set. Name a run's folder.")
    place = folder / "cache" if (folder / "cache").is_dir() else folder
    try:
        sizes = Cache(place).sizes()
        for kind, size in {**sizes, "total": sum(sizes.values())}.items():
            click.echo(f"{kind:<9}{format_bytes(size):>12}")
        if clear and (others := list(map(str, Cache(place).clear()))):
            click.echo(
                "These files do not belong to the cache, so they were "
                f"kept:\n{first_few(others)}"
            )
        if move:
            Cache(place).move(move)
    except OSError as error:
        raise PadError(f"Cannot move or clear all of {place}: {error}.") from error
    state = "is cleared" if clear else f"is now in {move}" if move else f"is {place}"
    click.echo(f"The cache {state}.")
