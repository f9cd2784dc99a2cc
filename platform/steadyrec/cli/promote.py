"""`steadyrec promote`."""

from typing import Annotated

import typer

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import Result, run_and_print, stdout

Name = Annotated[str | None, typer.Option(help="The registered model. Needed only where there are several.")]


def promote(
    version: Annotated[int | None, typer.Argument(help="The version. Default: the challenger.")] = None,
    name: Name = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Make a version of a model its champion."""
    from steadyrec.api.promote import promote

    run_and_print(lambda: promote(version, name=name, home=home), show_move, json)


def show_move(move: Result) -> None:
    replaced = "" if move["previous"] in (None, move["version"]) else f", in place of version {move['previous']}"
    stdout.print(f"Version {move['version']} of {move['name']} is the champion{replaced}.")
