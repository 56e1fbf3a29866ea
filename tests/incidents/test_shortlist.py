import numpy as np
import pytest

from clickstream.time.calendar import Batches, Calendar
from clickstream.time.lengths import HOUR
from dect.grid import Grid
from incidents import shortlist
from incidents.shortlist import Shortlist
from tests.incidents.traffic import SHOP, Traffic, outlines, told

BATCHES = Batches(Calendar("UTC"), HOUR)
MANY = {f"/list /item{number}": 1 for number in range(60)}


@pytest.fixture(scope="module")
def site():
    traffic = Traffic(SHOP | MANY).divert("/cart /address /pay", "/cart /address", 0.9, 300, 310)
    sessions, days = traffic.divert("/list /item7", "/list /item7 /new", 1, 300).digests(BATCHES)
    return Grid.of(BATCHES, sessions), days


def merged(site, shards):
    grid, days = site
    parts = []
    for shard in reversed(range(shards)):
        own = [day.where((day.paths.shards(shards) == shard)[day.row]) for day in days]
        part = Shortlist.of(lambda own=own: own, days[0].paths, grid, grid.sessions > 0)
        parts.append(Shortlist.from_table(part.to_table()))
    return Shortlist.merged(parts, grid)


@pytest.mark.parametrize("places", [30, 500])
def test_shards_and_loads_change_nothing(site, monkeypatch, places):
    grid, _ = site
    monkeypatch.setattr(shortlist, "_CELLS", 2 * places * len(grid))
    whole, sharded = merged(site, 1), merged(site, 7)

    assert len(whole.paths) <= 2 * places
    assert (sharded.watched, sharded.total_successes) == (whole.watched, whole.total_successes)
    found = [outlines(each, grid, grid.sessions > 0, 0.5) for each in (whole, sharded)]
    assert found[0] == found[1]
    assert sorted(each[1][-1] for each in told(found[0])) == ["/new", "/pay"]


def test_only_kept_paths_are_watched(site):
    grid, days = site
    kept = days[0].paths.take(days[0].paths.orders == 1)
    assert set(Shortlist.of(lambda: days, kept, grid, grid.sessions > 0).paths.orders) == {1}


def test_an_empty_hour_of_a_quiet_path_is_not_suspect_but_an_empty_day_is():
    trials = np.full((2, 28 * 24), 100)
    successes = trials // 20
    successes[0, 300], successes[1, 300:324] = 0, 0
    hour, day = shortlist.suspicion(successes, trials)
    assert hour < shortlist.Z_SUSPECT < day
