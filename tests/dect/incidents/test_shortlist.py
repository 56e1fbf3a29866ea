from functools import reduce

import msgspec
import pytest

from clickstream.time.calendar import Batches, Calendar
from dect.grid import HOUR, Grid
from dect.incidents import shortlist
from dect.incidents.shortlist import Shortlist
from tests.dect.incidents.traffic import SHOP, Traffic, on_paths, told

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
        part = Shortlist.of(lambda own=own: own, days[0].paths, grid)
        parts.append(Shortlist.from_table(part.to_table()))
    return reduce(lambda one, other: one.merge(other, grid), parts)


@pytest.mark.parametrize("places", [30, 500])
def test_shards_and_loads_change_nothing(site, monkeypatch, places):
    monkeypatch.setattr(shortlist, "_FEWEST_PLACES", places)
    monkeypatch.setattr(shortlist, "_CELLS", 0)
    whole = merged(site, 1)
    monkeypatch.setattr(shortlist, "_CELLS_LOADED", 30_000)
    sharded = merged(site, 7)

    assert len(whole.watched) <= 2 * places
    assert (sharded.tested, sharded.traffic) == (whole.tested, whole.traffic)
    found = [on_paths(each, site[0], 0.5) for each in (whole, sharded)]
    assert msgspec.json.encode(found[0]) == msgspec.json.encode(found[1])
    assert sorted(each[1][-1] for each in told(found[0])) == ["/new", "/pay"]


def test_only_kept_paths_are_watched(site):
    grid, days = site
    kept = days[0].paths.take(days[0].paths.orders == 1)
    assert set(Shortlist.of(lambda: days, kept, grid).watched.paths.orders) == {1}
