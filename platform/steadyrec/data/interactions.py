"""A table of interactions, whatever its columns are called, as one with the columns that RawData has."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.columns import key, listed, named_columns, usual_columns
from steadyrec.data.grids import data_rows, first_row, words
from steadyrec.data.options import DataOptions
from steadyrec.data.tables import Sheet
from steadyrec.data.times import as_times
from steadyrec.data.values import Column, as_ids, as_numbers, as_ratings, as_text
from steadyrec.errors import InputError

_ROLES = ("user", "item", "rating", "time", "review")
_HIGHEST_RATING = 100
_ITEM_TEXT = {"title", "genre", "genres", "category", "categories", "brand", "description", "author", "artist"}


class LogReader:
    """Reads the files of one input, and remembers what they showed."""

    def __init__(self, options: DataOptions, notes: list[str]) -> None:
        self.options, self.notes = options, notes
        self.names: dict[str, str] = {}  # the column that plays each role
        self.delimiter: str | None = None
        self.item_text: list[pa.Table] = []  # columns that may describe the item, beside its id

    def read(self, sheet: Sheet) -> pa.Table:
        self.delimiter = sheet.delimiter
        asked = {role: getattr(self.options, f"{role}_column") for role in _ROLES}
        # A test file in which no user comes twice is a table if its train file was one.
        is_table = any(asked.values()) or self.names.keys() > {"user", "item"}
        if sheet.delimiter == " " and not is_table and (pairs := self._adjacency(sheet)) is not None:
            return pairs
        table, has_header = data_rows(sheet, self.notes), sheet.has_header
        if not len(table):
            raise InputError(f"{sheet.origin} has no data rows.")
        if has_header:
            table = _join_date_and_time(table, asked["time"])
        elif not asked["user"] or not asked["item"]:
            asked = _by_position(table, sheet) | {role: name for role, name in asked.items() if name}
        elif table.num_columns > 2 and not any(asked[role] for role in _ROLES[2:]):
            raise InputError(
                f"{sheet.origin} has no header, so its other columns cannot be told. Give --rating-column and "
                "--time-column too, by number or as none."
            )

        found = {role: _find(table.column_names, role, asked.get(role), sheet.origin) for role in _ROLES}
        positions = {role: position for role, position in found.items() if position is not None}
        # A column that the user has named for one role is not taken for another by its usual name.
        taken = {position for role, position in positions.items() if asked.get(role)}
        positions = {role: at for role, at in positions.items() if asked.get(role) or at not in taken}
        if not {"user", "item"} <= positions.keys() or len(set(positions.values())) < len(positions):
            raise InputError(f"{sheet.origin}: one column cannot play two roles. Found: {listed(table.column_names)}.")
        columns = {role: Column.of(table, position, sheet.origin) for role, position in positions.items()}
        unused = [position for position in range(table.num_columns) if position not in positions.values()]
        self._describe(sheet.origin, columns, [table.column_names[position] for position in unused], has_header)

        for ids in (columns["user"], columns["item"]) if sheet.delimiter else ():
            ids.refuse(pc.match_substring(ids.cells, "\n"), "runs over several lines. Look for a stray quote.")
        readers = {"user": as_ids, "item": as_ids, "rating": as_ratings, "review": as_text}
        readers["time"] = lambda column: as_times(column, self.options.time_format)
        rows = pa.table({role: readers[role](column) for role, column in columns.items()})
        titles = usual_columns(table.column_names, "title")
        if text := [at for at in unused if key(table.column_names[at]) in _ITEM_TEXT or at in titles]:
            self.item_text.append(table.select(text).add_column(0, "item", rows["item"]))
        return rows

    def _describe(self, origin: str, columns: dict[str, Column], unused: list[str], has_header: bool) -> None:
        names = {role: column.name for role, column in columns.items()}
        if names != self.names:
            roles = ", ".join(f"{role} from {name!r}" for role, name in names.items())
            others = f" Other columns: {listed(filter(None, unused))}." if any(unused) else ""
            self.notes.append(f"{origin}{'' if has_header else ' has no header'}: took {roles}.{others}")
        self.names = names

    def _adjacency(self, sheet: Sheet) -> pa.Table | None:
        """LightGCN's lists: one line for each user, who is followed by their items. None if the file is not one."""
        lines = words(sheet)
        lengths = pc.list_value_length(lines).to_numpy()
        users = pc.list_element(lines, 0)
        if (lengths == 2).all() or not (lengths > 1).any() or not pc.all(pc.utf8_is_digit(lines.flatten())).as_py():
            return None
        if pc.count_distinct(users).as_py() < len(users):
            return None
        self.notes.append(f"{sheet.origin}: took each line as a user and their items.")
        users = users.take(np.repeat(np.arange(len(users)), lengths - 1))
        cells = pa.table({"user": users, "item": pc.list_slice(lines, 1).flatten()})
        return pa.table([as_ids(Column.of(cells, side, sheet.origin)) for side in (0, 1)], cells.column_names)


def _find(names: list[str], role: str, asked: str | None, origin: str) -> int | None:
    required = role in ("user", "item")
    if asked and asked.lower() == "none" and not required:
        return None
    found = named_columns(names, asked) if asked else usual_columns(names, role)
    if len(found) == 1:
        return found[0]
    if found:
        problem = f"more than one column could be the {role} ({listed(names[position] for position in found)})"
    elif asked or required:
        problem = f"there is no column {asked!r}" if asked else f"no column is recognised as the {role}"
    else:
        return None
    raise InputError(f"{origin}: {problem}. Choose with --{role}-column. Columns found: {listed(names)}.")


def _by_position(table: pa.Table, sheet: Sheet) -> dict[str, str]:
    """The roles in a file with no header, if it has the usual form: user, item, then perhaps rating and time."""
    first = first_row(table)
    numbered = all(cell.isdigit() for cell in first[:2])
    coded = sheet.delimiter in ("::", " ") and all(any(map(str.isdigit, cell)) for cell in first[:2])
    if 2 <= len(first) <= 4 and (numbered or coded or (sheet.delimiter == "::" and len(first) > 2)):
        third = as_numbers(Column.of(table, 2, sheet.origin)) if len(first) > 2 else None
        largest = pc.max(third).as_py() or 0 if third is not None else None
        if len(first) == 2 or (largest is not None and largest <= _HIGHEST_RATING):
            return dict(zip(_ROLES, table.column_names, strict=False))
        if len(first) == 3 and largest is not None and pc.min(third).as_py() >= 1e8:
            return {"user": "1", "item": "2", "time": "3"}
    raise InputError(
        f"{sheet.origin}: no user and item columns are recognised. Columns found: {listed(first)}. Choose with "
        "--user-column and --item-column: by name or, if there is no header, by number from 1."
    )


def _join_date_and_time(table: pa.Table, asked: str | None) -> pa.Table:
    """Make one column of a Date column and a Time column that holds only the clock."""
    date, time = (named_columns(table.column_names, name) for name in ("date", "time"))
    if asked or len(date) != 1 or len(time) != 1:
        return table
    days, clocks = (Column.of(table, position, "").strings() for position in date + time)
    if not pc.all(pc.match_substring_regex(clocks, r"^(\d{1,2}:\d\d|$)")).as_py():
        return table
    joined = pc.binary_join_element_wise(days, clocks.fill_null(""), pa.scalar(" ", days.type))
    name = " ".join(table.column_names[position] for position in date + time)
    return table.set_column(date[0], name, joined).remove_column(time[0])
