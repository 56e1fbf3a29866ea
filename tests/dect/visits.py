"""Sessions written plainly: a list of steps and events, in which an event is `Event("purchase")`."""

from dataclasses import dataclass

import pyarrow as pa
from hypothesis import strategies as st

from clickstream.sessions.session import Sessions


@dataclass(frozen=True)
class Event:
    type: str


# "event:buy" is an event that is a step too.
STEPS = ["/a", "/b", "/c", "event:buy"]
ANYTHING = st.sampled_from([*STEPS, Event("click"), Event("buy"), Event("scroll")])
VISIT = st.builds(lambda first, rest: [first, *rest], st.sampled_from(STEPS), st.lists(ANYTHING, max_size=9))
VISITS = st.lists(VISIT, max_size=12)


def is_step(happening):
    return not isinstance(happening, Event)


def matches(happening, step):
    return step == (happening if is_step(happening) else f"event:{happening.type}")


def as_sessions(visits):
    owners = [
        [sum(map(is_step, visit[:at])) - 1 for at, happening in enumerate(visit) if not is_step(happening)]
        for visit in visits
    ]
    names = pa.list_(pa.string())
    table = {
        "start": pa.array(range(len(visits)), pa.timestamp("us", "UTC")),
        "steps": pa.array([list(filter(is_step, visit)) for visit in visits], names),
        "events": pa.array([[each.type for each in visit if not is_step(each)] for visit in visits], names),
        "event_steps": pa.array(owners, pa.list_(pa.int32())),
    }
    return Sessions.from_table(pa.table(table))
