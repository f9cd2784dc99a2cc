"""Tables of items and of users: which columns are descriptive text, and which must stay out of prompts."""

import html
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.columns import key, listed, name_words, named_columns, usual_columns
from steadyrec.data.dataset import Catalogue, NodeText
from steadyrec.data.grids import data_rows, first_row
from steadyrec.data.tables import Sheet
from steadyrec.data.values import Column, as_ids, as_text
from steadyrec.data.vocabulary import Vocabulary
from steadyrec.errors import InputError

# A word of a column's name that marks it as counted from behaviour, held-out rows included; or as no description.
_BEHAVIOUR = (
    "rating rated score star review vote rank ranking popular popularity bestseller trending count num total avg "
    "average sale sold also bought purchase purchased order view viewed click clicked watched played like liked "
    "similar related recommended recommendation history last latest recent next favorite favourite friend"
)
_NO_DESCRIPTION = (
    "id idx index unnamed uuid sku asin isbn url link image img thumbnail poster created updated timestamp"
)
_PERSONAL = "name username firstname surname email mail phone address zip zipcode postcode ip password token"
_DESCRIPTIVE_NUMBERS = {"year", "age", "runtime", "duration", "pages"}
_LISTS = ("genres", "genre", "class", "categories", "category", "tags")
_LONG = ("feature", "features", "overview", "summary", "plot", "description")

_ID_ENDINGS = "id", "idx", "asin", "sku", "isbn", "code"
# By the name of their id column. These sources' other fields mix in sales ranks, ratings and markup.
_AMAZON = {"title", "brand", "store", "category", "categories", "feature", "features", "description"}
_KNOWN_FIELDS = {"asin": _AMAZON, "parentasin": _AMAZON, "businessid": {"name", "categories", "city", "state"}}


def read_catalogue(sheet: Sheet, role: str, id_name: str | None, notes: list[str]) -> Catalogue | None:
    """The text about each user or item. `id_name` is what the interactions call their column of these ids."""
    table = data_rows(sheet, notes)
    if not len(table):
        raise InputError(f"{sheet.origin} has no data rows.")
    names = table.column_names if sheet.has_header else first_row(table)
    same = named_columns(names, id_name) if id_name and not id_name.isdigit() else []
    found = same or named_columns(names, f"{role}_id") or _id_columns(names, role)
    if len(found) != 1 or not sheet.has_header:
        raise InputError(
            f"{sheet.origin}: cannot tell which column holds the {role} ids. Name one, and only one, {role}_id. "
            f"Columns found: {listed(names)}."
        )
    ids = as_ids(Column.of(table, found[0], sheet.origin))
    others = [Column.of(table, position, sheet.origin) for position in range(len(names)) if position != found[0]]
    text = _describe(others, role, key(names[found[0]]), sheet.origin, notes)
    if not text.attributes and text.profiles is None and text.vectors is None:
        return None
    return _one_row_for_each_id(ids, text, sheet.origin, notes)


def _id_columns(names: list[str], role: str) -> list[int]:
    """Beside `id`, a column such as `artist` is text, while `artist_id` or `sku` may as well be the id."""
    plain, usual = named_columns(names, "id"), usual_columns(names, role)
    return plain + [at for at in usual if not plain or key(names[at]).endswith(_ID_ENDINGS)]


