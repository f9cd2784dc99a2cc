"""`steadyrec datasets`."""

from steadyrec.cli.options import Home, Json
from steadyrec.cli.output import Result, print_table, run_and_print


def datasets(home: Home = None, as_json: Json = False) -> None:
    """List the datasets that can be asked for by name."""
    from steadyrec.api.datasets import datasets

    run_and_print(lambda: datasets(home=home), _show, as_json)


def _show(result: Result) -> None:
    columns = ["name", "about", "protocol", "terms"]
    rows = [[*(each[column] for column in columns), "yes" if each["ready"] else "no"] for each in result["datasets"]]
    print_table([*columns, "here"], rows)
