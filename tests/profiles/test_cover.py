from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from profiles.cover import cover


def cost(spans, days):
    overlap = sum(day in span for span in spans for day in days) - len(days)
    return len(spans), sorted(-len(span) for span in spans), overlap


@given(
    st.sets(st.integers(0, 7)), st.sets(st.tuples(st.integers(-3, 8), st.sampled_from([3, 5])), max_size=4)
)
def test_no_other_cover_is_smaller_larger_grained_or_overlaps_less(days, rolled):
    stored = [range(first, first + length) for first, length in rolled] + [
        range(day, day + 1) for day in days
    ]
    choices = (spans for size in range(len(days) + 1) for spans in combinations(stored, size))
    covers = [spans for spans in choices if all(any(day in span for span in spans) for day in days)]
    found = cover(days, stored)
    assert set(found) in map(set, covers)
    assert cost(found, days) == min(cost(spans, days) for spans in covers)
