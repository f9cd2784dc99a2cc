"""`steadyrec sweep`."""

import shlex
from functools import partial
from typing import Annotated, Any

import typer

from steadyrec.cli.options import Data, Home, Json, with_options
from steadyrec.cli.output import Result, print_table, run_and_print, stdout
from steadyrec.data.options import DataOptions
from steadyrec.llm.options import LLMOptions
from steadyrec.prepare.options import PrepareOptions
from steadyrec.sweeping.options import SweepOptions

_SPACE_HELP = "A YAML file, or demo, default, invgcllm, cllmr or ablations. Default: demo for the demo, else default."


@with_options(SweepOptions, DataOptions, LLMOptions, PrepareOptions)
def sweep(
    data: Data = "demo",
    space: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=_SPACE_HELP)] = None,
    home: Home = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find the best recommender, say whether an LLM helped, and publish it. Run it again to resume or extend."""

    def step() -> Result:
        from steadyrec.api.sweep import sweep

        return sweep(data, space, home=home, **options)

    run_and_print(step, partial(_show, own_home=home is not None), as_json)


def _show(result: Result, own_home: bool) -> None:
    data, verdict = result["data"], result["verdict"]
    lines = [
        f"\n{data['name']}{' (synthetic)' if data['synthetic'] else ''}, {result['trials']} trials. {data['protocol']}",
        "Seconds: " + ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in result["seconds"].items()),
        *result["notes"],
        *filter(None, (verdict["winner"], verdict["llm"], verdict["cost"])),
        result["published"],
    ]
    stdout.print("\n".join(lines) + "\n")
    print_table(result["leaderboard"]["header"], result["leaderboard"]["rows"])

    def command(*words: str) -> str:
        return shlex.join(["steadyrec", *words, *(["--home", result["home"]] if own_home else [])])

    stdout.print(f"\nReport:  {result['report']}\nMLflow:  {command('ui')}")
    if result["alias"] == "champion":
        stdout.print(f"Serve:   {command('serve', '--name', result['name'])}")
    else:
        stdout.print(f"Promote: {command('promote', result['version'], '--name', result['name'])}")
        stdout.print(f"Serve:   {command('serve', '--model', result['model_uri'])}")
