"""Seeded random logs and settings, dense in what goes wrong: ties, midnight, gaps of just the timeout."""

from datetime import UTC, datetime, timedelta

from tests import reference
from tests.reference import Event, Rules

START = datetime(2026, 3, 26, tzinfo=UTC)  # Europe's clocks change on the 29th
USERS = ["007", "7", "ann", 'b"o\\b', "čeněk", "eve", "fay"]
PAGES = ["/a", "/a", "/b", "/b", "/c", "/d", "S", "event:buy", "page:x", 'ü"\t,😀']


def random_events(rng, visits, first_day=0, days=6):
    events = []
    for _ in range(visits):
        user = rng.choice(USERS)
        hour = rng.choice([0, 18, 22, 23, 23, rng.randrange(24)])
        time = START + timedelta(
            days=first_day + rng.randrange(days), hours=hour, minutes=5 * rng.randrange(12)
        )
        for _ in range(rng.choice([1, 2, 3, 5, 12])):
            events.append(_event(rng, user, time))
            if events[-1].id and rng.random() < 0.4:
                events.append(events[-1])
            time += rng.choice(
                [timedelta(minutes=m) for m in (0, 0, 5, 5, 10, 30)] + [timedelta(microseconds=1)]
            )
    rng.shuffle(events)
    return events


def _event(rng, user, time):
    identifier = rng.choice(["", "", "e1", "e2"])
    if rng.random() < 0.75:
        return Event(user, time, rng.choice(PAGES), id=identifier)
    item, category = rng.choice([("", ""), ("hat", "Apparel/Hats"), ("mug", "Home")])
    return Event(
        user,
        time,
        item,
        rng.choice(["buy", "search"]),
        category,
        {"hat": 0.1, "mug": 7.25}.get(item),
        identifier,
    )


def random_rules(rng):
    return Rules(
        timezone=rng.choice(["UTC", "Europe/Berlin", "Asia/Kolkata", "America/Los_Angeles"]),
        timeout=rng.choice([5, 30, 30, 1500]),
        max_length=rng.choice([20, 1440, 1440, 3000]),
        batch=rng.choice([60, 360, 720, 1440, 1440, 10080]),
        types=rng.choice([["page"], ["page"], ["page", "buy"]]),
        repeats=rng.choice(["keep", "collapse"]),
        window=rng.choice([1, 2, 3, 6]),
        order=rng.choice([0, 1, 2, 3, 8]),
        min_visits=rng.choice([1, 1, 3]),
        min_windows=rng.choice([0, 1, 1, 4]),
        exits=rng.random() < 0.8,
        shards=rng.choice([1, 2, 3]),
        partitions=rng.choice([1, 2, 3]),
        week=rng.choice([1, 2, 3]),
        month=rng.choice([3, 5]),
    )


def assert_equals_reference(site, logs, rules):
    assert reference.path_points(site.rows("paths")) == reference.paths(logs, rules)
    for period, length in (("weekly", rules.week), ("monthly", rules.month)):
        found = sorted(site.rows("profiles", "--period", period), key=lambda record: record["user"])
        assert found == reference.profiles(logs, rules, length)
    status = site.rows("status")[0]
    sessions, left_out = reference.sessions(logs, rules)
    assert (status["paths"]["sessions"], status["paths"]["steps_left_out"]) == (len(sessions), left_out)
    kept = sum(map(len, reference.in_order(logs).values()))
    assert (status["events"]["kept"], status["events"]["duplicate"]) == (kept, sum(map(len, logs)) - kept)
