"""Times in any usual spelling, as microseconds since 1970. A time with no zone is taken as UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyrec.data.tables import database
from steadyrec.data.values import Column, as_numbers, present

_SECOND = 10**6
_SPREADSHEET_DAYS = 20_000, 80_000  # 1954 to 2119
_SPREADSHEET_1970 = 25_569
_UNREADABLE = "is not a date. Correct it, give a pattern with --time-format, or ignore times with --time-column none."

_DAY_AND_CLOCK = (
    r"(?i)^(?P<day>[^:]+?)(?:(?:T|,? +(?:at )?)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?\pZ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?(?: UTC)?)?$"
)
_PLAIN_DAYS = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"]
_READINGS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"], "year-first": ["%y %m %d"]}


def as_times(column: Column, time_format: str | None) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.cells.type) or pa.types.is_date(column.cells.type):
        return column.cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    if time_format and time_format not in _READINGS:
        return _by_pattern(column, time_format)
    first = pc.first(column.strings()).as_py() or ""
    if not re.match(r"\d+[-/]\d", first) and (numbers := as_numbers(column)) is not None:
        return _from_numbers(column, numbers)
    text = present(column)
    for iso in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            text.slice(0, 100).cast(iso)  # a cast that fails on every row is slow
            return text.cast(iso).cast(pa.int64())
    return _from_words(column, text, time_format)


def _by_pattern(column: Column, pattern: str) -> pa.ChunkedArray:
    text = present(column)
    with database(f"{column.origin} with --time-format {pattern!r}") as connection:
        connection.register("cells", pa.table({"text": text}))
        times = connection.sql("SELECT epoch_us(try_strptime(text, ?)) FROM cells", params=[pattern]).to_arrow_table()[
            0
        ]
    column.refuse(pc.and_(text.is_valid(), times.is_null()), f"does not fit --time-format {pattern!r}.")
    return times


def _from_numbers(column: Column, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """The size of the largest number tells the unit. Whichever is taken, the order of the rows is kept."""
    values = numbers.to_numpy()
    missing = np.isnan(values)
    if missing.all():
        return numbers.cast(pa.int64())
    lowest, highest = np.nanmin(values), np.nanmax(np.abs(values))
    if any(
        1900 * scale <= lowest and highest < 2100 * scale for scale in (1e4, 1e10)
    ):  # 20240131, with or without 235959
        digits = numbers.cast(pa.int64(), safe=False).cast(pa.string())
        with suppress(pa.ArrowInvalid):
            iso = pc.replace_substring_regex(digits, r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3")
            iso = pc.replace_substring_regex(iso, r"(\d\d)(\d\d)(\d\d)(\d\d)$", r"\1T\2:\3:\4")
            return iso.cast(pa.timestamp("us")).cast(pa.int64())
    if _SPREADSHEET_DAYS[0] <= lowest and highest < _SPREADSHEET_DAYS[1]:
        values, highest = np.rint((values - _SPREADSHEET_1970) * 86_400), 0
    column.refuse(np.abs(values) >= 1e20, "is too large to be a time.")
    thousands = int(np.searchsorted([1e11, 1e14, 1e17], highest, side="right"))  # seconds, milli-, micro-, nano-
    if thousands:
        # In the unit of the largest, such a time would fall in the first days of 1970.
        coarser = (values >= 1e8) & (values < highest / 500)
        column.refuse(coarser, f"is in another unit than the largest time, {highest:.0f}. Use one unit throughout.")
    times = np.rint(np.nan_to_num(values) * (_SECOND / 1000**thousands))
    return pa.chunked_array([pa.array(times.astype(np.int64), mask=missing)])


def _from_words(column: Column, text: pa.ChunkedArray, reading: str | None) -> pa.ChunkedArray:
    """The clock is read by one pattern. The days are few, and each distinct one is read once."""
    pieces = pc.extract_regex(text, _DAY_AND_CLOCK)
    column.refuse(pc.and_(text.is_valid(), pieces.is_null()), _UNREADABLE)

    def piece(name: str) -> pa.ChunkedArray:
        return pc.struct_field(pieces, name)

    def number(digits: pa.ChunkedArray) -> np.ndarray:
        return pc.utf8_lpad(digits.fill_null(""), 1, "0").cast(pa.int64()).to_numpy()

    def is_(name: str, value: str) -> np.ndarray:
        return pc.equal(pc.ascii_lower(piece(name)), value).fill_null(False).to_numpy()

    hour = number(piece("hour"))
    hour = np.where(is_("half", ""), hour, hour % 12 + 12 * is_("half", "pm"))
    zone = (60 * number(piece("zone_hour")) + number(piece("zone_minute"))) * np.where(is_("sign", "-"), -1, 1)
    seconds = (60 * hour + number(piece("minute")) - zone) * 60 + number(piece("second"))
    fraction = number(pc.utf8_slice_codeunits(pc.utf8_rpad(piece("fraction"), 6, "0"), 0, 6))
    return pc.add(_days(column, piece("day"), reading), pa.array(seconds * _SECOND + fraction))


def _days(column: Column, days: pa.ChunkedArray, reading: str | None) -> pa.ChunkedArray:
    """One reading must fit the whole column, and no other may fit it with another result."""
    distinct = pc.unique(days.drop_null())
    numbers = pc.index_in(days, distinct)
    names = [reading] if reading else list(_READINGS)
    read = {name: _read_days(distinct.to_pylist(), _READINGS[name] + _PLAIN_DAYS) for name in names}
    fitting = {name: times for name, times in read.items() if len(times) == len(distinct)}
    if not fitting:
        column.refuse(pc.equal(numbers, max(map(len, read.values()))), _UNREADABLE)
    # 31/01/24 could be in 2031, but days of the month read as years scatter a log over decades.
    if "year-first" in fitting and np.ptp(fitting["year-first"]) > min(map(np.ptp, fitting.values())):
        del fitting["year-first"]
    chosen, *others = fitting.values()
    for other in others:
        column.refuse(
            pa.array(np.not_equal(chosen, other)).take(numbers),
            f"is ambiguous: the day, month or year may come first. Add --time-format {' or '.join(fitting)}.",
        )
    return pa.chunked_array(pa.array(chosen, pa.int64()).take(numbers))


def _read_days(days: list[str], patterns: list[str]) -> list[int]:
    """Stops at the first day that fits no pattern."""
    times = []
    for day in days:
        bare = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", day[:40])
        spaced = " ".join(re.findall(r"\d+|[A-Za-z]+", bare))
        for pattern in patterns:
            with suppress(ValueError):
                times.append(int(datetime.strptime(spaced, pattern).replace(tzinfo=UTC).timestamp()) * _SECOND)
                break
        else:
            break
    return times
