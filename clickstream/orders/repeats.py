"""Which rows repeat an order, and which are lines of one event."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import (
    Ints,
    Mask,
    alphabetical,
    changes,
    encode,
    filled,
    group,
    mask_of,
    sort_order,
    times_of,
    whole,
)
from clickstream.event import ACCOUNT, ORDER, concat_events
from clickstream.orders.values import event_numbers, refunds
from clickstream.sessions.ordering import ordered
from clickstream.time.lengths import DAY, SECOND

MEMORY = 30 * DAY  # an order id that recurs within this time is the same order
_LINE_LAG = 30 * 60 * SECOND  # some trackers stamp each line of an order as they send it
KEY_COLUMNS = ("user", ACCOUNT, "time", "type", "item", ORDER, "value", "part")  # needed of earlier rows

# Corrections to rows: the new log, line, time and part of row number `row`. A null part marks a duplicate.
MENDS = pa.schema({**dict.fromkeys(("row", "log", "line", "time"), pa.int64()), "part": pa.int32()})


def of_orders(events: pa.Table) -> Mask:
    """The rows of those events that have an order id or no user. `events` are in the order of their log."""
    is_own = whole(events["user"]).is_null()
    if ORDER in events.column_names:
        is_own = pc.or_(is_own, whole(events[ORDER]).is_valid())
    numbers = event_numbers(events)
    return np.isin(numbers, numbers[mask_of(is_own)])


def without_refunds(events: pa.Table, goal_types: Iterable[str]) -> pa.Table:
    return events.filter(~refunds(events, goal_types))


def mends(rows: pa.Table, earlier: pa.Table, goal_types: Iterable[str]) -> pa.Table:
    """The `MENDS` for `rows`, which are whole events chosen by `of_orders`, with a `log` column.

    `earlier` has the rows before them that are no refunds. A row is a duplicate if an earlier event, within
    `MEMORY`, has its type, order and item, and its device or its account. What is left of one user's rows
    of one type and order becomes the parts of one event, as far as they follow the first within `_LINE_LAG`.
    """
    ranks = _ranks(rows)
    has_id = (encode(rows[ORDER])[0] >= 0) & ~refunds(rows, goal_types) & (ranks >= 0)
    counts = ranks >= 0
    counts[has_id] = ~_repeated(rows.filter(has_id), ranks[has_id], earlier)

    kept = np.flatnonzero(counts)
    kept = kept[sort_order(ranks[kept])]
    identity = [encode(rows[name])[0] for name in ("user", "type", ORDER)] + [np.where(has_id, -1, ranks)]
    orders, firsts = group(*(each[kept] for each in identity))
    times = times_of(rows)[kept]
    starts = times[firsts][orders]
    events, heads = group(orders, np.where(times - starts <= _LINE_LAG, starts, times))
    together = sort_order(events)
    parts = np.empty(len(kept), np.int32)
    parts[together] = np.arange(len(kept)) - np.flatnonzero(changes(events[together]))[events[together]]

    before = [_numbers(rows, name) for name in MENDS.names[1:]]
    after = [column.copy() for column in before]
    for column in after[:-1]:
        column[kept] = column[kept[heads][events]]
    after[-1][kept] = parts
    differs = ~counts | np.any([old != new for old, new in zip(before, after, strict=True)], axis=0)
    columns = [np.arange(len(rows)), *after[:-1], pa.array(after[-1], mask=~counts)]
    return pa.table(columns, schema=MENDS).filter(differs)


def mended(events: pa.Table, found: pa.Table) -> tuple[pa.Table, Mask]:
    """The events with the corrections in `found` applied, and which of them are no duplicates."""
    rows, kept = whole(found["row"]).to_numpy(), np.ones(len(events), np.bool_)
    kept[rows] = mask_of(found["part"].is_valid())
    for name in MENDS.names[1:]:
        column = _numbers(events, name).copy()
        column[rows] = filled(whole(found[name]), 0)
        events = events.set_column(events.column_names.index(name), name, pa.array(column, events[name].type))
    return events, kept


def _numbers(events: pa.Table, name: str) -> Ints:
    return times_of(events) if name == "time" else whole(events[name]).to_numpy()


def count_duplicates(rows: pa.Table, found: pa.Table) -> int:
    """How many rows of the logs are duplicates in all their parts."""
    numbers = event_numbers(rows)
    dropped = whole(found.filter(found["part"].is_null())["row"]).to_numpy()
    return len(np.setdiff1d(numbers[dropped], np.delete(numbers, dropped)))


def _ranks(rows: pa.Table) -> Ints:
    """The rank in time of each row's event, or -1 if its event id shows it to be a duplicate."""
    heads = rows.filter(pc.equal(rows["part"], 0))
    times = times_of(heads)
    order = ordered(heads, alphabetical(heads["user"]), times)
    ranks = np.full(len(heads), -1)
    ranks[order[sort_order(times[order])]] = np.arange(len(order))
    return ranks[event_numbers(rows)]


def _repeated(rows: pa.Table, ranks: Ints, earlier: pa.Table) -> Mask:
    held = [name for name in KEY_COLUMNS if name in rows.column_names]
    both = concat_events([earlier, rows.select(held)]).combine_chunks()
    ranks, times = np.concatenate([np.full(len(earlier), -1), ranks]), times_of(both)
    order_item = [encode(both[name])[0] for name in ("type", ORDER, "item")]
    # Rows with no user count as one device, since nothing but the order's id tells them apart.
    repeated = _follows(group(*order_item, encode(both["user"])[0])[0], ranks, times)
    if ACCOUNT in both.column_names:
        accounts = encode(both[ACCOUNT])[0]
        repeated |= _follows(group(*order_item, accounts)[0], ranks, times) & (accounts >= 0)
    return repeated[len(earlier) :]


def _follows(keys: Ints, ranks: Ints, times: Ints) -> Mask:
    """Which rows have the key of an earlier event, within `MEMORY`."""
    events, firsts = group(keys, times, ranks)
    follows: Mask = ~changes(keys[firsts]) & (np.diff(times[firsts], prepend=0) <= MEMORY)
    return follows[events]
