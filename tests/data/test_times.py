from datetime import UTC, date, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyrec import InputError
from steadyrec.data.times import as_times
from steadyrec.data.values import Column

MOMENTS = [datetime(2024, 1, 31, 0, 30, 5), datetime(2024, 2, 3, 12, 0, 6), datetime(2024, 9, 3, 23, 59, 7)]
DAYS = [moment.replace(hour=0, minute=0, second=0) for moment in MOMENTS]


def times(cells, time_format=None):
    return as_times(Column("log.csv", "when", pa.chunked_array([cells])), time_format).to_pylist()


def microseconds(moments):
    return [(moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) for moment in moments]


@pytest.mark.parametrize(
    "pattern",
    [
        *["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d/%m/%y"],
        *["%d-%b-%y", "%d %b %Y", "%B %d, %Y", "%a, %d %b %Y", "%m %d, %Y", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%S"],
        *["%Y-%m-%d %H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f UTC", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT"],
    ],
)
def test_spellings(pattern):
    moments = MOMENTS if "%S" in pattern else DAYS
    assert times([*(moment.strftime(pattern) for moment in moments), "", "n/a"]) == [*microseconds(moments), None, None]


@given(st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2090, 1, 1)), min_size=1), st.integers(-48, 56))
def test_zones_and_fractions(moments, quarter_hours):
    zone = timezone(timedelta(minutes=15 * quarter_hours))
    local = [moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments]
    assert times([moment.isoformat() for moment in local]) == microseconds(moments)
    assert times([moment.strftime("%d %B %Y %H:%M:%S.%f %z") for moment in local]) == microseconds(moments)


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_any_unit_keeps_events_a_second_apart(per_second):
    seconds = [1_700_000_001, 1_700_000_000, 1_700_000_002]
    cells = [second * per_second for second in seconds]
    assert times(cells) == times(list(map(str, cells))) == [second * 10**6 for second in seconds]


def test_typed_columns_and_spreadsheet_days():
    assert times(MOMENTS) == times([45322.020891204, 45325.500069444, 45538.999386574]) == microseconds(MOMENTS)
    assert times([date(2024, 1, 31)]) == microseconds(DAYS[:1])


def test_day_or_month_first_is_never_guessed():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"row 2: '01/02/2024'.*ambiguous.*--time-format day-first or month-first"):
        times(cells)
    assert times(cells, "day-first")[1:] == times(cells, "%d/%m/%Y")[1:] == microseconds([datetime(2024, 2, 1)])
    with pytest.raises(InputError, match="day-first or year-first"):
        times(["24/01/31", "24/02/03"])
    assert times(cells, "month-first")[1:] == microseconds([datetime(2024, 1, 2)])


@pytest.mark.parametrize(
    ("cells", "time_format", "message"),
    [
        (["2024-01-31", "2024-02-30"], None, "row 2: '2024-02-30'"),
        (["31/01/2024", "01/31/2024"], None, "row 2.*not a date"),
        (["2024-01-31 10:00 EST"], None, "not a date"),
        (["1700000000", "1700000000000"], None, "another unit"),
        (["1e300"], None, "too large"),
        (["2024-01-31"], "%d/%m/%Y", "does not fit"),
        (["2024-01-31"], "%Q", "--time-format"),
    ],
)
def test_unreadable_times(cells, time_format, message):
    with pytest.raises(InputError, match=message):
        times(cells, time_format)


def test_a_date_and_a_clock_column_are_one_time(read):
    log = pa.table({"user": ["a"], "item": ["b"], "Date": ["31/01/2024"], "Time": ["00:30:05"]})
    assert read(log).train.times.tolist() == microseconds(MOMENTS[:1])
