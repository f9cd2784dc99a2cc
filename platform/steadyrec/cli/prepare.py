"""`steadyrec prepare`."""

import shlex
from functools import partial
from typing import Annotated, Any

import typer

from steadyrec.cli.options import Data, Home, Json, with_options
from steadyrec.cli.output import Result, print_table, run_and_print, stdout
from steadyrec.data.options import DataOptions
from steadyrec.llm.options import LLMOptions
from steadyrec.prepare.options import PrepareOptions


@with_options(DataOptions, LLMOptions, PrepareOptions)
def prepare(
    data: Data = "demo",
    space: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="The search space, as for sweep.")] = None,
    home: Home = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Run the LLM stage alone. A sweep with the same options then asks the LLM nothing."""

    def step() -> Result:
        from steadyrec.api.prepare import prepare_evidence

        return prepare_evidence(data, space, home=home, **options)

    run_and_print(step, partial(_show, own_home=home is not None), as_json)


def _show(result: Result, own_home: bool) -> None:
    llm = result["llm"]
    stdout.print(f"Prepared {result['data']}{' (synthetic)' if result['synthetic'] else ''} for {result['space']}.")
    columns = ["asked", "reused", "failed", "tokens", "seconds"]
    if llm["steps"]:
        rows = ([label, *(f"{step.get(name, 0):,.0f}" for name in columns)] for label, step in llm["steps"].items())
        print_table(["step", *columns], rows)
    if "judge" in llm:
        stdout.print(llm["judge"]["sentence"])
    if "audit" in llm:
        home = ["--home", result["home"]] if own_home else []
        stdout.print(
            "Export it: " + shlex.join(["steadyrec", "export", "--audit", llm["audit"], "--out", "audit", *home])
        )
