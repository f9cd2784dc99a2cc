"""`steadyrec train`."""

import shlex
from typing import Annotated, Any

import typer

from steadyrec.cli.options import Data, Home, Json, with_options
from steadyrec.cli.output import Result, print_table, run_and_print, stdout
from steadyrec.data.options import DataOptions
from steadyrec.errors import InputError
from steadyrec.llm.options import LLMOptions
from steadyrec.prepare.options import PrepareOptions


@with_options(DataOptions, LLMOptions, PrepareOptions)
def train(
    data: Data,
    method: Annotated[str, typer.Option(help="Such as lightgcn, ease, invgcllm or cllmr.")],
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method. Repeatable.")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Where to save the model.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. Default: CUDA if there is any.")] = None,
    home: Home = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train one model, and score it on validation and test."""
    settings = dict(map(_setting, assignments or []))

    def step() -> Result:
        from steadyrec.api.train import train

        return train(data, method, settings, out=out, device=device, home=home, **options)

    run_and_print(step, _show, as_json)


def _setting(assignment: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
    return key.strip(), value.strip()


def _show(result: Result) -> None:
    stdout.print(f"{result['method']} on {result['data']}{' (synthetic)' if result['synthetic'] else ''}")
    stdout.print(result["protocol"])
    names = ["recall", "ndcg", "precision"]
    cutoffs = [metric.partition("@")[2] for metric in result["test"] if metric.startswith("recall@")]
    print_table(
        ["part", "k", *names],
        (
            [part, k, *(result[part][f"{name}@{k}"] for name in names)]
            for part in ("validation", "test")
            for k in cutoffs
        ),
    )
    if result["choices"]:
        stdout.print(
            "Chosen on validation: " + ", ".join(f"{name} {value}" for name, value in result["choices"].items())
        )
    if result["model"]:
        stdout.print("The saved model has learned from the training rows only. `steadyrec sweep` refits on all rows.")
        stdout.print(f"Serve it: steadyrec serve --model {shlex.quote(result['model'])}")
