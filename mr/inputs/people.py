"""Reading stored events by person."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Mask, compact, encode, places_among, plain, whole
from clickstream.event import concat_events
from mr.inputs.events import EventTask, event_tasks, read_unfiltered
from mr.runtime.bundles import bundles
from storage.ledger import EventFile
from storage.store import Store

_ROWS_SIFTED = 1_500_000


def sifting_tasks(files: Iterable[EventFile]) -> list[EventTask]:
    """Larger than `event_tasks`, since few of their events are kept, and each task searches all sign-ins."""
    return bundles(files, lambda each: each.file.rows, _ROWS_SIFTED)


def read_sifted(store: Store, task: EventTask, wanted: Callable[[pa.Table], Mask]) -> pa.Table:
    """The wanted events, not yet named. Files are read an ordinary task at a time, to bound memory."""

    def sifted(files: EventTask) -> pa.Table:
        tables, kept = zip(*(read_unfiltered(store, each) for each in files), strict=True)
        events = concat_events(tables).combine_chunks()
        return compact(events.take(np.flatnonzero(np.concatenate(kept) & wanted(events))))

    return concat_events(map(sifted, event_tasks(task))).combine_chunks()


def among(column: pa.Array | pa.ChunkedArray, wanted: pa.StringArray) -> Mask:
    """`wanted` has each name once."""
    codes, names = encode(column)
    return np.append(places_among(names, wanted) >= 0, False)[codes]


def with_persons(events: pa.Table, persons: pa.DictionaryArray) -> pa.Table:
    """Replace `user` with the person. `id` gains the device, since duplicates are only within a device."""
    if "id" in events.column_names and events["id"].null_count < len(events):
        ids = pc.binary_join_element_wise(plain(whole(events["user"])), events["id"], "\0")
        events = events.set_column(events.column_names.index("id"), "id", ids)
    return events.set_column(events.column_names.index("user"), "user", persons)
