"""Which row is the header, and which column plays which role."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.tables import Sheet, check_width, words
from steadyrec.errors import InputError

_PEOPLE = "customer client member reviewer visitor account buyer shopper subscriber listener viewer reader player"
_THINGS = (
    "product movie film book song track artist album article game app business video anime recipe course news venue "
    "listing content"
)
_EVENTS = "event created order purchase transaction invoice review rating rated interaction click clicked view viewed"


def _joined(stems: str, *endings: str) -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings}


# For each role, its usual names from the surest to the least sure. Two columns of one rank are ambiguous.
_NAMES: dict[str, list[set[str]]] = {
    "user": [
        {"user", "uid"} | _joined(f"user {_PEOPLE}", "id", "idx"),
        {"username", "usr"} | _joined(_PEOPLE, ""),
        {"sessionid", "session"},
    ],
    "item": [
        {"parentasin"},
        {"item", "iid", "asin"} | _joined(f"item {_THINGS}", "id", "idx"),
        {"sku", "isbn", "stockcode", "itemcode", "productcode"},
        _joined(_THINGS, ""),
    ],
    "rating": [
        {"rating", "ratings", "stars", "overall"} | _joined("star user book movie review", "rating"),
        {"score", "rate", "label", "liked"},
    ],
    "time": [
        {"timestamp", "unixreviewtime", "unixtime", "unixtimestamp", "timestampms"},
        {"time", "date", "datetime", "ts", "tstamp"},
        _joined(f"{_EVENTS} purchased watch watched", "at", "date", "datetime", "timestamp", "ts")
        | _joined("event created order purchase transaction review rating interaction click", "time"),
    ],
    "review": [{"review", "reviewtext", "reviewbody"}, {"text", "comment", "comments"}],
    "title": [
        _joined("title", "") | _joined(f"item {_THINGS}", "title"),
        {"name"} | _joined(f"item {_THINGS}", "name") - {"artistname", "albumname"},
    ],
}
_ROWS_ABOVE_HEADER = 30


def name_words(name: str) -> list[str]:
    """["movie", "id"] for movieId, Movie ID and RecBole's movie_id:token."""
    name = re.sub(r":(token|float)(_seq)?\s*$", "", name)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def key(name: str) -> str:
    return "".join(name_words(name))


def usual_columns(names: Sequence[str], role: str) -> list[int]:
    """The positions of the columns that have the surest of this role's usual names."""
    keys = [key(name) for name in names]
    found = ([position for position, each in enumerate(keys) if each in rank] for rank in _NAMES[role])
    return next(filter(None, found), [])


def named_columns(names: Sequence[str], asked: str) -> list[int]:
    """The positions of the columns that the user means: by exact name, by name in any spelling, or by number."""
    exact = [position for position, name in enumerate(names) if name == asked]
    loose = [position for position, name in enumerate(names) if key(name) == key(asked)]
    return exact or loose or [position for position in range(len(names)) if str(position + 1) == asked]


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:30] + ["..."] * (len(shown) > 30))


def split_header(sheet: Sheet, asked: Iterable[str | None], notes: list[str]) -> tuple[pa.Table, bool]:
    """The rows below the header under its names, and True; or every row under the names 1, 2, ..., and False.

    The header is the first of the rows near the top that have the most usual or `asked` names.
    """
    if sheet.delimiter is None:
        return sheet.table, True
    grid = _grid_of_words(sheet) if sheet.delimiter == " " else sheet.table
    grid = pa.table([pc.utf8_trim_whitespace(column) for column in grid.columns], grid.column_names)
    filled = _any([pc.not_equal(column, "") for column in grid.columns])
    grid = _filter(grid, filled)

    known = {key(name) for name in asked if name and not name.isdigit()} | {"id", "genres", "description", "profile"}
    known = known.union(*(rank for ranks in _NAMES.values() for rank in ranks))
    top = [[cell or "" for cell in row.values()] for row in grid.slice(0, _ROWS_ABOVE_HEADER).to_pylist()]
    scores = [len(known & {key(cell[:100]) for cell in row}) * (sum(map(bool, row)) > 1) for row in top]
    if not any(scores):
        return grid, False
    position = scores.index(max(scores))
    if position:
        notes.append(f"{sheet.origin}: skipped {position} rows above the header.")
    return _under_header(grid.slice(position + 1), top[position], sheet.origin, notes), True


def _under_header(rows: pa.Table, header: list[str], origin: str, notes: list[str]) -> pa.Table:
    width = max(position for position, name in enumerate(header) if name) + 1
    if (
        width < len(header)
        and pc.any(beyond := _any([pc.not_equal(cells, "") for cells in rows.columns[width:]])).as_py()
    ):
        cells = rows.filter(beyond).slice(0, 1).to_pylist()[0].values()
        raise InputError(
            f"{origin} has a row with more cells than its header has names: {listed(filter(None, cells))}. "
            "Name the column, or quote cells that hold the separator."
        )
    rows = rows.select(range(width))
    # Files that were joined end to end repeat their header.
    is_data = _any([pc.not_equal(cells, name) for cells, name in zip(rows.columns, header, strict=False) if name])
    if repeats := len(rows) - len(rows := _filter(rows, is_data)):
        notes.append(f"{origin}: skipped {repeats:,} repeats of the header.")
    if short := rows.column(width - 1).null_count:
        notes.append(f"{origin}: {short:,} rows have fewer cells than the header; their last ones are read as blank.")
    return rows.rename_columns(header[:width])


def _grid_of_words(sheet: Sheet) -> pa.Table:
    lines = words(sheet)
    lengths = pc.list_value_length(lines).to_numpy()
    check_width(sheet.origin, lengths.max(initial=0))
    starts = np.cumsum(lengths) - lengths
    cells = lines.flatten()
    return pa.table(
        {str(n + 1): cells.take(pa.array(starts + n, mask=lengths <= n)) for n in range(lengths.max(initial=1))}
    )


def _any(masks: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return reduce(pc.or_kleene, masks).fill_null(False)


def _filter(table: pa.Table, mask: pa.ChunkedArray) -> pa.Table:
    return table if pc.all(mask).as_py() else table.filter(mask)
