"""Options that several commands share. A config file can set each as a variable."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import click
from clapper.click import ResourceOption

from bob_fas_cmfl.cli.parsing import parse_directories
from bob_fas_cmfl.runs import resources


class Option(ResourceOption):
    """An option whose variable may hold one value where several are allowed."""

    def consume_value(self, ctx: click.Context, opts: Any) -> Any:
        if not hasattr(ctx, "config_context"):  # The command takes no config chain.
            return click.Option.consume_value(self, ctx, opts)
        return super().consume_value(ctx, opts)

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if self.multiple and isinstance(value, str | PathLike):
            value = [value]
        return super().type_cast_value(ctx, value)


def option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    """Declare an option that a config file can set too."""
    return click.option(*names, cls=Option, **settings)


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that declares all these options."""

    def declare(command: Any) -> Any:
        for decorate in reversed(options):
            command = decorate(command)
        return command

    return declare


directory_option = option(
    "--directory",
    metavar="[NAME=]PATH",
    multiple=True,
    help="The folder with the database's files. With several databases, write "
    "NAME=PATH for each.",
)
allow_missing_option = option(
    "--allow-missing",
    is_flag=True,
    help="Run even if some of the listed files are missing.",
)
set_option = option(
    "--set",
    "overrides",
    metavar="STEP__PARAM=VALUE",
    multiple=True,
    help="Change a parameter, as in classifier__epochs=20. Can be repeated.",
)
#: What :func:`open_task` takes.
database_options = together(
    option(
        "--database",
        "-d",
        metavar="NAME|FILE",
        help="A registered database, a manifest (.csv, .xlsx), a folder of classes "
        "or a config file.",
    ),
    option("--protocol", metavar="NAME", help="The database's protocol."),
    directory_option,
    option(
        "--train-on",
        metavar="DATABASE[:PROTOCOL]",
        multiple=True,
        help="Train on this database, or manifest, instead. Can be repeated.",
    ),
    option(
        "--dev-from",
        type=click.Choice(["source", "target"]),
        default="source",
        show_default=True,
        help="With --train-on, this chooses the database whose dev group sets the "
        "threshold.",
    ),
    allow_missing_option,
    option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        help="Seeds the training, and the split of a manifest that has no groups.",
    ),
)


def open_task(options: dict[str, Any]) -> Any:
    """Return the :class:`Task` that the database options describe."""
    from bob_fas_cmfl.databases.task import Task

    if options["database"] is None:
        raise click.UsageError("Name a database, such as demo, or a manifest.")
    directories = parse_directories(options["directory"] or ())
    shared = {
        "allow_missing": options["allow_missing"] or None,
        "seed": options["seed"],
    }
    target = resources.open_database(
        options["database"], directories, protocol=options["protocol"], **shared
    )
    sources = [
        resources.open_source(source, directories, **shared)
        for source in options["train_on"] or ()
    ]
    resources.refuse_unused(directories, [target, *sources])
    return Task(target, sources, options["dev_from"] == "target")
