"""Reading stored events by person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Mask, encode, places_among, plain, whole
from clickstream.event import concat_events
from clickstream.identity.people import People
from clickstream.naming.rules import Naming
from mr.inputs.events import EventTask, read_events
from storage.store import Store


def read_by_person(store: Store, task: EventTask, naming: Naming, people: People | None) -> pa.Table:
    """As `read_events`, with each event's person as its `user`."""
    events = read_events(store, task, naming)
    return events if people is None else with_persons(events, people.of(events))


def read_logged(store: Store, task: EventTask) -> pa.Table:
    """The events before they are named, for a job that wants few of them."""
    return concat_events(store.read_table(each.file) for each in task).combine_chunks()


def among(column: pa.Array | pa.ChunkedArray, wanted: pa.StringArray) -> Mask:
    """`wanted` has each name once."""
    codes, names = encode(column)
    return np.append(places_among(names, wanted) >= 0, False)[codes]


def with_persons(events: pa.Table, persons: pa.DictionaryArray) -> pa.Table:
    """Only one device's events can repeat each other, so the device goes into the `id`."""
    if events["id"].null_count < len(events):
        ids = pc.binary_join_element_wise(plain(whole(events["user"])), events["id"], "\0")
        events = events.set_column(events.column_names.index("id"), "id", ids)
    return events.set_column(events.column_names.index("user"), "user", persons)
