import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clickstream.blocks import NAME
from clickstream.event import EVENTS
from clickstream.sessions.session import STEP_COLUMNS, Sessions
from clickstream.sessions.sessionize import cut_sessions
from clickstream.sessions.settings import SessionSettings
from clickstream.time.lengths import SECOND

SETTINGS = SessionSettings(timeout="3s", max_length="8s")
ROW = st.tuples(
    st.sampled_from("uv"),
    st.integers(0, 30),
    st.sampled_from(["page", "page", "click"]),
    st.sampled_from([None, None, "phone", "desk"]),
)


def table_of(rows, logs=None, ids=None):
    users, seconds, types, devices = zip(*rows, strict=True)
    columns = {"user": users, "time": [second * SECOND for second in seconds], "type": types, "id": ids}
    columns |= {"item": ["/"] * len(rows), "line": range(len(rows)), "part": [0] * len(rows)}
    events = pa.table({name: columns.get(name) or [None] * len(rows) for name in EVENTS.names}, EVENTS)
    events = events.append_column("log", pa.array(logs or [0] * len(rows)))
    return events.append_column("attribute:device", pa.array(devices, NAME))


def cut(events):
    return cut_sessions(events, range(99 * SECOND), SETTINGS, types=["page"], collapse=False).sessions


def one_by_one(rows):
    for user in "uv":
        own = sorted((row for row in rows if row[0] == user), key=lambda row: row[1])
        visits = []
        for second in (row[1] for row in own if row[2] == "page"):
            if not visits or second - visits[-1][-1] > 3:
                visits.append([])
            visits[-1].append(second)
        for visit in visits:
            steps = [second for second in visit if second - visit[0] < 8]
            stop = visit[len(steps)] if len(steps) < len(visit) else steps[-1] + 4
            members = [row for row in own if steps[0] <= row[1] < stop]
            device = next((row[3] for row in members if row[3]), None)
            yield user, steps, [row[1] for row in members if row[2] != "page"], members[-1][1], device


@given(st.lists(ROW, min_size=1, max_size=40))
def test_a_session_has_its_user_times_and_first_attributes(rows):
    table = cut(table_of(rows)).to_table()
    sessions = Sessions.from_table(table)
    found = []
    for number, row in enumerate(table.to_pylist()):
        first, stop = sessions.offsets[number : number + 2]
        events = sessions.event_times[(sessions.event_steps >= first) & (sessions.event_steps < stop)]
        seconds = [(times // SECOND).tolist() for times in (sessions.step_times[first:stop], events)]
        found.append((row["user"], *seconds, sessions.end[number] // SECOND, row.get("attribute:device")))
    assert sorted(found) == list(one_by_one(rows))


def test_of_two_deliveries_the_one_with_the_attribute_counts():
    for logs in ([0, 1], [1, 0]):
        sessions = cut(table_of([("u", 0, "page", None), ("u", 0, "page", "desk")], logs, ["7", "7"]))
        assert (len(sessions.steps), sessions.attributes["device"].to_pylist()) == (1, ["desk"])


def test_the_columns_of_the_first_release_suffice():
    table = cut(table_of([("u", 0, "page", "desk"), ("u", 1, "click", None)])).to_table()
    assert Sessions.from_table(table.select(STEP_COLUMNS)).to_table() == table.select(STEP_COLUMNS)
