from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dect.click_rates import rates_by_path, rates_by_view, rates_over_time
from dect.clicks import MOST_VIEWS, Views, add_tallies
from tests.dect.visits import VISITS, Event, as_sessions, is_step, matches

EVENT = st.sampled_from(["click", "buy"])
WITHIN = st.sampled_from(["session", "step"])


def views_of(visit, page, event, within):
    """The steps before each view of the page, from the start, and whether the event followed."""
    for at, happening in enumerate(visit):
        if happening == page:
            later = visit[at + 1 :]
            if within == "step":
                later = later[: next((n + 1 for n, each in enumerate(later) if is_step(each)), len(later))]
            yield [None, *filter(is_step, visit[:at])], any(matches(each, f"event:{event}") for each in later)


def brute_force(visits, event, within, order):
    seen, followed = Counter(), Counter()
    for number, visit in enumerate(visits):
        views = list(views_of(visit, "/a", event, within))
        for earlier, hit in views[:1] if within == "session" else views:
            for length in range(min(order, len(earlier)) + 1):
                context = tuple(earlier[len(earlier) - length :])
                for key in (context, (context, number % 2)):
                    seen[key] += 1
                    followed[key] += hit
    return {key: (seen[key], followed[key]) for key in seen}


def tally(visits, event="click", within="session", order=2, first=0):
    periods = (first + np.arange(len(visits))) % 2
    return Views(as_sessions(visits), ["/a"], [event], within).by_path(order, periods)


@given(VISITS, VISITS, EVENT, WITHIN, st.integers(0, 4))
def test_two_files_equal_a_brute_force_count(some, more, event, within, order):
    both = add_tallies([tally(some, event, within, order), tally(more, event, within, order, len(some))])
    rows = rates_by_path(both).to_pylist() + rates_over_time(both).to_pylist()
    keys = [
        (tuple(row["context"]), row["period"]) if "period" in row else tuple(row["context"]) for row in rows
    ]
    counts = [(row["visits"], row["events"]) for row in rows]
    assert len(set(keys)) == len(keys)
    assert dict(zip(keys, counts, strict=True)) == brute_force(some + more, event, within, order)
    assert all(0 <= row["low"] <= row["rate"] <= row["high"] <= 1 for row in rows)


@given(VISITS, EVENT, WITHIN)
def test_fatigue_equals_a_brute_force_count(visits, event, within):
    visits = [*visits, ["/a"] * (MOST_VIEWS + 2)]
    seen, followed = Counter(), Counter()
    for visit in visits:
        for number, (_, hit) in enumerate(views_of(visit, "/a", event, within), 1):
            seen[min(number, MOST_VIEWS)] += 1
            followed[min(number, MOST_VIEWS)] += hit
    rows = rates_by_view(Views(as_sessions(visits), ["/a"], [event], within).by_view()).to_pylist()
    assert [(row["view"], row["visits"], row["events"]) for row in rows] == [
        (number, seen[number], followed[number]) for number in sorted(seen)
    ]


def test_pages_and_events_are_tallied_apart():
    sessions = as_sessions([["/a", Event("click"), "/b", Event("buy"), "/a"]])
    rows = Views(sessions, ["/a", "/b"], ["click", "buy"], "step").by_path(0, np.zeros(1, int)).to_pylist()
    assert {(row["page"], row["event"]): (row["visits"], row["events"]) for row in rows} == {
        ("/a", "click"): (2, 1),
        ("/a", "buy"): (2, 0),
        ("/b", "click"): (1, 0),
        ("/b", "buy"): (1, 1),
    }


def arrivals(path, visits, events):
    return [[*path, "/a", Event("click")]] * events + [[*path, "/a"]] * (visits - events)


def test_one_of_one_does_not_top_the_list():
    visits = arrivals(["/usual"], 1000, 40) + arrivals(["/good"], 200, 40) + arrivals(["/x", "/lucky"], 1, 1)
    page, *paths = rates_by_path(tally(visits, order=3)).to_pylist()
    assert (page["context"], page["rate"], page["lift"]) == ([], 81 / 1201, 1)
    assert paths[0]["context"] == ["/good"]
    assert paths[0]["lift"] == pytest.approx(0.2 / page["rate"], rel=0.1)
    lucky = [row for row in paths if "/lucky" in row["context"]]
    assert len(lucky) == 3
    assert {row["rate"] for row in lucky} == {lucky[0]["rate"]}  # its luck counts once, at any length
    assert page["rate"] < lucky[0]["rate"] < paths[0]["rate"]


def test_the_only_path_that_converts_keeps_its_rate():
    rows = rates_by_path(tally(arrivals(["/usual"], 10_000, 0) + arrivals(["/good"], 200, 50), order=1))
    good = rows.to_pylist()[1]
    assert good["rate"] == pytest.approx(0.25, abs=0.01)
    assert good["low"] < 0.25 < good["high"]


def test_a_page_without_events_has_no_lift():
    rows = rates_by_path(tally(arrivals(["/b"], 5, 0) + arrivals(["/c"], 5, 0)))
    assert rows["lift"].null_count == len(rows)


@pytest.mark.parametrize(
    "true_rates",
    [
        lambda rng: np.full(40, 0.2),
        lambda rng: np.minimum(0.08 * rng.lognormal(0, 0.5, 40), 1),
        lambda rng: np.where(np.arange(40) % 10 == 3, 0.25, 0.05),
        lambda rng: rng.uniform(0.02, 0.9, 40),
    ],
    ids=["all alike", "spread out", "a few five times as high", "unrelated"],
)
def test_intervals_cover_the_true_rate_93_to_97_times_in_100(true_rates):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(100):
        truth = true_rates(rng)
        visits = np.geomspace(10, 3000, 40).astype(int)
        counts = {
            "before_1": list(map(str, range(40))),
            "visits": visits,
            "events": rng.binomial(visits, truth),
        }
        for row in rates_by_path(pa.table(counts)).to_pylist()[1:]:
            covered.append(row["low"] <= truth[int(row["context"][0])] <= row["high"])
    assert 0.93 <= np.mean(covered) <= 0.97
