"""Faults of input that users of such tools report, from the log to the answer."""

import bz2

import pytest

from tests.site import at
from tests.traces import holders

ACCESS_LOG = 'format = "access-log"\nsalt = "pepper"'


def request(url, status=200, agent="Browser", address="192.0.2.1"):
    return f'{address} - - [01/Jan/2026:12:00:00 +0000] "GET {url} HTTP/1.1" {status} 5 "-" "{agent}"\n'


def serve(site, *requests):
    site.configure(source=ACCESS_LOG)
    (site.logs / "access.log").write_text("".join(requests))
    site.run()


def test_a_redirect_and_its_target_are_one_page_view(site):
    serve(site, request("/docs", 301), request("/docs/"))
    assert site.totals("--target", "/docs") == {("/docs",): 1, (None, "/docs"): 1}
    assert site.rows("status")[0]["filtered"] == [{"reason": "status", "rows": 1}]


def test_of_googlebot_a_cubot_phone_and_no_agent_only_the_first_is_a_robot(site):
    googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
    phone = (
        "Mozilla/5.0 (Linux; Android 8.0.0; CUBOT_P20) AppleWebKit/537.36 Chrome/96.0 Mobile Safari/537.36"
    )
    serve(site, request("/bot", agent=googlebot), request("/phone", agent=phone), request("/none", agent="-"))
    assert site.totals("--start") == {(None, "/phone"): 1, (None, "/none"): 1}
    assert site.rows("status")[0]["filtered"] == [{"reason": "robot", "rows": 1}]


def test_no_address_is_in_the_store(site):
    serve(site, request("/a"), request("/a.png", address="192.0.2.2"), "192.0.2.3 garbage\n")
    assert site.events() == {"read": 3, "kept": 1, "duplicate": 0, "filtered": 1, "rejected": 1}
    assert not holders(site.store, "192.0.2.")


def test_fractions_of_a_second_order_the_steps(site):
    site.write("a.csv", [("u", at(1, "12:00:00.900"), "/pay"), ("u", at(1, "12:00:00.100"), "/cart")])
    site.run()
    assert site.totals("--context", "/cart") == {("/cart", "/pay"): 1}


def test_rows_with_no_user_make_no_giant_one(site):
    site.write("a.csv", [(user, at(1), "/a") for user in ["", "null", "None", "-"] * 25 + ["u"]])
    site.run()
    assert site.events() == {"read": 101, "kept": 1, "duplicate": 0, "filtered": 100, "rejected": 0}
    assert [profile["user"] for profile in site.rows("profiles")] == ["u"]


def test_odd_items_come_out_unchanged_and_collide_with_nothing(site):
    items = ["a\tb", "a\nb", "a\rb", "a:b", "a,b", 'a"b', "a b", "😀", "S", "null", "=1+1", "\x1b[2J"]
    site.write("a.csv", [(f"u{number}", at(1), item) for number, item in enumerate(items)])
    site.run()
    assert site.totals("--start") == {(None, item): 1 for item in items}
    assert sorted(
        item for row in site.rows("profiles") for item in row["days"][0]["counts"]["page"]
    ) == sorted(items)
    assert "\x1b" not in site.cli("paths", "--start").output
    assert ",=1+1" not in site.cli("paths", "--start", "--format", "csv").output


def test_one_unreadable_time_among_mixed_offsets(site):
    times = ["2026-01-01T12:02:00Z", "yesterday", "2026-01-01T14:01:00+02:00", "2026-01-01T07:03:00-0500"]
    site.write("a.csv", [("u", time, f"/{name}") for time, name in zip(times, "bxac", strict=True)])
    site.run()
    assert site.totals("--context", "/a", "--context", "/b") == {("/a", "/b", "/c"): 1}
    [rejected] = site.rows("status", "--rejected")
    assert (rejected["file"][-5:], rejected["line"], rejected["reason"]) == ("a.csv", 3, "unreadable time")


@pytest.mark.parametrize("pack", [bz2.compress, lambda data: data.decode().encode("utf-16")])
def test_a_grown_file_adds_only_its_new_rows_however_it_is_stored(site, pack):
    site.configure(source='encoding = "utf-8"' if pack is bz2.compress else 'encoding = "utf-16"')
    for count in 2, 3:
        path = site.write("a.csv", [("u", at(1, f"12:0{minute}"), "/é") for minute in range(count)])
        path.write_bytes(pack(path.read_bytes()))
        site.run()
    assert site.events()["kept"] == 3


def test_a_day_with_a_clock_change_keeps_its_events(site):
    site.configure('timezone = "Europe/Paris"\n[paths]\nwindow = 1\nmin_visits = 1\nbatch = "1d"')
    clocks = [
        "2025-10-25 23:59",
        "2025-10-26 00:00",
        "2025-10-26 02:30",
        "2025-10-26 23:59",
        "2025-10-27 00:00",
    ]
    site.write("a.csv", [("u", clock, "/a") for clock in clocks])
    site.run()
    days = {day["day"]: day["counts"]["page"]["/a"] for day in site.rows("profiles")[0]["days"]}
    assert days == {"2025-10-25": 1, "2025-10-26": 3, "2025-10-27": 1}
