"""Other content under a known name: what it replaces, what it leaves, and the way back."""

import json
import random
import shutil
from datetime import timedelta

import pytest

import trodden
from tests.nights.intake import assert_counts, day_of, days_of, take_in, when
from tests.site import EVERY_PATH, csv_text
from trodden.datasets.events import EVENTS

DAY = day_of(20)
PAST, FUTURE = ("u", when(11), "/odd"), ("u", when(200), "/odd")
NO_KEEPING = f'keep_removed = "0d"\n{EVERY_PATH}'


def overwrite(site, *versions, name="a.csv"):
    """Each is rows or bytes, on a night of its own. Returns the last night's warnings."""
    for version in versions:
        (site.logs / name).write_bytes(version if isinstance(version, bytes) else csv_text(version).encode())
        warnings = take_in(site)
    return warnings


def shuffled(rows):
    return random.Random(len(rows)).sample(rows, len(rows))


def with_ids(rows):
    return [(*row, "", "", "", row[1]) for row in rows]


@pytest.mark.parametrize("old_stays", [True, False])
def test_a_row_from_a_month_ago_does_not_make_rotation_a_correction(site, old_stays):
    old, new = day_of(40, 1200), [*day_of(41, 1000), ("u", when(10), "/odd")]
    overwrite(site, old, name="app.log")
    if old_stays:
        (site.logs / "app.log").rename(site.logs / "app.log.1")
    assert overwrite(site, new, name="app.log").count("correction") == 0
    assert_counts(site, old + new)


def test_a_renamed_file_counts_beside_another_of_the_same_hours(site):
    overwrite(site, DAY)
    (site.logs / "a.csv").rename(site.logs / "b.csv")
    overwrite(site, day_of(20, who="v"))
    assert_counts(site, DAY + day_of(20, who="v"))


FLOOD = [("robot", when(20, 3000 + n), "/") for n in range(300)]
CORRECTIONS = {
    "a stray first line": ([PAST, *DAY], DAY),
    "a stray last line": ([*DAY, FUTURE], DAY),
    "a row of two days before": ([*DAY[:50], ("u", when(18), "/odd"), *DAY[50:]], DAY),
    "a time": ([PAST, *DAY], [*DAY, ("u", when(20, 86_399), "/odd")]),
    "a stray, as the log grows": ([PAST, *DAY], DAY + day_of(21)),
    "a stray in a month": ([PAST, *days_of(range(20, 50), 20)], days_of(range(20, 50), 20)),
    "strays amid a short file": ([*DAY[:10], *day_of(11, 5), *DAY[10:30]], DAY[:30]),
    "many strays": (shuffled(DAY + day_of(220, 40)), DAY),
    "every page": (DAY, [(user, time, "/new") for user, time, _ in DAY]),
    "every user": ([*DAY, FUTURE], day_of(20, who="v")),
    "the time zone": (DAY, [(u, when(20, 864 * n + 18_001), page) for n, (u, _, page) in enumerate(DAY)]),
    "every other row": (DAY, DAY[1::2]),
    "an early flood": (DAY[:4] + FLOOD + DAY[4:], DAY),
    "the last rows": (DAY, DAY[:80]),
    "rows written twice": (DAY + DAY, DAY),
    "the order": (DAY, shuffled(DAY)),
}


@pytest.mark.parametrize("fault", CORRECTIONS)
def test_a_correction_replaces(site, fault):
    overwrite(site, *CORRECTIONS[fault])
    assert_counts(site, CORRECTIONS[fault][1])


def test_a_mended_last_line_needs_no_newline(site):
    overwrite(site, *(csv_text([*DAY, ("u", when(day), "/odd")]).encode().rstrip() for day in (200, 20)))
    assert_counts(site, [*DAY, ("u", when(20), "/odd")])


def test_a_file_with_a_wrong_clock_throughout_can_be_mended(site):
    site.write("others.csv", days_of([18, 19]))
    overwrite(site, day_of(220, 40), day_of(20, 40))
    assert_counts(site, days_of([18, 19]) + day_of(20, 40))


