"""clicks, funnel and predict, from logs to output."""

from datetime import UTC, datetime

import pytest

import trodden
from tests.site import EVERY_PATH, Site, at


def visit(user, day, *happenings, hour=12):
    """A minute apart. What does not begin with a slash is an event's type."""
    return [
        (user, at(day, f"{hour:02}:{minute:02}"), *((name,) if name[0] == "/" else ("", name)))
        for minute, name in enumerate(happenings)
    ]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("shop"))
    rows = [
        *visit("a", 1, "/home", "/cart", "/pay", "purchase"),
        *visit("b", 1, "/cart", "click", "/home", "/cart", "/pay"),
        *visit("c", 2, "/home", "/cart", "/help"),
        *visit("d", 2, "/pay", "/cart", hour=18),
        *visit("late", 2, "/home", "/cart"),
        ("late", at(2, "12:32"), "", "purchase"),  # past the timeout
    ]
    site.write("log.csv", [(*row[:3], row[3] if len(row) > 3 else "page") for row in rows])
    site.cli("run", "--only", "paths")
    return site


def counts(rows, *keys):
    return {tuple(str(row[key]) for key in keys): (row["visits"], row["events"]) for row in rows}


def test_clicks_counts_first_arrivals_by_path(shop):
    rows = shop.rows("clicks", "https://shop.example/cart/?from=mail", "--event", "purchase", "--order", 1)
    assert list(rows[0]) == ["context", "visits", "events", "rate", "low", "high", "lift"]
    assert (rows[0]["context"], rows[0]["rate"], rows[0]["lift"]) == ([], 0.2, 1)
    assert counts(rows, "context") == {
        ("[]",): (5, 1),
        ("['/home']",): (3, 1),
        ("[None]",): (1, 0),
        ("['/pay']",): (1, 0),
    }


def test_clicks_over_time_and_by_view(shop):
    asked = ("clicks", "/cart", "--event", "click", "--within", "step")
    assert counts(shop.rows(*asked, "--by", "day", "--order", 0), "period") == {
        ("2026-01-01T00:00:00Z",): (3, 1),
        ("2026-01-02T00:00:00Z",): (3, 0),
    }
    assert counts(shop.rows(*asked, "--by", "view"), "view") == {("1",): (5, 1), ("2",): (1, 0)}
    assert [row["context"] for row in shop.rows(*asked, "--min-visits", 4)] == [[], ["/home"]]


@pytest.mark.parametrize("by", ["total", "batch", "day", "week", "view"])
def test_clicks_has_a_table_and_the_same_columns_when_empty(shop, by):
    assert "visits" in shop.cli("clicks", "/cart", "--event", "click", "--by", by).stdout
    full, empty = (
        trodden.clicks("/cart", "click", by=by, since=since, config=shop.config)
        for since in (None, "2027-01-01")
    )
    assert len(full) and not len(empty)
    assert empty.schema == full.schema


def test_funnel_takes_pages_and_events(shop):
    rows = shop.rows("funnel", "/cart", "/pay", "event:purchase")
    assert [(row["step"], row["sessions"], row["rate"]) for row in rows] == [
        ("/cart", 5, None),
        ("/pay", 2, 0.4),
        ("event:purchase", 1, 0.5),
    ]


def test_funnel_compares_periods(shop):
    asked = (
        "funnel",
        "/home",
        "/cart",
        "/pay",
        "--from",
        "2026-01-02",
        "--compare",
        "2026-01-01..2026-01-01",
    )
    rows = shop.rows(*asked)
    assert [(row["sessions"], row["compare_sessions"], row["differs_most"]) for row in rows] == [
        (2, 2, False),
        (2, 2, False),
        (0, 2, True),
    ]
    assert "differ most at /pay: 0.0% against 100.0%. That may be chance." in shop.cli(*asked).stdout


def test_a_period_may_begin_within_a_day(shop):
    evening = trodden.funnel(["/cart"], since=datetime(2026, 1, 2, 17, tzinfo=UTC), config=shop.config)
    assert evening["sessions"].to_pylist() == [1]


def test_an_event_that_is_a_step_counts_alike(site):
    site.configure(f'{EVERY_PATH}types = ["page", "purchase"]')
    site.write("log.csv", [("a", at(1), "/cart", "page"), ("a", at(1, "12:01"), "", "purchase")])
    site.cli("run", "--only", "paths")
    assert [row["sessions"] for row in site.rows("funnel", "/cart", "event:purchase")] == [1, 1]
    assert site.rows("clicks", "/cart", "--event", "purchase", "--within", "step")[0]["events"] == 1


@pytest.mark.parametrize(
    "steps", [["/home"], ["/never"], ["--start"], ["/a", "/b", "/c", "/home", "/cart"], []]
)
def test_predictions_sum_to_one(shop, steps):
    rows = shop.rows("predict", *steps)
    assert sum(row["probability"] for row in rows) == pytest.approx(1)
    assert {row["target"] for row in rows} == {"/home", "/cart", "/pay", "/help", None}


def test_the_likeliest_step_comes_first(shop):
    best = shop.rows("predict", "/never", "/home")[0]
    assert (best["target"], best["context"]) == ("/cart", ["/home"])
    assert "Based on what follows /home" in shop.cli("predict", "/home").stdout


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        (["funnel", "/cart", "purchase"], "'event:purchase'"),
        (["clicks", "/cart", "--event", "purchse"], "'event:purchase'"),
        (["predict", "/crat"], "'/cart'"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(shop, words, nearest):
    assert f"nearest: {nearest}" in shop.cli(*words).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["funnel", "/cart", "--compare", "last..week"], "'last' is not a day"),
        (["funnel", "/cart", "--from", "2026-01-02", "--to", "2026-01-01"], "before it begins"),
        (["clicks", "/cart", "--event", "click", "--order", "99"], "order is 99"),
        (["predict", "/cart", "--half-life", "nan"], "half-life"),
    ],
)
def test_a_wrong_argument_is_named(shop, words, cause):
    assert cause in shop.cli(*words, status=2).stderr
