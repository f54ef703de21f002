"""The arguments and values that a user types."""

import ast
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from clapper.click import ConfigCommand, verbosity_option
from clapper.config import mod_to_context

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.runs.resources import (
    check_name,
    is_model,
    load_configs,
    open_list,
)
from bob_fas_cmfl.util.process import set_up_process

_GROUP = "bob.pad.config"


class Command(click.Command):
    """One of our commands. It sets the process up before it loads any config."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        set_up_process()
        remaining = super().parse_args(ctx, args)
        is_verbose = bool(ctx.meta.get("verbose"))
        logger = logging.getLogger("bob_fas_cmfl")
        logger.setLevel(logging.INFO if is_verbose else logging.NOTSET)
        if is_verbose:
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%X"))
            logger.addHandler(handler)
            ctx.call_on_close(partial(logger.removeHandler, handler))
        return remaining


def verbose_option(**options: Any) -> Any:
    """Return ``-v``, which shows our log, and more of Bob's each time it is given."""
    text = "Show the log: weights, stages and their times. Repeat it for Bob's own."

    def decorate(command: Any) -> Any:
        command = verbosity_option(logging.getLogger("bob"), **options)(command)
        command.__click_params__[-1].help = text
        return command

    return decorate


class PadCommand(Command, ConfigCommand):
    """Bob's chain of config files, which also takes a manifest and explains typos."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        ConfigCommand.__init__(self, *arguments, entry_point_group=_GROUP, **options)
        chain = next(p for p in self.params if isinstance(p, click.Argument))
        chain.callback = _load_chain


def _load_chain(context: Any, _: Any, names: Sequence[str]) -> Sequence[str]:
    """Keep the configs' variables where Bob's options look for them."""
    lists = {
        name: own for name in names if not is_model(name) and (own := open_list(name))
    }
    models = list(filter(is_model, names))
    configs = [name for name in names if name not in (*lists, *models)]
    if len(lists) > 1:
        raise PadError(
            "Give one manifest or folder. To train on another, use --train-on."
        )
    for name in configs:
        check_name(name, _GROUP, "database, method or config")
    given = {"database": lists.popitem()[1]} if lists else {}
    variables = mod_to_context(load_configs(configs, _GROUP, context=given))
    if len(models) + ("pipeline" in variables) > 1:
        raise PadError(
            "Give one method or one trained model. To train a model further, name its "
            "method, with --set classifier__weights=FILE."
        )
    given |= {"pipeline": models[0]} if models else {}
    context.config_context = {**variables, **given}
    return names


def parse_directories(texts: Sequence[str]) -> dict[str, str]:
    """Return ``[NAME=]PATH`` values by name; ``""`` stands for the main database."""
    directories = {}
    for text in map(str, texts):
        name, equals, path = text.partition("=")
        if not equals or Path(text).is_dir():
            name, path = "", text
        if not Path(path).expanduser().is_dir():
            raise PadError(f"The directory {path} does not exist. Check --directory.")
        directories[name] = path
    return directories


def parse_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Return ``STEP__PARAM=VALUE`` values by name."""
    overrides = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise PadError(
                f"--set {text} has no value. Write it like --set classifier__epochs=20."
            )
        overrides[name.strip()] = _parse_value(value.strip())
    return overrides


def _parse_value(text: str) -> Any:
    words = {"none": None, "true": True, "false": False}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        parts = [part.strip() for part in text.strip("[]()").split(",")]
        is_list = len(parts) > 1 and all(part.isidentifier() for part in parts)
        return tuple(parts) if is_list else text