@pytest.mark.parametrize("days", [(30, 31, 32), (20, 30, 40)])
def test_regular_traffic_after_a_pause_is_no_mended_clock(site, days):
    site.write("others.csv", days_of(range(1, 11), 20))
    overwrite(site, *(day_of(day, 20) for day in days))
    assert_counts(site, days_of([*range(1, 11), *days], 20))


WEEK = days_of(range(1, 8), 20)
BOTH_COUNT = {
    "late rows for yesterday": (DAY, [*day_of(20, 5, "late"), *day_of(21)]),
    "only late rows so far": (DAY, day_of(20, 5, "late")),
    "strays in both": ([*DAY, FUTURE], [PAST, *day_of(21)]),
    "the next hours": (DAY[:50], DAY[50:]),
    "an overlap of one row": (DAY[:50], DAY[49:]),
    "a window that gained nothing": (WEEK, WEEK[20:]),
    "a window that moved by one row": ([PAST, *DAY[:99]], [PAST, *DAY[1:]]),
    "a window over an outage": (days_of([1, *range(12, 30)], 20), days_of(range(12, 31), 20)),
    "a window with a late row in both": (
        [*WEEK, ("u", when(1, 5), "/")],
        [*WEEK[20:], ("u", when(1, 5), "/"), *DAY],
    ),
    "a shuffled window": (shuffled(WEEK), shuffled(WEEK[20:] + day_of(8, 20))),
    "one day of the week": (WEEK, WEEK[40:60]),
    "the first days of the week": (WEEK, WEEK[:100]),
    "a day after a few of its rows": (day_of(20, 5, "early"), DAY),
    "a window with many strays in both": (
        [*day_of(1, 10), *day_of(2, 12), *day_of(-30, 3)],
        [*day_of(2, 12), *day_of(-30, 3), *day_of(3, 10)],
    ),
    "half an upload": (DAY, DAY[:50]),
    "a window that leaves a quiet day": (day_of(17, 3) + DAY, DAY + day_of(21)),
    "a window that leaves one for nothing": (DAY[::-1] + day_of(17, 3), DAY[::-1]),
    "a sparse window": (day_of(1, 2) + days_of([12, 25], 30), days_of([12, 25, 31], 30)),
    "a sparse window that gained nothing": (days_of([1, 12, 25], 20), days_of([12, 25], 20)),
    "late rows on a quiet day": (day_of(20, 8), day_of(20, 5, "late") + day_of(21, 4)),
    "late rows that came before too": (DAY, DAY[94::2] + day_of(21)),
    "late rows of known instants": (DAY, [(user, time, "/late") for user, time, _ in DAY[-3:]] + day_of(21)),
    "a cut between two rows of one instant": (DAY[:10], [(*DAY[9][:2], "/next"), *DAY[10:20]]),
}


@pytest.mark.parametrize("case", BOTH_COUNT)
def test_what_is_no_correction_loses_no_row_and_doubles_none(site, case):
    old, new = BOTH_COUNT[case]
    assert "correction" not in overwrite(site, old, new)
    assert_counts(site, {*old, *new})


@pytest.mark.parametrize("form", [list, with_ids])
def test_the_last_seven_days_exported_nightly(site, form):
    for first, kept in ((1, 700), (2, 800), (3, 900)):
        assert not overwrite(site, [*form(days_of(range(first, first + 7))), ("u", "never", "/")])
        assert site.events() == {"read": kept + 1, "kept": kept, "duplicate": 0, "filtered": 0, "rejected": 1}


def test_a_window_whose_earlier_exports_are_rotated(site):
    for first in range(1, 6):
        for number in (2, 1, 0):
            if (site.logs / f"export.{number}").exists():
                (site.logs / f"export.{number}").rename(site.logs / f"export.{number + 1}")
        overwrite(site, days_of(range(first, first + 4), 10), name="export.0")
        assert_counts(site, days_of(range(1, first + 4), 10))


