"""A column of cells as ids, numbers or text. A cell that cannot be read stops the reading; none is guessed at."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.tables import MAX_ROW_BYTES
from steadyrec.errors import InputError

MAX_ID_BYTES = 1_024

_NO_VALUE = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"]
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Column:
    origin: str
    name: str
    cells: pa.ChunkedArray

    @classmethod
    def of(cls, table: pa.Table, position: int, origin: str) -> "Column":
        cells = table.column(position)
        if pa.types.is_dictionary(cells.type):
            cells = pa.chunked_array([chunk.dictionary_decode() for chunk in cells.cast(_plain(cells.type)).chunks])
        return cls(origin, table.column_names[position], cells)

    def strings(self) -> pa.ChunkedArray:
        try:
            return self.cells.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"{self.origin}: column {self.name!r} holds {self.cells.type}, not plain values."
            ) from None

    def refuse(self, bad: pa.ChunkedArray | np.ndarray, problem: str) -> None:
        """Stop at the first cell that `bad` marks, if there is one."""
        if (row := pc.index(pa.array(bad) if isinstance(bad, np.ndarray) else bad, True).as_py()) >= 0:
            cell = str(self.cells[row].as_py())
            raise InputError(f"{self.origin}, data row {row + 1}: {cell[:60]!r} in column {self.name!r} {problem}")


def _plain(dictionary: pa.DictionaryType) -> pa.DictionaryType:
    """Polars' categories are string views, which Arrow cannot decode."""
    viewed = pa.types.is_string_view(dictionary.value_type)
    return pa.dictionary(dictionary.index_type, pa.large_string()) if viewed else dictionary


def as_ids(column: Column) -> pa.ChunkedArray:
    """Strings, byte for byte. Only an empty cell is a missing id: NA and null are ids like any other."""
    if pa.types.is_floating(column.cells.type):
        # pandas turns whole numbers into floats when one is missing.
        numbers = column.cells.to_numpy()
        missing = np.isnan(numbers)
        exact = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1))
        column.refuse(~exact & ~missing, "is a float, which cannot hold this id exactly. Store ids as text.")
        return pa.chunked_array([pa.array(np.nan_to_num(numbers).astype(np.int64), mask=missing).cast(pa.string())])
    if column.cells.type == pa.uuid():
        return pa.chunked_array([[id_ and str(id_) for id_ in column.cells.to_pylist()]], pa.string())
    ids = column.strings()
    nested = pc.match_substring_regex(ids[:1000], r'^(\{".*\}|\[.*,.*\])$')
    column.refuse(nested, "is a list or a record, not an id. Give one row to each interaction.")
    column.refuse(pc.greater(pc.binary_length(ids), MAX_ID_BYTES), f"is past the limit of {MAX_ID_BYTES:,} bytes.")
    return _without(ids, pc.or_(pc.equal(ids, ""), pc.utf8_is_space(ids))).cast(pa.string())


def as_ratings(column: Column) -> pa.ChunkedArray:
    numbers = as_numbers(column)
    if numbers is None:
        cells = _spelled_numbers(column)
        unreadable = pc.invert(pc.match_substring_regex(cells, _NUMBER))
        column.refuse(unreadable, "is not a number. Correct it, or ignore ratings with --rating-column none.")
    assert numbers is not None
    return numbers


def as_numbers(column: Column) -> pa.ChunkedArray | None:
    """Floats, or None if some cell is not a number."""
    try:
        numbers = column.cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        cells = _spelled_numbers(column)
        if not pc.all(pc.match_substring_regex(cells, _NUMBER), min_count=0).as_py():
            return None
        numbers = cells.cast(pa.float64())
    column.refuse(pc.is_inf(numbers), "is not a finite number.")
    return _without(numbers, pc.is_nan(numbers))


def _spelled_numbers(column: Column) -> pa.ChunkedArray:
    cells = pc.utf8_lower(present(column))
    with_comma = pc.match_substring(cells, ",")
    if pc.all(pc.match_substring_regex(cells.filter(with_comma), r"^[1-9]\d{0,2},\d{3}$")).as_py():
        column.refuse(with_comma, "is ambiguous: its comma may mark decimals or thousands. Write it with a point.")
    truths = pa.array(_TRUTHS.values(), cells.type).take(pc.index_in(cells, pa.array(_TRUTHS)))
    return pc.coalesce(truths, pc.replace_substring(cells, ",", "."))


def present(column: Column) -> pa.ChunkedArray:
    """Trimmed text, with null for the usual ways to write that there is no value."""
    cells = pc.utf8_trim_whitespace(column.strings())
    return _without(cells, pc.is_in(pc.ascii_lower(cells), pa.array(_NO_VALUE)))


def as_text(column: Column) -> pa.ChunkedArray:
    """One line of text in one Unicode form, so that how it was typed changes no prompt. A blank is null."""
    cells, chunks = column.strings(), []
    column.refuse(
        pc.greater(pc.binary_length(cells), MAX_ROW_BYTES), f"is past the limit of {MAX_ROW_BYTES >> 20} MiB."
    )
    for chunk in cells.chunks:
        # Arrow's own normalisation does not compose accents, and few cells have any.
        if pc.any(accented := pc.invert(pc.string_is_ascii(chunk)).fill_null(False)).as_py():
            composed = [unicodedata.normalize("NFC", text) for text in chunk.filter(accented).to_pylist()]
            chunk = pc.replace_with_mask(chunk, accented, pa.array(composed, chunk.type))
        chunks.append(chunk)
    # A lone space is left unmatched, which makes this several times faster.
    gaps = r"[\p{Z}\p{Cc}]{2,}|\p{Cc}|[^\P{Z} ]"
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(pa.chunked_array(chunks, pa.large_string()), gaps, " "))
    return _without(text, pc.equal(text, ""))


def _without(cells: pa.ChunkedArray, unwanted: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(unwanted, pa.scalar(None, cells.type), cells) if pc.any(unwanted).as_py() else cells
