"""A file as a table of cells. DuckDB works out the dialect, and no cell is converted: that is left to its meaning."""

import itertools
import mmap
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from steadyrec.data.columns import header_line
from steadyrec.data.files import Source
from steadyrec.errors import InputError, first_line

if TYPE_CHECKING:
    import duckdb  # Elsewhere imported on use, so that training runs on a stock GPU image.

MAX_ROW_BYTES = 4 * 2**20
MAX_COLUMNS = 1_000
MAX_ROWS = 500_000_000
_LINES_ABOVE_HEADER = 30
_LAST_LINE = "end-of-file"

PARQUET = {".parquet", ".pq"}
_JSON = {".json", ".jsonl", ".ndjson"}
SUFFIXES = PARQUET | _JSON | {".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".inter", ".item", ".user"}
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".pkl", ".pickle", ".npy", ".npz", ".pt", ".tar", ".tgz", ".7z", ".feather"}

# MovieLens 100K and 1M write these in Latin-1; later sets write UTF-8 under the same names.
_MOVIELENS = {"u.data", "u.item", "u.user", "ratings.dat", "movies.dat", "users.dat", "tags.dat"}


@dataclass(frozen=True)
class Sheet:
    """A table as it was read. In a text file's, the header is still the first row."""

    origin: str
    table: pa.Table
    delimiter: str | None = None  # None unless it is a text file's; " " has whole lines in its one column
    has_header: bool = True


def read_sheet(source: Source, encoding: str | None, asked: Iterable[str | None], notes: list[str]) -> Sheet:
    """`asked` are the column names that the user gave, which help to find the header."""
    suffix = source.plain_name.suffix
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{source.name} is a {suffix} file, which is not read. Save it as CSV, Parquet or JSON Lines.")
    if suffix in PARQUET:
        return Sheet(source.name, _read_parquet(source))
    with tempfile.TemporaryDirectory(prefix="steadyrec-") as scratch:
        copy = Path(scratch, "table")
        _decode(source, copy, encoding)
        with copy.open(encoding="utf-8") as text:
            lines = iter(lambda: text.readline(MAX_ROW_BYTES + 1), "")
            top = list(itertools.islice(itertools.dropwhile(str.isspace, lines), _LINES_ABOVE_HEADER + 1))
        if not top:
            raise InputError(f"{source.name} is empty.")
        with database(source.name) as connection:
            if suffix in _JSON or top[0].lstrip().startswith('{"'):
                return Sheet(source.name, _read_json(connection, str(copy), source.name))
            if max(map(len, top)) > MAX_ROW_BYTES:
                raise InputError(f"{source.name} has a line longer than the limit of {MAX_ROW_BYTES >> 20} MiB.")
            header = header_line(top, asked)
            if header:
                notes.append(f"{source.name}: skipped {header} lines above the header, from {top[0].strip()[:40]!r}.")
            table, delimiter = _read_delimited(connection, copy, source.name, top[header or 0 :], header is not None)
            return Sheet(source.name, table, delimiter, has_header=header is not None)