def test_a_window_whose_ids_are_row_numbers(site):
    numbered = ([(*row, "", "", "", n) for n, row in enumerate(rows)] for rows in (WEEK, WEEK[20:] + DAY))
    overwrite(site, *numbered)
    assert_counts(site, WEEK + DAY)


def test_a_file_is_mended_on_the_night_that_its_twin_moves_on(site):
    for current, dated in (([*DAY, FUTURE], [*DAY, FUTURE]), (day_of(21), DAY)):
        site.write("current.csv", current)
        overwrite(site, dated, name="day-20.csv")
    assert_counts(site, DAY + day_of(21))


def test_a_window_corrects_the_days_that_it_still_has(site):
    later = [*WEEK[20:70], ("u9", WEEK[70][1], "/mended"), *WEEK[72:], *day_of(8, 20)]
    overwrite(site, WEEK, later)
    assert_counts(site, WEEK[:20] + later)


def test_a_day_exported_again_in_more_shards(site):
    for bounds in ((0, 50, 100), (0, 30, 60, 100)):
        for number, start in enumerate(bounds[:-1]):
            site.write(f"part-{number}.csv", DAY[start : bounds[number + 1]])
        take_in(site)
        assert_counts(site, DAY)


@pytest.mark.parametrize("stale_shard_stays", [True, False])
def test_ga4_exported_again_in_fewer_shards(site, stale_shard_stays):
    site.configure(source='format = "ga4"')
    for shards in (3, 2):
        for shard in range(shards):
            rows = (
                {
                    "event_timestamp": 1_737_331_200_000_000 + n // 2 * 10**9,
                    "batch_event_index": n % 2,
                    "event_name": "scroll",
                    "user_pseudo_id": f"{n // 6}.1",
                }
                for n in range(shard, 60, shards)
            )
            (site.logs / f"events-{shard}.json").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        if shards == 2 and not stale_shard_stays:
            (site.logs / "events-2.json").unlink()
        site.cli("run", "--only", "profiles")
        assert site.events()["kept"] == 60


@pytest.mark.parametrize("rest", [DAY[70:], DAY[:30]], ids=["its end", "its start"])
def test_rows_in_doubt_stay_until_the_source_says_otherwise(site, rest):
    assert "lacks 70 rows that it had" in overwrite(site, day_of(19), DAY, day_of(21), rest)
    assert_counts(site, days_of([19, 20, 21]))
    site.configure(source='overwritten = "replace"')
    assert "correction" in overwrite(site, rest)
    assert not overwrite(site, rest)
    assert_counts(site, days_of([19, 21]) + rest)


@pytest.mark.parametrize("cuts", [[2], [7], [2, 7, 12], [15]], ids=str)
def test_a_half_upload_that_ends_within_a_row_of_several_lines(site, cuts):
    rows = [*DAY[:30], ("u", when(20), "/a", "page", "one\ntwo\nthree", "12.5"), *DAY[30:]]
    data = csv_text(rows).encode()
    overwrite(site, *(data[: data.index(b'"one') + 4 + cut] for cut in cuts), data)
    assert_counts(site, rows)
    assert site.events()["read"] == len(rows)
    assert [row["value"] for row in site.rows("events") if row["category"]] == [12.5]


def test_a_shorter_copy_of_what_was_replaced_stays_out(site):
    overwrite(site, DAY, day_of(20, who="v"))
    overwrite(site, DAY[:60], name="backup.csv")
    assert_counts(site, day_of(20, who="v"))


@pytest.mark.parametrize(("end", "is_copy"), [("/lo", True), ("/other", False)])
def test_a_file_that_differs_from_a_known_start_in_a_last_line_with_no_newline(site, end, is_copy):
    rows = [*DAY[:79], ("u", when(20), "/long"), *DAY[79:]]
    overwrite(site, rows)
    short = [*DAY[:79], ("u", when(20), end)]
    overwrite(site, csv_text(short).encode().rstrip(b",\r\n") + b",,,,", name="b.csv")
    assert_counts(site, rows if is_copy else rows + short)


