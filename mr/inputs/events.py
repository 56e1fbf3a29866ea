"""Reading stored events in a task."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Ints, Mask, compact, encode, hash_names, mask_of, times_of, whole
from clickstream.event import CONVERTED, CONVERTED_CURRENCY, CURRENCY, concat_events
from clickstream.naming.pages import name_events
from clickstream.naming.rules import Naming
from clickstream.orders.repeats import mended
from clickstream.orders.values import valued
from mr.runtime.bundles import bundles
from storage.ledger import EventFile
from storage.store import Store

EventTask = list[EventFile]

_AS_CHARGED = (CURRENCY, CONVERTED, CONVERTED_CURRENCY)


def event_tasks(files: Iterable[EventFile]) -> list[EventTask]:
    return bundles(files, lambda each: each.file.rows)


def read_events(store: Store, task: EventTask, naming: Naming) -> pa.Table:
    """The events as the settings name them, with a `log` column that tells their files apart."""
    return name_events(concat_events(read_file(store, each) for each in task).combine_chunks(), naming)


def read_file(store: Store, each: EventFile, *, with_userless: bool = False) -> pa.Table:
    """A file's cleaned events: each order once, refunds marked, and values in the store's currency.

    An order with no user is in no session and no profile, so it is left out unless it is asked for.
    """
    events, kept = read_unfiltered(store, each, with_userless=with_userless)
    return events if kept.all() else compact(events.filter(kept))


def read_unfiltered(store: Store, each: EventFile, *, with_userless: bool = False) -> tuple[pa.Table, Mask]:
    """All of a file's events, and which of them `read_file` would keep."""
    events = store.read_table(each.file).append_column("log", [np.full(each.file.rows, each.log)])
    if each.valuation:
        events = valued(events, each.valuation)
    events = events.select([name for name in events.column_names if name not in _AS_CHARGED])
    kept = np.ones(len(events), np.bool_)
    if each.mends:
        mends = pa.concat_tables(map(store.read_table, each.mends))
        events, kept = mended(events, mends.filter(pc.equal(mends["file"], each.key)))
    if each.has_users and events["user"].null_count and not with_userless:
        kept &= mask_of(events["user"].is_valid())
    return events, kept


def during(events: pa.Table, first: int, stop: int) -> pa.Table:
    times = times_of(events)
    inside = (times >= first) & (times < stop)
    return events if inside.all() else events.filter(inside)


def user_shards(events: pa.Table, shards: int) -> Ints:
    """The same shard for all events of a user, or of one line of the `sessions` format."""
    if shards == 1:
        return np.zeros(len(events), np.int64)
    users, names = encode(events["user"])
    by_user = np.append(hash_names(names) % np.uint64(shards), np.uint64(0)).astype(np.int64)
    return np.where(users >= 0, by_user[users], whole(events["line"]).to_numpy() % shards)
