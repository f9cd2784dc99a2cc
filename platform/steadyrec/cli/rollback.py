"""`steadyrec rollback`."""

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import run_and_print
from steadyrec.cli.promote import Name, show_move


def rollback(name: Name = None, home: Home = None, json: Json = False) -> None:
    """Bring back a model's previous champion."""
    from steadyrec.api.promote import rollback

    run_and_print(lambda: rollback(name=name, home=home), show_move, json)
