"""`steadyrec ui`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import run_and_print, stdout
from steadyrec.console import say
from steadyrec.errors import SteadyrecError


def ui(
    port: Annotated[
        int | None, typer.Option(help="The port, on this machine only. Default: 5000 if it is free.")
    ] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Open MLflow's interface, to compare runs and models."""
    import psutil

    from steadyrec.api.ui import ui

    opened = ui(port=port, home=home)
    run_and_print(lambda: opened, lambda result: stdout.print(f"MLflow is at {result['url']}"), json)
    sys.stdout.flush()
    if opened["process"] is not None:
        say("Press Ctrl-C to stop it.")
        with suppress(KeyboardInterrupt):
            psutil.Process(opened["process"]).wait()
            raise SteadyrecError("MLflow's interface has stopped.")
