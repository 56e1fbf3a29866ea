from datetime import datetime

import numpy as np
import pytest

from clickstream.time.calendar import Batches, Calendar, day_name, day_number, instant
from clickstream.time.lengths import DAY


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", 23),
        ("Europe/Berlin", "2026-10-25", 25),
        ("America/Sao_Paulo", "2018-11-04", 23),  # it had no midnight
        ("America/St_Johns", "2009-11-01", 25),  # at 00:01 clocks went back to the day before
        ("Pacific/Apia", "2011-12-30", 0),  # it was skipped
    ],
)
def test_days_with_a_clock_change(zone, day, hours):
    calendar, number = Calendar(zone), day_number(day)
    assert (calendar.start(number + 1) - calendar.start(number)) * 24 == hours * DAY
    times = np.arange(calendar.start(number - 1), calendar.start(number + 2), DAY // 48)
    assert calendar.days(times).tolist() == [calendar.day(int(time)) for time in times]
    assert (calendar.days(times) == number).sum() == 2 * hours


def test_weeks_begin_on_the_local_monday():
    weeks = Batches(Calendar("Asia/Tokyo"), 7 * DAY)
    monday = instant(datetime.fromisoformat("2026-01-05T00:00+09:00"))
    assert weeks.start(weeks.at(monday)) == monday
    assert day_name(weeks.calendar.day(weeks.start(weeks.at(monday - 1)))) == "2025-12-29"
