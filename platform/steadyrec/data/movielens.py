"""MovieLens' tables that have no header, and its tags."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.columns import named_columns
from steadyrec.data.grids import data_rows
from steadyrec.data.tables import Sheet
from steadyrec.data.values import Column, as_ids, as_text
from steadyrec.errors import InputError

_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)
_OCCUPATIONS_1M = (
    "other,academic/educator,artist,clerical/admin,college/grad student,customer service,doctor/health care,"
    "executive/managerial,farmer,homemaker,K-12 student,lawyer,programmer,retired,sales/marketing,scientist,"
    "self-employed,technician/engineer,tradesman/craftsman,unemployed,writer"
)
_AGES_1M = {"1": "under 18", "18": "18-24", "25": "25-34", "35": "35-44", "45": "45-49", "50": "50-55", "56": "56+"}


def with_header(sheet: Sheet, role: str) -> Sheet:
    """Name the columns of a table of items or users that is written as MovieLens writes its own."""
    if sheet.has_header or sheet.delimiter not in ("::", "|"):
        return sheet
    cells = [pc.utf8_trim_whitespace(column) for column in sheet.table.columns]
    match role, sheet.delimiter, len(cells):
        case "item", "::", 2 | 3:
            named = dict(zip(["item", "title", "genres"], cells, strict=False))
        case "item", "|", 24:
            flags = np.column_stack([pc.equal(column, "1").fill_null(False) for column in cells[6:]])
            genres = np.array(_GENRES_100K.split()[1:])
            named = {"item": cells[0], "title": cells[1], "genres": [genres[row].tolist() for row in flags]}
        case "user", "|", 5:
            named = dict(zip(["user", "age", "gender", "occupation"], cells, strict=False))
        case "user", "::", 5:
            occupations = {str(code): name for code, name in enumerate(_OCCUPATIONS_1M.split(","))}
            named = {"user": cells[0], "gender": cells[1], "age": _decoded(cells[2], _AGES_1M)}
            named["occupation"] = _decoded(cells[3], occupations)
        case "user", "::", 2:  # MovieTweetings has only an account number
            named = {"user": cells[0]}
        case _:
            return sheet
    return Sheet(sheet.origin, pa.table(named))


def _decoded(codes: pa.ChunkedArray, meanings: dict[str, str]) -> list[str]:
    return [meanings.get(code, code) for code in codes.to_pylist()]


def with_tags(rows: pa.Table, sheet: Sheet, notes: list[str]) -> pa.Table:
    """Give each row the tags that its own user put on its item. They then go wherever the row goes."""
    table = data_rows(sheet, notes)
    names = ["userId", "movieId", "tag"] if sheet.has_header else ["1", "2", "3"]
    found = [position for name in names for position in named_columns(table.column_names, name)]
    if len(found) != len(names):
        raise InputError(f"{sheet.origin} must have the columns userId, movieId and tag.")
    users, items, tags = (Column.of(table, position, sheet.origin) for position in found)
    tagged = pa.table({"user": as_ids(users), "item": as_ids(items), "tag": as_text(tags)}).drop_null().sort_by("tag")
    by_pair = tagged.group_by(["user", "item"], use_threads=False).aggregate([("tag", "list")])
    reviews = pc.binary_join(by_pair["tag_list"], pa.scalar(", ", pa.large_string()))
    rows = rows.join(by_pair.select(["user", "item"]).append_column("review", reviews), ["user", "item"])
    notes.append(f"{sheet.origin}: took its tags as the review of {len(rows) - rows['review'].null_count:,} rows.")
    return rows
