"""The `steadyrec` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from steadyrec.console import say
from steadyrec.errors import SteadyrecError

# Each is the function of that name in the module of that name in this package.
COMMANDS = [
    "inspect",
    "datasets",
    "train",
    "sweep",
    "recommend",
    "serve",
    "report",
    "ui",
    "promote",
    "rollback",
    "prepare",
    "export",
]


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Find the recommender that holds up best under distribution shift, and serve it.")(lambda: None)
    # A command pays for its own imports only.
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name)(getattr(import_module(f"steadyrec.cli.{name}"), name))
    try:
        app(arguments, prog_name="steadyrec")
    except SteadyrecError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_code)