def _describe(columns: list[Column], role: str, id_key: str, origin: str, notes: list[str]) -> NodeText:
    known_fields = _KNOWN_FIELDS.get(id_key)
    if known_fields and not any(
        key(column.name) in ("stars", "alsobuy", "alsoview", "averagerating") for column in columns
    ):
        known_fields = None  # the user's own table, with the same kind of id
    titles = usual_columns([column.name for column in columns], "title") if role == "item" else []
    barred = set(f"{_BEHAVIOUR} {_NO_DESCRIPTION} {_PERSONAL if role == 'user' else ''}".split())

    attributes, profiles, vectors, used = {}, None, None, []
    for position, column in enumerate(columns):
        words = name_words(column.name)
        name = "title" if position in titles[:1] else " ".join(words)
        if name in ("vector", "embedding"):
            vectors = _vectors(column)
        elif name in ("profile", f"{role} profile"):
            profiles = as_text(column).combine_chunks()
        elif (
            not name
            or name in attributes
            or (name != "title" and any(word in barred or word.removesuffix("s") in barred for word in words))
            or (known_fields and key(column.name) not in known_fields)
            or (text := _descriptive_text(column, name, has_markup=known_fields is _AMAZON)) is None
        ):
            continue
        else:
            attributes[name] = text
        used.append(column.name)

    left_out = [column.name for column in columns if column.name and column.name not in used]
    unused = f" Left out, as empty, not descriptive or drawn from behaviour: {listed(left_out)}." if left_out else ""
    notes.append(f"{origin}: took {role} text from {listed(used) or 'no column'}.{unused}")
    # Short facts come first, because prompts are cut from the end.
    order = sorted(attributes, key=lambda name: (name != "title", name not in _LISTS, name in _LONG, name))
    return NodeText({name: attributes[name] for name in order}, profiles, vectors)


def _descriptive_text(column: Column, name: str, has_markup: bool) -> pa.Array | None:
    if pa.types.is_binary(column.cells.type) or pa.types.is_large_binary(column.cells.type):
        return None
    cells = [_flatten(cell, splits=name in _LISTS) for cell in column.cells.to_pylist()]
    if has_markup:
        cells = [html.unescape(re.sub(r"<[^<>]*>", " ", cell)) for cell in cells]
    text = as_text(Column(column.origin, name, pa.chunked_array([cells], pa.large_string()))).combine_chunks()
    if text.null_count == len(text):
        return None
    if _DESCRIPTIVE_NUMBERS.intersection(name.split()):
        text = pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")
    elif name != "title":
        wordless = pc.match_substring_regex(text, r"(?i)^(\PL*|true|false|(https?://|www\.)\S*(, \S+)*)$")
        if pc.mean(wordless).as_py() > 0.5:
            return None
    return text.cast(pa.string())


def _flatten(cell: Any, splits: bool) -> str:
    """A list, however it is written, as its distinct entries with commas between. A record is no text."""
    if isinstance(cell, str) and cell.startswith(('["', "[]", "[{", '{"', "{}")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, str) and splits:
        cell = re.findall(r"'([^']+)'", cell) if cell.startswith("['") else cell.split("|")
    if isinstance(cell, list):
        entries = (_flatten(entry, splits=False).strip() for entry in cell)
        return ", ".join(dict.fromkeys(entry for entry in entries if entry and entry != "(no genres listed)"))
    return "" if cell is None or cell != cell or isinstance(cell, dict | tuple) else str(cell)


def _vectors(column: Column) -> np.ndarray:
    try:
        rows = [json.loads(cell or "null") if isinstance(cell, str) else cell for cell in column.cells.to_pylist()]
        gap = [np.nan] * len(next(filter(None, rows)))
        vectors = np.array([row or gap for row in rows], dtype=np.float32).reshape(len(rows), len(gap))
    except (ValueError, TypeError, StopIteration):
        raise InputError(f"{column.origin}: column {column.name!r} must hold lists of numbers of one length.") from None
    return np.where(np.isfinite(vectors).all(axis=1, keepdims=True), vectors, np.float32("nan"))


def _one_row_for_each_id(ids: pa.ChunkedArray, text: NodeText, origin: str, notes: list[str]) -> Catalogue:
    """Of an id's rows, the first in order of their text stands for it, so that row order plays no part."""
    content = [ids, *text.attributes.values(), *([] if text.profiles is None else [text.profiles])]
    keys = pa.table({str(number): column for number, column in enumerate(content)})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])[: len(ids) - ids.null_count]
    distinct = pc.unique(ids.take(order))
    if len(distinct) < len(ids):
        notes.append(
            f"{origin}: skipped {ids.null_count:,} rows with no id and {len(order) - len(distinct):,} repeats of an id."
        )
    return Catalogue(Vocabulary(distinct), text.take(order.take(pc.index_in(distinct, ids.take(order))).to_numpy()))
