"""The cells of a text file as a table: named by its header, and without the rows that hold no data."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.columns import listed
from steadyrec.data.tables import Sheet, check_width
from steadyrec.errors import InputError


def data_rows(sheet: Sheet, notes: list[str]) -> pa.Table:
    """Columns are named 1, 2, ... if there is no header. Spaces around a cell are layout, and are trimmed."""
    if sheet.delimiter is None:
        return sheet.table
    grid = _grid_of_words(sheet) if sheet.delimiter == " " else sheet.table
    trimmed = pa.table([_trimmed(cells) for cells in grid.columns], grid.column_names)
    if not trimmed.equals(grid):
        notes.append(f"{sheet.origin}: trimmed the spaces around cells.")
    grid = _filter(trimmed, _any([pc.not_equal(cells, "") for cells in trimmed.columns]))
    if sheet.has_header:
        return _under_header(grid.slice(1), first_row(grid), sheet.origin, notes)
    if grid.column(-1).null_count:
        raise _uneven(sheet, grid)
    return grid


def first_row(table: pa.Table) -> list[str]:
    return [cells[0].as_py() or "" for cells in table.columns] if len(table) else []


def words(sheet: Sheet) -> pa.ListArray:
    """The words of each line that has any, for a file that is separated by spaces."""
    lines = pc.utf8_trim_whitespace(sheet.table.column(0))
    return pc.utf8_split_whitespace(lines.filter(pc.not_equal(lines, ""))).combine_chunks()


def _under_header(rows: pa.Table, header: list[str], origin: str, notes: list[str]) -> pa.Table:
    width = max(position for position, name in enumerate(header) if name) + 1
    if width < len(header):
        beyond = rows.filter(_any([pc.not_equal(cells, "") for cells in rows.columns[width:]]))
        if len(beyond):
            raise InputError(
                f"{origin} has a row with more cells than its header has names: {listed(first_row(beyond))}. "
                "Name the column, or quote cells that hold the separator."
            )
    rows = rows.select(range(width))
    # Files that were joined end to end repeat their header.
    is_data = _any([pc.not_equal(cells, name) for cells, name in zip(rows.columns, header, strict=False) if name])
    data = _filter(rows, is_data)
    if len(data) < len(rows):
        notes.append(f"{origin}: skipped {len(rows) - len(data):,} repeats of the header.")
    if short := data.column(-1).null_count:
        notes.append(f"{origin}: {short:,} rows have fewer cells than the header; their last ones are read as blank.")
    return data.rename_columns(header[:width])


def _grid_of_words(sheet: Sheet) -> pa.Table:
    lines = words(sheet)
    widths = np.unique(pc.list_value_length(lines))
    if len(widths) != 1:
        raise _uneven(sheet, sheet.table)
    check_width(sheet.origin, widths[0])
    columns = [pc.list_element(lines, position) for position in range(widths[0])]
    if lines[0][0].as_py().startswith('"'):  # as R writes them
        columns = [pc.utf8_trim(cells, '"') for cells in columns]
    return pa.table(columns, [str(position + 1) for position in range(widths[0])])


def _uneven(sheet: Sheet, grid: pa.Table) -> InputError:
    return InputError(
        f"{sheet.origin} has rows of different lengths, and no header that is recognised. Start it with a header such "
        f"as user,item, or name its columns with --user-column and --item-column. Found: {listed(first_row(grid))}."
    )


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same column if there is nothing to trim, which spares a copy of the file in memory."""
    trimmed = pc.utf8_trim_whitespace(cells)
    return cells if trimmed.equals(cells) else trimmed


def _any(masks: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    return reduce(pc.or_kleene, masks).fill_null(False)


def _filter(table: pa.Table, mask: pa.ChunkedArray) -> pa.Table:
    return table if pc.all(mask).as_py() else table.filter(mask)