def test_every_run_warns_while_no_file_matches(site):
    overwrite(site, DAY)
    shutil.rmtree(site.logs)
    assert take_in(site) == take_in(site) == "no file matches logs/*"
    assert site.rows("status")[0]["unmatched"] == ["logs/*"]


def test_status_shows_a_correction_and_restore_undoes_it(site):
    assert "replaces 20 earlier rows" in overwrite(site, DAY, DAY[:80])
    (replaced,) = trodden.status(config=site.config).replaced
    assert (replaced.file, replaced.rows, replaced.kept_until - replaced.time) == (
        "logs/a.csv",
        20,
        timedelta(7),
    )
    assert "logs/a.csv: 20 rows" in site.cli("status").stdout
    site.cli("gc")
    assert "again: 20." in site.cli("restore", site.logs / "a.csv").stdout
    assert_counts(site, DAY)
    overwrite(site, DAY[:80] + day_of(21))
    assert_counts(site, DAY + day_of(21))
    assert "no correction" in site.cli("restore", "logs/a.csv", status=2).stderr


def test_a_source_that_is_told_to_add_gets_its_rows_back(site):
    overwrite(site, DAY, day_of(20, who="v"))
    site.configure(source='overwritten = "add"')
    take_in(site)
    assert_counts(site, DAY + day_of(20, who="v"))


def test_once_replaced_rows_are_erased_their_log_brings_them_back(site):
    overwrite(site, DAY, day_of(20, who="v"))
    site.configure(NO_KEEPING)
    take_in(site)
    assert len(list(site.store.glob("data/events/*/*"))) == 1
    assert trodden.status(config=site.config).replaced[0].kept_until is None
    assert "no longer kept" in site.cli("restore", "logs/a.csv", status=1).stderr
    assert "restore logs/b.csv" in overwrite(site, DAY, name="b.csv")
    assert trodden.restore("logs/b.csv", config=site.config) == 100
    assert_counts(site, DAY + day_of(20, who="v"))


@pytest.mark.parametrize("settings", [EVERY_PATH, NO_KEEPING], ids=["from the store", "from the log"])
def test_expired_rows_come_back_when_retention_is_raised(site, settings):
    site.configure(f"retention = 2\n{settings}")
    overwrite(site, WEEK)
    assert_counts(site, WEEK[100:])
    if settings is EVERY_PATH:
        (site.logs / "a.csv").unlink()
    for retention, rows in (("retention = 4", WEEK[60:]), ("", WEEK)):
        site.configure(f"{retention}\n{settings}")
        take_in(site)
        assert_counts(site, rows)
        before = site.snapshot()
        take_in(site)
        assert site.snapshot() == before
    assert site.events() == {"read": 140, "kept": 140, "duplicate": 0, "filtered": 0, "rejected": 0}


def test_the_expired_rows_of_a_window_come_back_once(site):
    site.configure(f"retention = 2\n{EVERY_PATH}")
    overwrite(site, WEEK, WEEK[20:] + day_of(8, 20))
    site.configure()
    take_in(site)
    assert_counts(site, WEEK + day_of(8, 20))


def test_forget_erases_from_replaced_and_expired_rows_at_once(site):
    site.configure(f"retention = 2\n{EVERY_PATH}")
    site.write("old.csv", [*day_of(15), ("erin-4f9c", when(15), "/")])
    overwrite(site, [*DAY, ("erin-4f9c", when(20), "/")], day_of(20, who="v"))
    assert any(b"erin-4f9c" in content for content in site.contents())
    assert "no event was found" not in site.cli("forget", "erin-4f9c").stderr
    assert not any(b"erin-4f9c" in content for content in site.contents())
    site.configure(source='overwritten = "add"')
    take_in(site)
    assert_counts(site, day_of(15) + DAY + day_of(20, who="v"))
    assert EVENTS.of(site.snapshot()).total().filtered == {"forgotten user": 2}
