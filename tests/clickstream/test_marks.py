import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickstream.actions import Action
from clickstream.event import EVENTS
from clickstream.sessions.session import Sessions
from clickstream.sessions.sessionize import cut_sessions
from clickstream.sessions.settings import SessionSettings
from clickstream.time.lengths import SECOND

ACTIONS = {
    Action(type="purchase"): lambda item, category: True,
    Action(type="purchase", item="hat"): lambda item, category: item == "hat",
    Action(type="purchase", category="Apparel/"): lambda item, category: category == "Home/ Apparel/Hats",
}
ITEM = st.tuples(
    st.sampled_from(["hat", "mug", None]),
    st.sampled_from(["Home/ Apparel/Hats", "Apparels", None]),
    st.sampled_from([None, 0.0, 2.5, 40.0]),
)
# A user, the items of an order, and how many logs deliver it.
ORDER = st.tuples(st.sampled_from("uvw"), st.lists(ITEM, min_size=1, max_size=3), st.integers(1, 2))


@pytest.mark.parametrize("types", [["page"], ["page", "purchase"]])
@given(st.lists(ORDER, max_size=6))
def test_an_order_counts_once_and_is_worth_its_matching_items(types, orders):
    rows = [
        {"user": user, "time": second * SECOND, "type": "page", "item": "/", "line": 0, "part": 0, "log": 0}
        for user, second in (("v", 1), ("u", 2), ("w", 3))
    ]
    for line, (user, items, deliveries) in enumerate(orders, 1):
        order = {"user": user, "time": (9 + line) * SECOND, "type": "purchase", "id": str(line), "line": line}
        rows += [
            order | {"item": item, "category": category, "value": value, "part": part, "log": log}
            for log in range(deliveries)
            for part, (item, category, value) in enumerate(items)
        ]
    events = pa.Table.from_pylist(rows, EVENTS.append(pa.field("log", pa.int64())))
    marked = [action for action in ACTIONS if not action.is_whole_type]
    cut = cut_sessions(
        events, range(99 * SECOND), SessionSettings(), types=types, collapse=False, marked=marked
    )
    sessions = Sessions.from_table(cut.sessions.to_table())

    for action, matches in ACTIONS.items():
        for user, count, worth in zip("vuw", *sessions.reached(action), strict=True):
            own = [[each for each in items if matches(*each[:2])] for who, items, _ in orders if who == user]
            assert count == sum(map(bool, own))
            assert worth == sum(value or 0 for items in own for *_, value in items)
