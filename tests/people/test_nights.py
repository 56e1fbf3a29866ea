"""Whatever the order in which sign-ins come, change and go, the profiles are those of one clean run."""

import json
import random
from datetime import timedelta

import pytest

import trodden
from storage.store import Store
from tests.people import reference
from tests.people.reference import Row, on, random_rows
from tests.site import at
from trodden.datasets.people import SIGN_INS


def assert_equals_reference(shop, rows, **rules):
    expected = reference.counts(rows, **rules)
    assert shop.counts() == expected
    last = max(row.time for row in rows)
    for period, length in (("weekly", 2), ("monthly", 5)):
        days = (f"{last - timedelta(days=length - 1):%Y-%m-%d}", f"{last:%Y-%m-%d}")
        assert shop.counts("--period", period) == reference.during(expected, *days)


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_and_corrected_deliveries_on_shared_devices(shop, seed):
    rng = random.Random(seed)
    rows = random_rows(rng, 120, signed_in=rng.choice([0.08, 0.25]))
    # Each day's sign-ins come apart from its other rows, so that they also change days which they are not in.
    names = sorted({(row.time.day, bool(row.account)) for row in rows})
    waiting = {name: [row for row in rows if (row.time.day, bool(row.account)) == name] for name in names}
    order, delivered = rng.sample(names, len(names)) if seed else names, {}
    for night in range(5):
        for name in order[night * 4 : night * 4 + 4]:
            delivered[name] = waiting[name]
        if (name := rng.choice(list(delivered)))[1]:
            delivered[name] = [row._replace(account=rng.choice(["ann", "cy"])) for row in delivered[name]]
        for (day, signed_in), some in delivered.items():
            shop.write(f"{day}-{signed_in}.csv", some)
        if rng.random() < 0.2:
            shop.cli("run", "--only", "paths")
            continue
        shop.night()
        assert_equals_reference(shop, [row for some in delivered.values() for row in some])
    if seed == 1:
        shop.run()
        shop.cli("verify")


def test_old_sign_ins_are_read_merged_until_one_of_their_days_changes(shop, monkeypatch):
    rows = random_rows(random.Random(2), 300, days=26, signed_in=0.2)
    late = [row for row in rows if row.time.day == 5]
    delivered, read = [], set()
    read_table = Store.read_table
    monkeypatch.setattr(
        Store, "read_table", lambda store, file, *more: read.add(file) or read_table(store, file, *more)
    )

    def days_read(name, new):
        """Those whose own sign-ins the night read."""
        shop.write(name, new)
        delivered.extend(new)
        read.clear()
        shop.cli("run", "--only", "profiles", "--workers", "1")
        days = SIGN_INS.of(shop.snapshot()).items()
        days = [int(name[-2:]) for name, day in days if read.intersection(day.files)]
        assert shop.counts() == reference.counts(delivered)
        return days

    # Weeks are merged from Thursday 1 January, once two more days have come.
    days_read("1.csv", [row for row in rows if row.time.day <= 22 and row not in late])
    assert min(days_read("2.csv", [row for row in rows if row.time.day == 23])) >= 15
    assert min(days_read("3.csv", [row for row in rows if row.time.day == 24])) >= 15
    assert min(days_read("4.csv", [row for row in rows if row.time.day == 25])) >= 22
    shop.cli("verify")
    assert min(days_read("5.csv", late)) < 5
    shop.set("retention = 20")
    shop.night()
    assert shop.counts() == reference.counts([row for row in delivered if row.time.day > 5])
    shop.cli("verify")


def test_a_first_sign_in_rewrites_only_the_parts_of_the_days_that_hold_its_device(shop):
    rows = [Row(f"d{n}", on(day)) for day in range(1, 6) for n in range(20)] + [Row("phone", on(4))]
    shop.write("1.csv", rows)
    shop.night()
    before = shop.partitions()
    shop.write("2.csv", late := [Row("phone", on(6, "09:00"), "ann")])
    shop.night()
    after = shop.partitions()
    days = [key for key in before if key[0] == "daily-profiles"]
    assert [key[1] for key in days if before[key].files != after[key].files] == ["2026-01-04"]
    assert_equals_reference(shop, rows + late)


