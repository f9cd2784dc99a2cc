"""Turns groups of settings into command options, so that each option is declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args

import typer
from pydantic.fields import FieldInfo

from steadyrec.settings import Settings

Home = Annotated[str | None, typer.Option(help="The workspace: a folder or storage URI. Default: STEADYREC_HOME.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Data = Annotated[str, typer.Argument(help="demo, a dataset's name, a file or a folder.")]

Command = Callable[..., None]


def with_options(*groups: type[Settings]) -> Callable[[Command], Command]:
    """Give a command an option for each field of the groups. Its `**options` get those that the user set."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = {name: _parameter(name, field) for group in groups for name, field in group.model_fields.items()}

        @functools.wraps(command)
        def run(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if value is not None or name not in added})

        parameters = [*own, *added.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    # Values pass through as text, so that the command and the Python API are checked by the same model.
    kinds = set(get_args(field.annotation) or [field.annotation]) - {NoneType}
    kind = bool if kinds == {bool} else str
    metavar = "N" if kinds <= {int, float} else "PATH" if Path in kinds else "TEXT"
    option = typer.Option(
        help=field.description,
        metavar=None if kind is bool else metavar,
        show_default=False if field.default is None else str(field.default),
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