@contextmanager
def database(origin: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    """A connection that downloads nothing, writes nothing and fails in one line."""
    import duckdb

    settings = {"autoinstall_known_extensions": False, "temp_directory": "", "arrow_large_buffer_size": True}
    try:
        with duckdb.connect(config=settings) as connection:  # type: ignore[arg-type]
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise InputError(f"Cannot read {origin}: {_cause(error)}") from None


def check_width(origin: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{origin} has more than the limit of {MAX_COLUMNS:,} columns. Give one row to an interaction."
        )


def _cause(error: Exception) -> str:
    """DuckDB's finding, without its advice on options that users of steadyrec cannot set."""
    message = str(error)
    line = re.search(r"(?:Line:|in line) (\d+)", message)
    where = f"line {line[1]}" if line else "a line"
    if re.search("Maximum line size|maximum_object_size", message):
        return f"{where} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB."
    if "unterminated quote" in message:
        return f'{where} has a stray or unclosed quote. Inside a quoted cell, write a quote as "".'
    if "Expected Number of Columns" in message:
        return f"{where} has more cells than the rows before it. Quote cells that hold the separator."
    return re.sub(r'^[\w ]+ Error: | in file "[^"]*"|Try auto-detecting.*', "", first_line(error))


def _decode(source: Source, copy: Path, encoding: str | None) -> None:
    try:
        source.copy_as_utf8(copy, encoding)
    except UnicodeError:
        if encoding or str(source.plain_name) not in _MOVIELENS:
            raise InputError(
                f"{source.name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as latin-1 "
                "or cp1252."
            ) from None
        source.copy_as_utf8(copy, "latin-1")


def _read_delimited(
    connection: "duckdb.DuckDBPyConnection", path: Path, origin: str, top: list[str], has_header: bool
) -> tuple[pa.Table, str]:
    """The cells from the line `top[0]` on, and their separator."""
    import duckdb

    separators, commonest = max((top[0].count(separator), separator) for separator in ",;\t|")
    check_width(origin, separators)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        # Blank lines in place of a title keep it out of the dialect, and keep the line numbers in messages true.
        start = re.search(b"(?m)^" + re.escape(top[0].encode()[:200]), content).start()  # type: ignore[union-attr]
        skipped = content[:start].count(b"\n")
        content[:start] = re.sub(rb"[^\n]", b" ", content[:start])
        has_quotes = content.find(b'"', start) >= 0

    # Left to itself, DuckDB skips rows that do not fit and comment-like ones. Padding short rows keeps every one.
    keep_all = f"header = false, skip = {skipped}, comment = '', null_padding = true, max_line_size = {MAX_ROW_BYTES}"
    hint = ""
    if all("::" in line for line in top[:5] if line.strip()):
        hint = ", delim = '::', quote = ''"
    elif has_header and separators:
        hint = f", delim = '{commonest}'"  # or else one bad row makes the whole file look like one column
    if "\t" in top[0] and has_quotes:
        hint += ", sample_size = -1"  # tab files come with and without quoting, and the first quote may come late
    sniff = f"SELECT Delimiter, Quote, Escape, len(Columns) FROM sniff_csv(?, all_varchar = true, {keep_all}{hint})"
    try:
        [(delimiter, quote, escape, width)] = connection.execute(sniff, [str(path)]).fetchall()
    except duckdb.InvalidInputException:  # reading it as plain CSV names the line at fault
        delimiter, quote, escape, width = commonest, '"', '"', separators + 1
    check_width(origin, width)
    quote = '"' if quote == '"' or (delimiter in ",;" and width > 1) else ""
    escape = quote and ("\\" if escape == "\\" else '"')
    columns = {str(number + 1): "VARCHAR" for number in range(width)}
    # No cell is a bare line break, so a null marks a cell that its row does not have.
    read = (
        f"FROM read_csv(?, auto_detect = false, {keep_all}, parallel = {not has_quotes}, nullstr = chr(10), "
        "allow_quoted_nulls = false, delim = ?, quote = ?, escape = ?, columns = ?)"
    )
    # A quote that is never closed swallows the rest of the file with no error, which a last line of our own reveals.
    with path.open("a", newline="") as text:
        text.write(f"\n{_LAST_LINE}\n")
    table = connection.sql(read, params=[str(path), delimiter, quote, escape, columns]).to_arrow_table()
    if not len(table) or table.column(0)[-1].as_py() != _LAST_LINE:
        raise InputError(f"{origin} has a quote that is never closed, near line {skipped + len(table)}.")
    return table.slice(0, len(table) - 1), delimiter if width > 1 else " "


def _read_json(connection: "duckdb.DuckDBPyConnection", path: str, origin: str) -> pa.Table:
    """Every value as text. Inferred types would rewrite ids that look like dates, UUIDs or numbers."""
    options = f"format = 'auto', maximum_object_size = {MAX_ROW_BYTES}"
    find_keys = f"SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects(?, {options}) LIMIT {MAX_COLUMNS + 1}"
    keys = sorted(key for (key,) in connection.execute(find_keys, [path]).fetchall() if key)
    check_width(origin, len(keys))
    if not keys:
        raise InputError(f"{origin} holds no JSON objects. Write one object for each row.")
    read = f"FROM read_json(?, {options}, records = true, columns = ?)"
    return connection.sql(read, params=[path, dict.fromkeys(keys, "VARCHAR")]).to_arrow_table()


def _read_parquet(source: Source) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    packed = source.plain_name.name != source.name.lower()
    with source.reading():
        opened = pa.BufferReader(source.read()) if packed else source.filesystem.open_input_file(source.info.path)
        with opened, ParquetFile(opened) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{source.name} has more than the limit of {MAX_ROWS:,} rows. Use a sample.")
            source.check_size(sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
            return file.read()
