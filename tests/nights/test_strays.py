"""A few rows with a wrong clock decide nothing."""

import pytest

from clickstream.time.strays import Strays, find_strays
from tests.nights.intake import assert_counts, day_of, days_of, take_in, when
from tests.site import EVERY_PATH, Site

MONTH = dict.fromkeys(range(30), 100)


@pytest.mark.parametrize(
    ("more", "strays", "unproven"),
    [
        ({-9: 1, 200: 20, 201: 20}, [-9, 200, 201], []),
        ({-9000: 400}, [-9000], []),
        (dict.fromkeys(range(200, 240), 1), list(range(200, 240)), []),
        ({33: 1}, [33], []),
        ({30: 1}, [], []),
        ({33: 5}, [], []),
        ({-50: 100}, [], []),
        ({100: 100, 101: 100, 300: 1}, [300], [100, 101]),
        (dict.fromkeys(range(100, 107), 100), [], []),
        ({100: 4000}, [], []),
        ({230: 400, 231: 400}, [], [230, 231]),
    ],
)
def test_which_days_are_stray(more, strays, unproven):
    assert find_strays(MONTH | more) == Strays(strays, unproven)


REAL = {
    "a quiet start": MONTH | {-20: 10},
    "a trial, months before": MONTH | {-100: 40},
    "last year's short season": MONTH | {-400: 300, -399: 200},
    "a row between two seasons": MONTH | {100: 1} | dict.fromkeys(range(200, 230), 100),
    "every other day out of season": MONTH | dict.fromkeys(range(31, 70, 2), 1),
    "every tenth day out of season": MONTH | dict.fromkeys(range(40, 200, 10), 3),
    "a newsletter every fortnight": {0: 10, 14: 4, 30: 12, 45: 3, 60: 9},
    "a sale every quarter": {0: 2, 90: 30, 180: 25, 270: 12},
    "a few visits": {0: 1, 100: 30},
    "a quiet return": {0: 100, 100: 20},
}


@pytest.mark.parametrize("traffic", REAL)
def test_a_small_or_seasonal_site_has_no_strays(traffic):
    assert find_strays(REAL[traffic]).days == []
    strays = [-9000, 900] if sum(REAL[traffic].values()) >= 50 else []
    assert find_strays(REAL[traffic] | {-9000: 1, 900: 1}).days == strays


@pytest.mark.parametrize("rows_a_day", [20, 100])
def test_rows_from_far_ahead_expire_nothing(site, rows_a_day):
    site.configure(f"retention = 30\n{EVERY_PATH}")
    rows, ahead = days_of(range(1, 11), rows_a_day), days_of([210, 211], 20)
    site.write("a.csv", rows)
    site.write("clock.csv", ahead)
    assert "logs/clock.csv" in take_in(site)
    assert_counts(site, rows + ahead)


def test_expiry_does_not_make_the_strays_the_most(site):
    site.configure(f'retention = 1\nkeep_removed = "0d"\n{EVERY_PATH}')
    site.write("a.csv", days_of(range(1, 11), 20) + days_of([210, 211], 20))
    for _ in range(2):
        take_in(site)
        assert_counts(site, day_of(10, 20) + days_of([210, 211], 20))


def test_stray_rows_change_no_result_and_no_file(site, tmp_path):
    clean = Site(tmp_path / "clean")
    for each in (site, clean):
        each.write("a.csv", days_of([1, 2, 3], 20))
    site.write("clock.csv", [("u", when(-9000), "/odd"), ("u", when(200), "/odd")])
    assert "2025-07-19 stands far after 2025-01-03" in site.run().stderr
    clean.run()

    def files(site):
        partitions = site.partitions().items()
        return {key: [file.checksum for file in each.files] for key, each in partitions if key[0] != "news"}

    assert files(site) == files(clean)
    (status,) = site.rows("status")
    assert (status["first_day"], status["last_day"], status["missing_days"]) == (
        "2025-01-01",
        "2025-01-03",
        [],
    )
    assert status["stray_days"][1] == {"day": "2025-07-19", "events": 1, "files": ["logs/clock.csv"]}
    assert status["events"]["kept"] == len(site.rows("events")) == 62

    site.configure(f'stray_days = "count"\n{EVERY_PATH}')
    site.cli("run", "--only", "profiles")
    assert [row["user"] for row in site.rows("profiles")] == ["u"]
