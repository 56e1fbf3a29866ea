from datetime import UTC, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from clickstream.errors import UnreadableLogError
from tests.clickstream.logs import read, utc


def timed(*texts, **settings):
    return read("user\ttime\n" + "".join(f"a\t{text}\n" for text in texts), **settings)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04T15:06:07Z",
        "2026-03-04t15:06:07z",
        "2026-03-04T17:06:07+02:00",
        "2026-03-04T10:06:07-0500",
        "2026-03-04 16:06:07+01",
        "2026-03-04 15:06:07 UTC",
        "2026-03-04 15:06:07 +0000 UTC",
        "2026-03-04T15:06:07.000000999Z",
        "20260304T150607Z",
        "2026/3/4 15:06:07",
        "04.03.2026 15:06:07",
        "4 March 2026 15:06:07",
        "March 4th, 2026 at 3:06:07 p.m.",
        "04-Mar-26 15:06:07",
        "04/Mar/2026:10:06:07 -0500",
        "[04/Mar/2026:15:06:07 +0000]",
        "Wed, 04 Mar 2026 15:06:07 GMT",
        "Wed Mar  4 15:06:07 2026",
        "Wed Mar 04 2026 16:06:07 GMT+0100 (Central European Standard Time)",
        "1772636767",
        "1772636767.0",
        "1772636767000",
        "1772636767000000",
    ],
)
def test_a_spelling_alone_and_beside_a_bad_time(text):
    expected = [utc("2026-03-04 15:06:07")]
    assert timed(text).column("time") == timed(text, "?").column("time") == expected


@pytest.mark.parametrize(
    "text",
    [
        *["", "soon", "2026-02-30 10:00", "2026-01", "10:00", "31/31/2026", "1.77E+12", "2026-03-04 25:00"],
        *["2026-03-04 10:00 EST", "4 March 2026 13:00 pm", "30/Feb/2026:10:00:00 +0000", "9" * 200],
    ],
)
def test_what_is_no_time_costs_its_row(text):
    for good in "2026-03-04T15:06:07Z", "1772636767", "04/Mar/2026:10:06:07 -0500":
        result = timed(good, text)
        assert (len(result.events), result.rejected) == (1, {3: "unreadable time"})


def test_a_few_times_of_another_kind_keep_their_places():
    texts = ["2026-03-01 10:00", "1772636767", "2026-03-02 10:00", "6-4", "2026-03-03 10:00"]
    result = timed(*texts, zone="Asia/Tokyo")
    assert [f"{time:%d %H}" for time in result.column("time")] == ["01 01", "04 15", "02 01", "03 01"]


def test_microseconds_are_kept():
    texts = "1772636767.123456", "1772636767123.456", "1772636767123456", "2026-03-04 15:06:07,123456"
    assert set(timed(*texts).column("time")) == {utc("2026-03-04 15:06:07.123456")}


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("04|03|2026 15h06", {"time_format": "%d|%m|%Y %Hh%M"}, "2026-03-04 15:06"),
        ("20260304", {"time_format": "%Y%m%d"}, "2026-03-04"),
        ("2-29", {"time_format": "%m-%d", "year": 2024}, "2024-02-29"),
        ("Mar  4 15:06:07", {"year": 2025}, "2025-03-04 15:06:07"),
        ("46085.625", {"time_format": "excel"}, "2026-03-04 15:00"),
        ("1772636767000001000", {"time_format": "nanoseconds"}, "2026-03-04 15:06:07.000001"),
        ("86400000", {"time_format": "milliseconds", "earliest": "1970-01-01"}, "1970-01-02"),
        ("03/04/2026", {"date_order": "day-first"}, "2026-04-03"),
        ("03/04/2026", {"date_order": "month-first"}, "2026-03-04"),
        ("2026-03-04 15:00", {"timezone": "Asia/Tokyo"}, "2026-03-04 06:00"),
        ("2026-03-04T15:00Z", {"time_format": "%Y-%m-%dT%H:%MZ", "zone": "Asia/Tokyo"}, "2026-03-04 15:00"),
    ],
)
def test_settings(text, settings, expected):
    assert timed(text, **settings).column("time") == [utc(expected)]


def test_times_out_of_bounds_are_rejected():
    texts = "1989-12-31T23:59:59Z", "1990-01-01T00:00:00Z", "2026-12-02T00:00:00Z", "2026-12-02T00:00:01Z"
    assert timed(*texts).rejected == {2: "time before `earliest`", 5: "time in the future"}
    assert not timed(*texts, earliest="1980-01-01", max_hours_ahead=25).rejected
    assert len(timed("9223372036854775807", "-9223372036854775807", "0").rejected) == 3


@pytest.mark.parametrize("settings", [{}, {"time_format": "%m-%d"}])
def test_a_missing_year_names_the_setting(settings):
    with pytest.raises(UnreadableLogError, match="no year: set `year`"):
        timed("6-4", "6-15", **settings)


def test_ambiguous_dates_name_the_cause_and_the_setting():
    with pytest.raises(UnreadableLogError, match=r"'03/04/2026' is ambiguous.*`date_order`.*`time_format`"):
        timed("03/04/2026", "04/04/2026")
    with pytest.raises(UnreadableLogError, match="ambiguous"):
        timed("03/04/2026", "13/04/2026", "04/13/2026")


def test_one_ambiguous_date_among_plain_ones_costs_only_its_row():
    assert list(timed("2026-03-04", "03/04/2026", "2026-03-05").rejected) == [3]


def test_a_late_date_settles_the_batches_before_it(small_blocks):
    days = [*range(1, 13)] * 3 + [13, 2]
    result = timed(*(f"{day:02}/04/2026" for day in days))
    assert result.column("time") == [datetime(2026, 4, day, tzinfo=UTC) for day in days]


def test_days_with_a_clock_change():
    result = timed(
        "2026-03-29 01:59", "2026-03-29 03:00", "2026-10-25 02:30", "2026-10-25 03:00", zone="Europe/Paris"
    )
    expected = "2026-03-29 00:59", "2026-03-29 01:00", "2026-10-25 00:30", "2026-10-25 02:00"
    assert result.column("time") == list(map(utc, expected))
    assert result.used_timezone
    assert not timed("2026-03-29T01:59Z", zone="Europe/Paris").used_timezone


@pytest.mark.parametrize(
    "zone", ["America/New_York", "Australia/Lord_Howe", "America/St_Johns", "Asia/Kathmandu"]
)
def test_local_times_equal_the_standard_librarys(zone):
    random = Random(zone)
    times = [datetime(2005, 1, 1) + timedelta(seconds=random.randrange(600_000_000)) for _ in range(3000)]
    expected = [time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for time in times]
    assert timed(*times, zone=zone).column("time") == expected
