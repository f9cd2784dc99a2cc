"""`steadyrec recommend`."""

from typing import Annotated, Any

from typer import Argument, Option

from steadyrec.cli.options import Home, Json, with_options
from steadyrec.cli.output import Result, print_table, run_and_print, stdout
from steadyrec.errors import InputError
from steadyrec.serving.options import ModelChoice

_SOURCES = {
    "user": "From the user's history.",
    "user_and_history": "From the user's history and the items given.",
    "history": "From the items given.",
    "similar": "Items like the one given.",
    "popular": "Popular items: the model knows no history to go on.",
}


@with_options(ModelChoice)
def recommend(
    more: Annotated[list[str] | None, Argument(metavar="[ID]...", help="More items of --history.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="The user to recommend to.")] = None,
    history: Annotated[list[str] | None, Option(metavar="ID...", help="A new user's items, or fresh ones.")] = None,
    similar_to: Annotated[str | None, Option(metavar="ID", help="Find items like this one.")] = None,
    k: Annotated[int, Option("-k", "--k", help="How many items.")] = 10,
    allow: Annotated[list[str] | None, Option(metavar="ID", help="An item that may come back. Repeat it.")] = None,
    deny: Annotated[list[str] | None, Option(metavar="ID", help="An item that must not. Repeat it.")] = None,
    hide_seen: Annotated[bool, Option(help="Leave out the items that the user has had.")] = True,
    explain: Annotated[bool, Option("--explain", help="Name the history items behind each result.")] = False,
    everyone: Annotated[bool, Option("--all", help="Write every user's items to --out.")] = False,
    out: Annotated[str | None, Option(metavar="FILE", help="A .parquet, .csv or .jsonl file.")] = None,
    home: Home = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Recommend from the champion or a saved model, without a server."""
    # The parser does not say which option a bare id followed.
    if more and (not history or allow or deny):
        raise InputError(f"Cannot tell which option {more[0]!r} belongs to. Put the option before each id.")

    from steadyrec.api.recommend import recommend

    who = {"user": user, "history": [*(history or ()), *(more or ())], "similar_to": similar_to}
    what = {"k": k, "allow": allow or None, "deny": deny, "hide_seen": hide_seen, "explain": explain}
    run_and_print(lambda: recommend(all=everyone, out=out, home=home, **who, **what, **options), _show, as_json)


def _show(result: Result) -> None:
    if "out" in result:
        stdout.print(f"Wrote {result['rows']:,} rows for {result['users']:,} users to {result['out']}")
        return
    items = result["items"]
    columns = {"item": [item["id"] for item in items], "score": [item["score"] for item in items]}
    if any(item["title"] for item in items):
        columns["title"] = [item["title"] or "" for item in items]
    if any(item.get("because") for item in items):
        columns["because of"] = ["; ".join(each["title"] or each["id"] for each in item["because"]) for item in items]
    print_table(list(columns), zip(*columns.values(), strict=True))
    stdout.print(_SOURCES[result["source"]])
    if "unknown_items" in result:
        stdout.print(f"Items that the model does not know: {', '.join(result['unknown_items'])}")
