"""`steadyrec inspect`."""

from typing import Any

from steadyrec.cli.options import Data, Home, Json, with_options
from steadyrec.cli.output import Result, print_table, run_and_print, stdout
from steadyrec.data.options import DataOptions

_SHIFT = {
    "head_share": ("share on train's top fifth of items", "{:.1%}"),
    "mean_item_degree": ("mean train count of the item", "{:,.1f}"),
    "distance": ("distance from train's items (0 to 1)", "{:.3f}"),
    "first": ("first time", "{}"),
    "last": ("last time", "{}"),
}
_HELD_OUT = {
    "users_evaluated": "users evaluated",
    "new_users": "users new to training (not evaluated)",
    "rows_of_new_users": "their rows",
    "rows_on_new_items": "rows on items new to training (misses)",
    "rows_also_in_train": "rows that train has too (misses)",
}


@with_options(DataOptions)
def inspect(data: Data, home: Home = None, as_json: Json = False, **options: Any) -> None:
    """Show what is read, dropped and split, without training anything."""
    from steadyrec.api.inspect import inspect

    run_and_print(lambda: inspect(data, home=home, **options), _show, as_json)


def _show(result: Result) -> None:
    read, text = result["read"], result["text"]
    stdout.print(f"{result['name']} ({result['layout']}), fingerprint {result['fingerprint']}")
    stdout.print(f"Read {read['rows']:,} rows of {read['users']:,} users and {read['items']:,} items.")
    for note in result["notes"]:
        stdout.print(f"  {note}")
    stdout.print(
        f"Kept {result['interactions']:,} interactions of {result['users']:,} users and {result['items']:,} items; "
        f"{result['short_histories']:,} of the users have fewer than 3."
    )
    for role in "items", "users":
        coverage = ", ".join(f"{name} {share:.1%}" for name, share in text[role].items())
        stdout.print(f"Text for {role}: {coverage or 'none'}.")
    stdout.print(f"Interactions with a review: {text['reviews']:.1%}.\n\n{result['protocol']}\n")
    print_table(["", *result["splits"]], _rows(result))
    if result["warning"]:
        stdout.print(f"\n{result['warning']}")


def _rows(result: Result) -> list[list[str]]:
    parts = result["splits"]
    rows = [["interactions", *(f"{count:,}" for count in parts.values())]]
    lines = [("held_out", name, label, "{:,}") for name, label in _HELD_OUT.items()]
    for section, name, label, form in lines + [("shift", name, *line) for name, line in _SHIFT.items()]:
        values = [result[section].get(part, {}).get(name) for part in parts]
        if any(values):
            rows.append([label, *("" if value is None else form.format(value) for value in values)])
    return rows
