"""`steadyrec report`."""

from typing import Annotated

import typer

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import Result, print_table, run_and_print, stdout


def report(
    sweep: Annotated[str | None, typer.Argument(help="A sweep's id, or its start. Default: the latest sweep.")] = None,
    name: Annotated[str | None, typer.Option(help="Take the latest sweep of the data with this name.")] = None,
    out: Annotated[str | None, typer.Option(help="A folder to write to. Default: the sweep's own.")] = None,
    home: Home = None,
    json: Json = False,
) -> None:
    """Write a sweep's HTML report, and its leaderboard as CSV, Markdown and LaTeX."""
    from steadyrec.api.report import report

    run_and_print(lambda: report(sweep, name=name, out=out, home=home), _show, json)


def _show(result: Result) -> None:
    rows, verdict = result["leaderboard"], result["verdict"]
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    stdout.print("", *filter(None, (verdict[part] for part in ("winner", "llm", "cost"))), sep="\n")
    stdout.print(f"\nReport: {result['report']}")