def test_changed_settings_and_expiry_leave_what_a_clean_run_would(shop):
    rows = random_rows(random.Random(1), 100, signed_in=0.12)
    shop.write("1.csv", rows)
    shop.night()
    shop.set(identity='lookback = "5d"')
    shop.night()
    assert_equals_reference(shop, rows, lookback=timedelta(days=5))
    shop.set(identity='lookback = "0d"\nplaceholders = ["cy", "bob"]')
    shop.night()
    named = [row._replace(user=row.user or f"account:{row.account}") for row in rows]
    assert_equals_reference(shop, named, lookback=timedelta(0), placeholders=["bob"])
    shop.set("retention = 5")
    shop.night()
    assert_equals_reference(shop, [row for row in rows if row.time >= on(5, "00:00")])


def test_an_account_that_turns_out_to_be_a_placeholder_links_nobody_from_the_start(shop):
    rows = [Row(f"d{n}", on(1 + n // 30), "shop") for n in range(60)] + [Row("d1", on(1, "09:00"))]
    rows += [Row("d2", on(2), "ann")]
    shop.write("1.csv", [row for row in rows if row.time < on(2)])
    shop.night()
    assert list(shop.counts()) == ["account:shop"]
    shop.write("2.csv", [row for row in rows if row.time >= on(2)])
    assert "the account 'shop' is on 60 devices" in shop.night().stderr
    assert_equals_reference(shop, rows, placeholders=["shop"])


def test_a_row_repeats_only_one_of_its_own_device(shop):
    first = Row("d1", on(1), id="1")
    shop.write("1.csv", [first, first._replace(account="ann"), Row("d2", on(1), "ann", id="1")])
    shop.night()
    assert shop.counts() == {"account:ann": {"2026-01-01": {("page", "/a"): 2}}}


def test_an_event_that_is_sent_again_under_another_account_counts_once(shop):
    first = Row("tablet", on(1), "bob", id="1")
    others = [first._replace(id="2", item="/b"), first._replace(user="phone", item="/c")]
    shop.write("1.csv", [first, *others])
    shop.night()
    shop.write("2.csv", [first._replace(account="ann"), first._replace(account=""), Row("d", on(2), "cy")])
    shop.night()
    assert shop.counts() == reference.counts([first._replace(account="ann"), *others, Row("d", on(2), "cy")])
    shop.cli("verify")


def test_paths_stay_by_device_and_nothing_is_linked_or_started_without_the_setting(shop):
    rows = [Row("d1", on(1)), Row("d1", on(1, "12:01"), "ann", "/b"), Row("device:2", on(1, "12:02"), "ann")]
    shop.write("1.csv", rows)
    paths = "[paths]\nwindow = 1\nmin_visits = 1"
    shop.set(paths)
    shop.run()
    linked = shop.totals()
    assert linked["/a", "/b"] == 1

    shop.set(paths, source='overwritten = "replace"')
    shop.run()
    assert (shop.totals(), sorted(shop.counts())) == (linked, ["d1", "device:2"])
    assert not {"links", "profile-links", "sign-ins", "devices"} & set(shop.snapshot().manifests)
    shop.write("2.csv", [Row("d1", on(2), "ann")])
    assert "people" not in [step.stage for step in trodden.run(dry_run=True, config=shop.config).steps]
    assert trodden.run("profiles", config=shop.config).jobs == 5  # survey, ingest, visitors, paths, profiles


def test_identify_rows_link_the_logs_of_another_source_that_are_long_gone(site):
    site.configure(files="logs/*.csv")
    site.write("1.csv", [("phone", at(1), "/cart"), ("laptop", at(2), "/pay"), ("other", at(2), "/")])
    site.run()
    (site.logs / "1.csv").unlink()
    rows = ({"event": "identify", "anon": device, "time": at(3), "id": 42} for device in ("phone", "laptop"))
    (site.logs / "identify.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    columns = 'columns = { user = "anon", account = "id", type = "event", id = "" }'
    site.configure(
        source=f'[[source]]\nfiles = ["logs/*.jsonl"]\nformat = "jsonl"\n{columns}', files="logs/*.csv"
    )
    site.run()
    assert {row["user"]: len(row["days"]) for row in site.rows("profiles")} == {"account:42": 3, "other": 1}


def test_turning_it_on_reads_again_only_the_logs_that_are_still_there(shop):
    rows = [Row("phone", on(1)), Row("phone", on(2), "ann"), Row("laptop", on(2), "ann")]
    shop.set(source="")
    shop.write("1.csv", rows[:1])
    shop.write("2.csv", rows[1:])
    shop.night()
    (shop.logs / "1.csv").unlink()
    shop.set(source='columns = { account = "account" }')
    shop.night()
    assert_equals_reference(shop, rows)
