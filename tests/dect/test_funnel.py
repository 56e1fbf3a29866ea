import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dect.funnel import compare_funnels, count_funnel, funnel_table
from tests.dect.visits import STEPS, VISITS, Event, as_sessions, matches


def takes(visit, steps):
    rest = iter(visit)
    return all(any(matches(happening, step) for happening in rest) for step in steps)


@given(VISITS, st.lists(st.sampled_from([*STEPS, "event:click", "/never"]), min_size=1, max_size=4))
def test_equals_a_brute_force_count(visits, steps):
    expected = [sum(takes(visit, steps[: n + 1]) for visit in visits) for n in range(len(steps))]
    assert count_funnel(as_sessions(visits), steps).tolist() == expected


def test_events_of_one_step_keep_their_order():
    sessions = as_sessions([["/a", Event("add"), Event("buy")], ["/a", Event("buy"), Event("add")]])
    assert count_funnel(sessions, ["event:add", "event:buy"]).tolist() == [2, 1]


def test_event_page_is_any_page():
    sessions = as_sessions([["/a", "/b"], ["/a", "event:buy"]])
    assert count_funnel(sessions, ["/a", "event:page"]).tolist() == [2, 1]


def test_rates_are_null_where_nobody_could_go_on():
    table = funnel_table(["a", "b", "c", "d"], np.array([8, 2, 0, 0]))
    assert table["rate"].to_pylist() == [None, 0.25, 0, None]
    assert table["overall"].to_pylist() == [1, 0.25, 0, 0]


def test_the_step_that_differs_most_is_not_a_thin_one():
    table = compare_funnels(["a", "b", "c", "d"], np.array([1000, 300, 2, 2]), np.array([1000, 500, 3, 0]))
    assert table["change"].to_pylist() == pytest.approx([None, -0.2, 2 / 300 - 3 / 500, 1])
    assert table["differs_most"].to_pylist() == [False, True, False, False]


def test_equal_or_empty_periods_differ_nowhere():
    for other in ([20, 20, 10], [0, 0, 0]):
        table = compare_funnels(["a", "b", "c"], np.array([10, 10, 5]), np.array(other))
        assert not any(table["differs_most"].to_pylist())
