"""From a file, a folder or something in memory to RawData."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data import matrices, movielens
from steadyrec.data.catalogues import read_catalogue
from steadyrec.data.columns import key
from steadyrec.data.dataset import Catalogue
from steadyrec.data.files import Source
from steadyrec.data.folders import Contents, folder_contents, part_files
from steadyrec.data.frames import frame_table, graph_tables, is_graph
from steadyrec.data.grids import data_rows
from steadyrec.data.interactions import LogReader
from steadyrec.data.options import DataOptions
from steadyrec.data.raw import RawData
from steadyrec.data.rows import PART_NAMES, TEST, TRAIN
from steadyrec.data.tables import Sheet, read_sheet
from steadyrec.errors import InputError, first_line

# As in the papers that use these sources: a random 3:1:1 split of the ratings of 3 or more.
_LAYOUT_DEFAULTS: dict[str, dict[str, Any]] = {
    "MovieLens": {"split": "temporal", "noun": "film"},
    "Amazon": {"split": "random", "min_rating": 3, "noun": "product"},
    "Yelp": {"split": "random", "min_rating": 3, "noun": "business"},
}
_LAYOUTS_BY_COLUMNS = {
    ("reviewerid", "asin", "overall"): "Amazon",
    ("userid", "parentasin", "rating"): "Amazon",
    ("userid", "businessid", "stars"): "Yelp",
}


def read_source(source: Source, options: DataOptions, inside: str = "") -> RawData:
    """Read a file, a folder or a zip archive; of an archive, only the folder `inside` if that is given."""
    name = source.name if source.is_folder else source.name[: len(source.plain_name.stem)]
    name = re.sub(r"[^\w.-]+", "-", name).strip("-.") or "data"
    if source.plain_name.suffix == ".zip" and not source.is_folder:
        with tempfile.TemporaryDirectory(prefix="steadyrec-") as scratch:
            return _read_unpacked(name, source.unzip(Path(scratch), inside), options)
    return _read_unpacked(name, source, options)


def _read_unpacked(name: str, source: Source, options: DataOptions) -> RawData:
    notes: list[str] = []
    contents = Contents({TRAIN: source})
    if source.is_folder:
        while len(children := source.children()) == 1 and children[0].is_folder and "=" not in children[0].name:
            source = children[0]
        files = {str(child.plain_name): child for child in children}
        for marker, read in ("trn_mat.pkl", matrices.read_rlmrec), ("train.ascii", matrices.read_coat):
            if marker in files:
                return with_catalogues(read(name, files), options)
        contents = folder_contents(source, notes)
    return _read_tables(name, contents.layout, contents.parts, contents.companions, options, notes)


def read_memory(data: Any, options: DataOptions) -> RawData:
    """Read a table, a HeteroData, or a dictionary of tables named train, test and perhaps validation."""
    if is_graph(data):
        edges, users, items = graph_tables(data, options)
        companions = {role: table for role, table in [("users", users), ("items", items)] if table.num_columns > 1}
        options = options.model_copy(update={"user_column": "user", "item_column": "item"})
        return _read_tables("data", "HeteroData", {TRAIN: edges}, companions, options, [])
    if not isinstance(data, Mapping):
        return _read_tables("data", "table", {TRAIN: data}, {}, options, [])
    parts = {part: data[name] for part, name in enumerate(PART_NAMES) if name in data}
    if len(parts) < len(data) or not {TRAIN, TEST} <= parts.keys():
        raise InputError("A dictionary of tables must have the keys train and test, and may have validation.")
    return _read_tables("data", "given parts", parts, {}, options, [])


def _read_tables(
    name: str,
    layout: str,
    parts: Mapping[int, Any],
    companions: Mapping[str, Any],
    options: DataOptions,
    notes: list[str],
) -> RawData:
    reader = LogReader(options, notes)
    tables = {part: reader.read(_sheet(table, options, notes)) for part, table in parts.items()}
    if "tags" in companions and "review" not in reader.names and not options.review_column:
        tables[TRAIN] = movielens.with_tags(tables[TRAIN], _sheet(companions["tags"], options, notes), notes)

    columns = tuple(key(reader.names.get(role, "")) for role in ("user", "item", "rating"))
    if reader.delimiter is None or columns[0] == "reviewerid":
        layout = _LAYOUTS_BY_COLUMNS.get(columns, layout)  # type: ignore[arg-type]
    if reader.delimiter == "::" and layout == "table":
        layout = "MovieLens"
    raw = RawData(name, layout, tables, notes=notes, **_LAYOUT_DEFAULTS.get(layout, {}))
    if "items" not in companions and layout != "Amazon" and (text := _repeated_item_text(reader.item_text)):
        companions = {**companions, "items": Sheet(name, text)}
    return with_catalogues(raw, options, companions, reader.names)


def with_catalogues(
    raw: RawData,
    options: DataOptions,
    companions: Mapping[str, Any] | None = None,
    id_names: Mapping[str, str] | None = None,
) -> RawData:
    """Add the tables of users and items: those that the options name, or else those that came with the data."""
    for role, table in ("user", options.users), ("item", options.items):
        table = (companions or {}).get(f"{role}s") if table is None else table
        if table is not None:
            sheet = movielens.with_header(_sheet(table, options, raw.notes), role)
            catalogue = read_catalogue(sheet, role, (id_names or {}).get(role), raw.notes)
            if catalogue:
                _check_join(catalogue, raw.parts[TRAIN][role], role, sheet.origin)
            raw = replace(raw, **{f"{role}_catalogue": catalogue})  # type: ignore[arg-type]
    return raw


def _check_join(catalogue: Catalogue, ids: pa.ChunkedArray, role: str, origin: str) -> None:
    known = catalogue.vocabulary.ids
    if ids.null_count < len(ids) and not pc.any(pc.is_in(ids, known)).as_py():
        raise InputError(
            f"No id in {origin} is among the log's {role}s: it has ids such as {pc.first(known).as_py()!r}, and "
            f"the log such as {pc.first(ids).as_py()!r}. Ids must match exactly."
        )


def _repeated_item_text(tables: list[pa.Table]) -> pa.Table | None:
    """The columns of a log that say the same wherever an item comes. Any other may describe a held-out row."""
    if not tables or len(set(tables[0].column_names)) < tables[0].num_columns:
        return None
    log = tables[0].filter(tables[0]["item"].is_valid())  # the train file's, if parts are given
    flat = [
        field.name for field in log.schema if pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
    ]
    items = pc.count_distinct(log["item"]).as_py()
    steady = [name for name in flat[1:] if len(log.group_by(["item", name]).aggregate([])) == items]
    return log.group_by(["item", *steady]).aggregate([]) if steady else None


def _sheet(table: Any, options: DataOptions, notes: list[str]) -> Sheet:
    """One table, from a path, a folder of parts or a frame."""
    if isinstance(table, Sheet):
        return table
    if not isinstance(table, Source | str | os.PathLike):
        return Sheet("the table", frame_table(table))
    source = table if isinstance(table, Source) else Source.at(table)
    if source.plain_name.suffix == ".zip" and not source.is_folder:
        with tempfile.TemporaryDirectory(prefix="steadyrec-") as scratch:
            return _sheet(source.unzip(Path(scratch)), options, notes)
    if not source.is_folder:
        return _read_file(source, options, notes)
    tables = list(_part_tables(source, options, notes))
    if len({frozenset(table.column_names) for table in tables}) != 1:
        raise InputError(f"{source.name} must hold the parts of one table: one file or more, with the same columns.")
    try:
        return Sheet(source.name, pa.concat_tables(tables, promote_options="permissive"))
    except pa.ArrowException as error:
        raise InputError(f"The parts of {source.name} do not fit together: {first_line(error)}") from None


def _read_file(file: Source, options: DataOptions, notes: list[str]) -> Sheet:
    return read_sheet(file, options.encoding, [options.user_column, options.item_column], notes)


def _part_tables(folder: Source, options: DataOptions, notes: list[str]) -> Iterator[pa.Table]:
    for file, partition in part_files(folder):
        if not file.info.size:  # Spark leaves one for each empty partition
            continue
        sheet = _read_file(file, options, notes)
        if not sheet.has_header:
            raise InputError(f"{file.name} has no header that is recognised, and each part of a table needs one.")
        table = data_rows(sheet, notes)
        for name, value in partition.items():
            if name not in table.column_names:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                table = table.append_column(name, pa.repeat(pa.scalar(cell, pa.string()), len(table)))
        yield table
