"""`steadyrec export`."""

from typing import Annotated

import typer

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import Result, run_and_print, stdout


def export(
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write profiles.parquet and verdicts.parquet.")],
    name: Annotated[str | None, typer.Option(help="The data's name, if the workspace has several.")] = None,
    audit: Annotated[str | None, typer.Option(metavar="ID", help="One LLM stage's id. Default: the latest.")] = None,
    home: Home = None,
    as_json: Json = False,
) -> None:
    """Write the LLM's profiles and verdicts as Parquet, with ids, titles and prompts."""

    def step() -> Result:
        from steadyrec.api.export import export

        return export(out, name=name, audit=audit, home=home)

    run_and_print(step, _show, as_json)


def _show(result: Result) -> None:
    for file, rows in result["files"].items():
        stdout.print(f"{file}: {rows:,} rows")
