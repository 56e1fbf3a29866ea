import numpy as np
import pytest

from clickstream.time.calendar import Batches, Calendar, day_number
from clickstream.time.lengths import DAY
from dect.gaps import complete_columns, missing_stretches
from dect.grid import HOUR, Grid

MONDAY = day_number("2026-01-05")
HOURS = np.arange(21 * 24)


def grid_of(rates, batch=HOUR):
    counts = np.random.default_rng(0).poisson(rates).reshape(-1, batch // HOUR).sum(axis=1)
    first = MONDAY * DAY // batch
    sessions = {first + number: count for number, count in enumerate(counts.tolist()) if count}
    return Grid.of(Batches(Calendar("UTC"), batch), sessions)


@pytest.mark.parametrize("gap", [range(502, 504), range(240, 264), range(100, 103), range(120, 384)])
def test_a_gap_in_steady_traffic_is_missing_and_the_hours_beside_it_are_not_judged(gap):
    grid = grid_of(20 * ~np.isin(HOURS, gap))
    assert missing_stretches(grid) == [gap]
    unjudged = {0, 503, gap.start - 1, *gap, min(gap.stop, 503)}
    assert set(np.flatnonzero(~complete_columns(grid))) == unjudged


@pytest.mark.parametrize("batch", [HOUR, DAY])
def test_a_few_stragglers_do_not_hide_a_missing_day(batch):
    (gap,) = missing_stretches(grid_of(np.where(HOURS // 24 == 10, 0.3, 100), batch))
    assert (gap.start * batch, gap.stop * batch) == (10 * DAY, 11 * DAY)


@pytest.mark.parametrize("batch", [HOUR, DAY])
@pytest.mark.parametrize(
    "rates",
    [
        np.full(len(HOURS), 0.5),
        100 * (HOURS % 24 >= 7),
        100 * (HOURS // 24 % 7 != 2),
        np.where(HOURS // 24 % 7 >= 5, 3, 100),
        np.where(HOURS < 250, 5, 500),
        np.where(HOURS // 24 == 10, 40, 100),
    ],
    ids=["thin", "closed at night", "closed on Wednesdays", "quiet weekends", "a launch", "a holiday"],
)
def test_usual_quiet_is_no_gap(rates, batch):
    assert missing_stretches(grid_of(rates, batch)) == []


def test_a_day_that_is_half_there_is_not_judged():
    assert complete_columns(grid_of(np.full(len(HOURS), 50), DAY)).all()
    assert complete_columns(grid_of(50 * (HOURS < 492), DAY)).tolist() == [True] * 20 + [False]


def test_the_grid_follows_the_local_clock_through_its_change():
    batches = Batches(Calendar("Europe/Paris"), HOUR)
    first = batches.at(batches.calendar.start(day_number("2026-03-28")))
    grid = Grid.of(batches, {first: 1, first + 50: 1})
    assert grid.day_starts.tolist() == [0, 24, 47]
    assert grid.hour[24:28].tolist() == [0, 1, 3, 4]
    assert grid.weekday[grid.day_starts].tolist() == [5, 6, 0]
    assert len(grid) == 71
